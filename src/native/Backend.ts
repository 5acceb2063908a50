import type { FaultLocation, LoadAttempt } from "../errors/CudaError.js"
import type { CallArgs, CallName, DriverApi } from "./cuda/signatures.js"

/** What the native binding and the mock both implement. It holds no policy: resources decide what to call and when. */
export interface Backend {
  /** Whether the devices run machine code. The mock runs PTX only, so source is compiled to PTX for it. */
  readonly runsCubins: boolean

  /**
   * Loads the library without blocking the event loop. It does not call `cuInit`. Success is remembered; a failure,
   * a `LibraryLoadError`, is not.
   */
  load(): Promise<Library>

  /**
   * Makes one call on the driver thread with `context` current there (0 for none), and leaves that thread with no
   * context. Calls run in order. Out parameters and `bytes` are filled in when the promise resolves. It rejects only
   * if the thread died. A pending call holds the process open; an idle thread does not.
   */
  offload<N extends CallName>(context: number, name: N, ...args: CallArgs<N>): Promise<number>

  /** Copies between host addresses on several threads. Absent where it would not help. */
  readonly copier: HostCopier | undefined

  /**
   * A slot for the resource layer: a function that resolves once those of its background releases that can finish
   * have finished. The mock awaits it before it lists leaks.
   */
  idle?: (() => Promise<void>) | undefined

  /** Stops this backend's threads once pending calls are done. A later `offload` starts its thread again. */
  close(): Promise<void>
}

/** A loaded driver library. Backends that load the same file on the same thread give the same object. */
export interface Library {
  readonly path: string
  readonly api: DriverApi
  /** Whether the driver exports the call. */
  has(name: CallName): boolean
  /** The address of the buffer's first byte. It does not keep the buffer alive. */
  addressOf(buffer: ArrayBufferLike): number
  /** More about the latest failure with this status than the code says. Only the mock knows more. */
  explain(status: number): Explanation | undefined
}

export interface Explanation {
  readonly message: string
  readonly location?: FaultLocation | undefined
}

export interface HostCopier {
  /** Starts the threads if they are not running, and says whether any is ready yet. It never waits. */
  warm(): boolean
  /**
   * Copies `bytes` and returns when no thread touches either range any more. No JavaScript runs on this thread
   * meanwhile, so neither buffer can be detached under the copy. Throws if a thread died holding part of it.
   */
  copy(target: number, source: number, bytes: number): void
}

/** No candidate for a native library could be loaded. Most fail for the same reason, which is given once. */
export class LibraryLoadError extends Error {
  constructor(readonly tried: ReadonlyArray<LoadAttempt>) {
    const pathsWith = (reason: string) => tried.filter((one) => one.reason === reason).map(({ path }) => path)
    const reasons = Array.from(new Set(tried.map(({ reason }) => reason)))
    super(`tried ${reasons.map((reason) => `${pathsWith(reason).join(", ")} (${reason})`).join("; ")}`)
  }
}

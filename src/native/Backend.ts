import type { FaultLocation } from "../errors/details.js"
import type { CublasArgs, CublasCall, signatures as cublasSignatures, SlowCublasCall } from "./cublas/signatures.js"
import type { Queues } from "./cuda/queues.js"
import type { CallArgs, CallName, signatures, SlowCall } from "./cuda/signatures.js"
import type { Installation } from "./ffi/Descriptor.js"
import type { LoadedLibrary } from "./ffi/NativeLibrary.js"
import type { NcclArgs, results as ncclResults, signatures as ncclSignatures, SlowNcclCall } from "./nccl/signatures.js"

/**
 * A machine with a CUDA driver. The native backend and the mock both implement it, and every way in which they differ
 * is a member here, so nothing above needs to know which it has.
 */
export interface Backend {
  /**
   * Loads the driver library without blocking the event loop. It does not call `cuInit`. Success is remembered; a
   * failure, a `LibraryLoadError`, is not.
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

  readonly spinLimits: SpinLimits

  /** The largest released buffer that may be reused without a free. Zero for a driver that checks each use against its frees. */
  readonly maxReusedBytes: number

  /** How many streams a context should make room for before its kernels run. Zero where making one never waits. */
  readonly streamsToReserve: number

  /** The hardware queues that a context has if it is made now. */
  queues(): Queues

  /** The kind of image that source is compiled to for these devices. */
  readonly preferredCode: "cubin" | "ptx"

  /** Makes freshly compiled PTX loadable by this driver. */
  adaptPtx(ptx: string): string

  /** The libraries that are installed beside the driver. Each location is the only place to try, or empty. */
  findOptionalLibraries(nvrtcLocation: string, ncclLocation: string): Promise<OptionalLibraries>

  /** The cuBLASLt that `openCublas` would load, if one loads. Nothing is loaded into this process. */
  findCublas(choice: CublasChoice): Promise<Installation | undefined>

  /** A cuBLASLt to go with this driver, which is loaded. Making it loads nothing more, and the caller closes it. */
  openCublas(choice: CublasChoice, driver: Library): CublasLibrary

  /** The same for NCCL. `location` is the only place to try, or empty. */
  openNccl(location: string, driver: Library): NcclLibrary

  /** The installed copies of the toolkit's device runtime, which code needs if its kernels launch kernels. */
  findDeviceRuntimes(): Promise<DeviceRuntimeSearch>

  /**
   * The engine puts a function here that resolves once those of its background releases that can finish have
   * finished. A backend that lists leaks awaits it first.
   */
  releasesSettled?: (() => Promise<void>) | undefined

  /** The `Driver` service puts a function here that logs a failed release which no scope is waiting for. */
  onFailedRelease?: ((what: string, error: unknown) => void) | undefined

  /** Stops this backend's threads once pending calls are done. A later `offload` starts its thread again. */
  close(): Promise<void>
}

/** How long a wait may keep the thread, polling, before it lets the event loop turn. Zero where that cannot help. */
export interface SpinLimits {
  readonly usualMs: number
  /** For a stream whose last wait was no longer than this. */
  readonly afterShortWaitMs: number
}

export interface OptionalLibraries {
  readonly nvrtc: Installation | undefined
  readonly nccl: Installation | undefined
}

/** Which cuBLASLt to use. */
export interface CublasChoice {
  /** The only place to try, or empty. */
  readonly location: string
  /** The newest major version that the driver and the device can run, if that is known. */
  readonly newestMajor: number | undefined
}

/** The members are to cuBLASLt what those of `Backend` with the same names are to the driver. */
export interface CublasLibrary {
  load(): Promise<LoadedCublas>
  offload<N extends CublasCall>(context: number, name: N, args: CublasArgs<N>): Promise<number>
  close(): Promise<void>
}

export type LoadedCublas = Pick<LoadedLibrary<typeof cublasSignatures, SlowCublasCall>, "addressOf" | "api" | "path">

/** The same for NCCL. */
export interface NcclLibrary {
  load(): Promise<LoadedNccl>
  offload<N extends SlowNcclCall>(context: number, name: N, args: NcclArgs<N>): Promise<number>
  close(): Promise<void>
}

export type LoadedNccl = Pick<LoadedLibrary<typeof ncclSignatures, SlowNcclCall, typeof ncclResults>, "api" | "path">

export interface DeviceRuntimeSearch {
  /** Best first. */
  readonly copies: ReadonlyArray<DeviceRuntimeCopy>
  /** Whether Node's permission model may have hidden a copy. */
  readonly restricted: boolean
}

export interface DeviceRuntimeCopy {
  readonly path: string
  readonly read: () => Promise<Uint8Array>
}

/** A loaded driver library. */
export interface Library extends LoadedLibrary<typeof signatures, SlowCall> {
  /** More about the latest failure with this status than the code says, from a driver that knows more. */
  explain?(status: number): Explanation | undefined
  /** Tells a driver that makes up its host addresses that a new buffer has taken over a detached one's memory. */
  noteRenewed?(detached: ArrayBuffer, renewed: ArrayBuffer): void
  /** Tells a driver that checks kernels which memory is given by the arguments just written behind this table of pointers. */
  noteSlices?(table: number, slices: ReadonlyArray<Slice>): void
}

/** Device memory that a kernel is given as an argument, or as a part of one. */
export interface Slice {
  /** Such as `args[1] of saxpy`. */
  readonly argument: string
  readonly address: number
  readonly bytes: number
  readonly writes: boolean
}

export interface Explanation {
  readonly message: string
  readonly location?: FaultLocation | undefined
}

export interface HostCopier {
  /** Starts the threads that a copy of this size can use, and says whether any is ready yet. It never waits. */
  warm(bytes?: number): boolean
  /**
   * Copies `bytes` and returns when no thread touches either range any more. No JavaScript runs on this thread
   * meanwhile, so neither buffer can be detached under the copy. Throws if a thread died holding part of it.
   */
  copy(target: number, source: number, bytes: number): void
}

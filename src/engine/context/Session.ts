/** What this thread knows about one driver library. Every Layer that loads the library shares it. */
import { setImmediate } from "node:timers/promises"
import { type Backend, type Library, LibraryLoadError } from "../../native/Backend.js"
import type { CallArgs, CallName, DriverApi, Out } from "../../native/cuda/signatures.js"
import { deviceFault } from "../../errors/classify.js"
import { type DeviceFault, DriverRuntimeFailure, LibraryMissing } from "../../errors/CudaError.js"
import { isSticky, Status } from "../../errors/status.js"
import { CallError } from "../../errors/thrown.js"
import { Bindings } from "./ContextStack.js"
import type { Core } from "./Core.js"
import { letTimersRun, Pacer } from "../scheduling/Pacer.js"
import { Poller } from "../scheduling/Poller.js"
import { fromPromise, Job, type Task } from "../scheduling/task.js"

const sessions = new WeakMap<Library, Session>()
const initialized = new WeakMap<Backend, Session>()

export class Session {
  readonly api: DriverApi
  readonly pacer = new Pacer()
  readonly poller = new Poller()
  readonly bindings: Bindings
  /** The contexts that this thread holds resources in. */
  readonly cores = new Set<Core>()
  /** The first fault of each device, by ordinal. */
  readonly faults = new Map<number, DeviceFault>()
  /** The handle of each primary context that was retained here, by ordinal. It stays the same across resets. */
  readonly primaries = new Map<number, number>()
  private initialized = false

  constructor(
    readonly library: Library,
    readonly backend: Backend
  ) {
    this.api = library.api
    this.bindings = new Bindings(library.api)
  }

  /** Makes a quick call and returns its status. The caller has seen the pacer unlocked. */
  status<N extends CallName>(name: N, args: CallArgs<N>): number {
    return this.api[name](...args)
  }

  call<N extends CallName>(name: N, ...args: CallArgs<N>): void {
    this.check(name, this.status(name, args))
  }

  check(name: CallName, status: number, device?: number): void {
    if (status !== Status.SUCCESS) throw this.failure(name, status, device)
  }

  /** The error for a failed call. A device's first fault is kept, and stands for all that follow. */
  failure(name: CallName, status: number, device?: number): CallError | DeviceFault {
    const explanation = this.library.explain(status)
    const error = new CallError(name, status, explanation?.message)
    if (!isSticky(status)) return error
    if (device === undefined) return deviceFault(error, explanation?.location)
    const fault = this.faults.get(device) ?? deviceFault(error, explanation?.location)
    this.faults.set(device, fault)
    this.pacer.epoch++
    return fault
  }

  /** Makes a slow call on the driver thread and returns its status. The caller has seen the pacer unlocked. */
  *offload<N extends CallName>(backend: Backend, context: number, name: N, args: CallArgs<N>): Task<number> {
    try {
      return yield* this.pacer.during(() => backend.offload(context, name, ...args))
    } catch (cause) {
      throw new DriverRuntimeFailure({
        call: name,
        message: `The driver thread died during ${name}: ${String(cause)}. Try again, and restart the process if it recurs.`
      })
    }
  }

  /** A slow call that needs no context. */
  *slow<N extends CallName>(backend: Backend, device: number | undefined, name: N, ...args: CallArgs<N>): Task<void> {
    yield* this.pacer.unlocked()
    this.check(name, yield* this.offload(backend, 0, name, args), device)
  }

  *initialize(backend: Backend): Task<void> {
    yield* this.pacer.unlocked()
    if (this.initialized) return
    yield* this.slow(backend, undefined, "cuInit", 0)
    this.initialized = true
  }

  driverVersion(): number {
    const out: Out = [0]
    this.call("cuDriverGetVersion", out)
    return out[0]
  }

  /** Whether a slow call made now might have to wait for the GPU or for another slow call. */
  get busy(): boolean {
    if (this.pacer.locked) return true
    for (const core of this.cores) for (const stream of core.streams) if (!stream.looksIdle()) return true
    return false
  }

  /** Resolves once every background job has ended, or waits for work that is not done. */
  readonly settle = async (): Promise<void> => {
    do {
      await new Promise<void>((resolve) => new Job(this.pacer.ready()).onEnd(resolve))
      await setImmediate()
    } while (this.poller.pollAll() || this.pacer.locked)
  }
}

/** Loads the driver library without initialising it. */
export function* loadSession(backend: Backend): Task<Session> {
  let library: Library
  try {
    library = yield* fromPromise(backend.load())
  } catch (cause) {
    throw new LibraryMissing({
      library: "cuda",
      tried: cause instanceof LibraryLoadError ? cause.tried : [],
      message:
        `The CUDA driver library could not be loaded: ${cause instanceof Error ? cause.message : String(cause)}. ` +
        "Install the NVIDIA driver, or name its library in EFFECT_CUDA_LIBRARY."
    })
  }
  const session = sessions.get(library) ?? new Session(library, backend)
  sessions.set(library, session)
  backend.idle = session.settle
  return session
}

/** Loads and initialises the driver on first use. A failure is not remembered. */
export function* initializedSession(backend: Backend): Task<Session> {
  const known = initialized.get(backend)
  if (known !== undefined) return known
  const session = yield* loadSession(backend)
  yield* session.initialize(backend)
  yield* letTimersRun()
  initialized.set(backend, session)
  return session
}

/** The initialised session, at a moment when it may be called. */
export function* readySession(backend: Backend): Task<Session> {
  const session = yield* initializedSession(backend)
  yield* session.pacer.unlocked()
  return session
}

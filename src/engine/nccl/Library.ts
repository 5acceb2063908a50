/** A loaded NCCL, with a thread of its own for the slow calls. */
import type { Backend, LoadedNccl, NcclLibrary } from "../../native/Backend.js"
import { LibraryLoadError } from "../../native/ffi/LibraryLoadError.js"
import type { Out } from "../../native/ffi/signature.js"
import { decodeVersion, ID_BYTES, nonBlockingConfig, OLDEST_VERSION } from "../../native/nccl/constants.js"
import { type NcclArgs, NcclStatus, type SlowNcclCall } from "../../native/nccl/signatures.js"
import type { Core } from "../context/Core.js"
import { readySession } from "../context/loadSession.js"
import type { Session } from "../context/Session.js"
import { Job } from "../scheduling/Job.js"
import { fromPromise, type Task } from "../scheduling/task.js"
import { callFailed, ncclMissing, threadDied } from "./failures.js"

const assertNewEnough = ({ api, path }: LoadedNccl): void => {
  const version: Out = [0]
  api.ncclGetVersion(version)
  if (version[0] >= OLDEST_VERSION) return
  const { major, minor } = decodeVersion(version[0])
  throw new LibraryLoadError([{ path, reason: `it is NCCL ${major}.${minor}, which is too old` }])
}

/** The loading of NCCL's kernels into each context. */
const kernelLoads = new WeakMap<Core, Job<void>>()

export class Library {
  private constructor(
    private readonly native: NcclLibrary,
    readonly loaded: LoadedNccl
  ) {}

  /** `location` is the only place to look, or empty. The caller must `close` the result. */
  static *open(backend: Backend, session: Session, location: string): Task<Library> {
    const native = backend.openNccl(location, session.library)
    function* loading() {
      return yield* fromPromise(native.load())
    }
    try {
      // Mapping the library holds the system loader's lock, which this thread needs to bind a driver call at its first use.
      const loaded = yield* session.pacer.exclusively(loading())
      assertNewEnough(loaded)
      return new Library(native, loaded)
    } catch (cause) {
      yield* fromPromise(native.close())
      throw ncclMissing(cause, location)
    }
  }

  /** Makes a call on the library's thread with a context current there, and gives its status. It does not lock the pacer. */
  *offload<N extends SlowNcclCall>(context: number, name: N, ...args: NcclArgs<N>): Task<number> {
    try {
      return yield* fromPromise(this.native.offload(context, name, args))
    } catch (cause) {
      throw threadDied(name, cause)
    }
  }

  /** Has a thread of NCCL's start to join a rank to the others. The handle is 0 if it could not even start. */
  *startJoining(core: Core, id: Uint8Array, rank: number, size: number): Task<{ handle: number; status: number }> {
    const handle: Out = [0]
    const call = "ncclCommInitRankConfig"
    const status = yield* this.offload(core.raw, call, handle, size, { internal: id }, rank, nonBlockingConfig())
    return { handle: handle[0], status }
  }

  /** `InProgress` while NCCL's thread works for the communicator, and otherwise its first failure, or `Success`. */
  stateOf(handle: number): number {
    const state: Out = [0]
    const status = this.loaded.api.ncclCommGetAsyncError(handle, state)
    return status === NcclStatus.Success ? state[0] : status
  }

  /**
   * A context's first communicator loads NCCL's kernels, which holds the driver's lock for 100 ms or more, and then waits
   * for the other ranks. The pacer must be locked for the first part and not for the second. So the kernels are loaded
   * ahead, by a communicator whose empty id fails it just after that part.
   */
  *loadKernels(core: Core): Task<void> {
    let job = kernelLoads.get(core)
    if (job === undefined || job.state === "failed") {
      job = new Job(core.pacer.exclusively(this.joinNobody(core)))
      kernelLoads.set(core, job)
    }
    yield* job.join()
  }

  close(): Task<void> {
    return fromPromise(this.native.close())
  }

  private *joinNobody(core: Core): Task<void> {
    const { handle } = yield* this.startJoining(core, new Uint8Array(ID_BYTES), 1, 2)
    // An abort waits for the loading, which cannot be called off.
    if (handle !== 0) yield* this.offload(core.raw, "ncclCommAbort", handle)
  }
}

/** A new id. NCCL starts to listen in this process for the ranks that will use it. */
export function* makeId(backend: Backend, location: string): Task<Uint8Array<ArrayBuffer>> {
  const library = yield* Library.open(backend, yield* readySession(backend), location)
  try {
    const id = new Uint8Array(ID_BYTES)
    const status = yield* library.offload(0, "ncclGetUniqueId", id)
    if (status !== NcclStatus.Success) throw callFailed(library.loaded, "ncclGetUniqueId", status)
    return id
  } finally {
    yield* library.close()
  }
}

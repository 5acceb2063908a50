/** The backend over the machine's real libraries. Making one loads nothing and starts no thread. */
import { availableParallelism } from "node:os"
import type { Backend, SpinLimits } from "./Backend.js"
import { makeCublas, probeCublas } from "./cublas/index.js"
import { cuda } from "./cuda/descriptor.js"
import { queuesOf } from "./cuda/queues.js"
import { findDeviceRuntimes } from "./deviceRuntime.js"
import { CopyThreads, defaultCopyThreads, isCopyThreadCount } from "./ffi/copy/CopyThreads.js"
import { NativeLibrary } from "./ffi/NativeLibrary.js"
import { makeNccl, probeNccl } from "./nccl/index.js"
import { probeNvrtc } from "./nvrtc/index.js"

export interface NativeOptions {
  /** The only file to try. Empty means unset. */
  readonly library?: string | undefined
  /** How many threads help with large copies. Anything but a count in range means the default. */
  readonly copyThreads?: number | undefined
}

/** A tiny kernel ends sooner than the event loop can turn. */
const SPIN_LIMITS: SpinLimits = { usualMs: 0.03, afterShortWaitMs: 0.15 }

/** Beside the copy of a larger buffer, its allocation and free are nothing. */
const MAX_REUSED_BYTES = 256 * 1024

const STREAMS_TO_RESERVE = 128

export const makeNativeBackend = ({ copyThreads, library }: NativeOptions = {}): Backend => {
  const driver = new NativeLibrary(cuda, { host: process, library })
  const count = isCopyThreadCount(copyThreads) ? copyThreads : defaultCopyThreads(availableParallelism())
  const copier = count === 0 ? undefined : new CopyThreads(count, driver.thread)
  return {
    copier,
    spinLimits: SPIN_LIMITS,
    maxReusedBytes: MAX_REUSED_BYTES,
    streamsToReserve: STREAMS_TO_RESERVE,
    queues: () => queuesOf(process.env),
    preferredCode: "cubin",
    adaptPtx: (ptx) => ptx,
    load: () => driver.load(),
    offload: (context, name, ...args) => driver.offload(context, name, args),
    async findOptionalLibraries(nvrtcLocation, ncclLocation) {
      const [nvrtc, nccl] = await Promise.all([probeNvrtc(nvrtcLocation), probeNccl(ncclLocation)])
      return { nvrtc, nccl }
    },
    findCublas: probeCublas,
    openCublas: (choice, { path }) => makeCublas(choice, path),
    openNccl: (location, { path }) => makeNccl(location, path),
    findDeviceRuntimes: () => findDeviceRuntimes(process),
    async close() {
      await Promise.all([copier?.close(), driver.close()])
    }
  }
}

/** The three ways to get a hold on a context, and the reset that ends every hold on a primary one. */
import { ArgumentError } from "../../errors/thrown.js"
import { address } from "../../errors/validate.js"
import type { Backend } from "../../native/Backend.js"
import { StreamFlag } from "../../native/cuda/constants.js"
import type { Out } from "../../native/ffi/signature.js"
import { cleanUp } from "../failedReleases.js"
import { letTimersRun } from "../scheduling/Pacer.js"
import type { Task } from "../scheduling/task.js"
import { ContextImpl } from "./Context.js"
import { isGone } from "./ContextStack.js"
import { Core } from "./Core.js"
import { currentDeviceOf, type DeviceImpl } from "./Device.js"
import { encodeFlags } from "./flags.js"
import { readySession } from "./loadSession.js"
import { giveBackHandle, type Ownership } from "./ownership.js"
import type { Options } from "./types.js"

/** The parts of a context that this thread has not used before. */
function* newCore(device: DeviceImpl, raw: number, id: number): Task<Core> {
  const { backend, ordinal, session } = device
  const stream: Out = [0]
  const status = yield* session.offload(backend, raw, "cuStreamCreateWithPriority", [stream, StreamFlag.nonBlocking, 0])
  session.check("cuStreamCreateWithPriority", status, ordinal)
  return new Core(session, backend, device, raw, id, stream[0])
}

/** Makes the hold for a handle that was just obtained. If that fails, the handle is given back. */
function* holdHandle(device: DeviceImpl, raw: number, ownership: Ownership): Task<ContextImpl> {
  const { session } = device
  try {
    const id: Out = [0]
    session.check("cuCtxGetId", session.status("cuCtxGetId", [raw, id]), device.ordinal)
    const known = Array.from(session.cores).find((core) => core.id === id[0] && core.health.ended === undefined)
    return new ContextImpl(known ?? (yield* newCore(device, raw, id[0])), device, ownership)
  } catch (error) {
    yield* cleanUp(device.backend, "context", giveBackHandle(device, raw, ownership))
    throw error
  }
}

export function* createContext(device: DeviceImpl, options: Options): Task<ContextImpl> {
  const raw = yield* device.readSlow("cuCtxCreate_v2", encodeFlags(options), device.raw)
  return yield* holdHandle(device, raw, "explicit")
}

export function* retainPrimary(device: DeviceImpl): Task<ContextImpl> {
  yield* letTimersRun()
  const raw = yield* device.readSlow("cuDevicePrimaryCtxRetain", device.raw)
  device.session.primaries.set(device.ordinal, raw)
  const context = yield* holdHandle(device, raw, "primary")
  yield* letTimersRun()
  return context
}

export function* borrowContext(backend: Backend, handle: bigint): Task<ContextImpl> {
  const raw = address("handle", handle)
  const session = yield* readySession(backend)
  if (isGone(session.status("cuCtxGetId", [raw, [0]]))) {
    throw new ArgumentError("handle", "is not a live context. Its owner must create it first, and keep it")
  }
  const device = session.contextStack.runOwn(raw, () => currentDeviceOf(session, backend))
  return yield* holdHandle(device, raw, "borrowed")
}

/** Releases that fail are added to `failures`, so that they can be logged even if the reset fails too. */
export function* resetPrimary(device: DeviceImpl, failures: Array<unknown>): Task<void> {
  const { ordinal, session } = device
  const primary = () => Array.from(session.cores).find((core) => core.raw === session.primaries.get(ordinal))
  // Pool memory outlives a reset, so everything is released first. A retain can arrive meanwhile.
  for (let core = primary(); core !== undefined; core = primary()) {
    failures.push(...(yield* core.teardown.close("its context was reset or destroyed")))
  }
  yield* device.slow("cuDevicePrimaryCtxReset_v2", device.raw)
  // A borrow of the primary context is not known to be one. Asking ends it, if the reset did.
  for (const core of Array.from(session.cores)) if (core.device.ordinal === ordinal) core.health.exists()
}

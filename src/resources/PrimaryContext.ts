/** A device's primary context: the one that every library in the process shares, the CUDA runtime included. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Out } from "../native/cuda/signatures.js"
import type { DriverError } from "../errors/CudaError.js"
import type { CudaContext, Flags, Options } from "./CudaContext.js"
import type { Device } from "./Device.js"
import { run, traced } from "./internal/bridge.js"
import { adopt, decodeFlags, encodeFlags } from "../engine/context/Context.js"
import { acquireContext, askDevice, logFailures } from "./internal/contextual.js"
import { type DeviceImpl, deviceOf } from "../engine/context/Device.js"
import { letTimersRun } from "../engine/scheduling/Pacer.js"
import type { Task } from "../engine/scheduling/task.js"

export interface State {
  /** Whether anyone in the process has it retained. */
  readonly active: boolean
  readonly flags: Flags
}

/** Retains the context until the scope closes. The thread's binding does not change. */
export const retain = (device: Device): Effect.Effect<CudaContext, DriverError, Scope> =>
  acquireContext(function* () {
    const self = deviceOf(device)
    const out: Out = [0]
    yield* letTimersRun()
    yield* self.session.slow(self.backend, self.ordinal, "cuDevicePrimaryCtxRetain", out, self.raw)
    self.session.primaries.set(self.ordinal, out[0])
    const context = yield* adopt(self, out[0], "primary")
    yield* letTimersRun()
    return context
  }).pipe(traced("PrimaryContext.retain"))

export const state = (device: Device): Effect.Effect<State, DriverError> =>
  askDevice(device, ({ raw, session }) => {
    const [flags, active]: [Out, Out] = [[0], [0]]
    session.call("cuDevicePrimaryCtxGetState", raw, flags, active)
    return { active: active[0] !== 0, flags: decodeFlags(flags[0]) }
  })

/** Replaces the flags, whether or not the context is active. They go back to their defaults when it is let go. */
export const setFlags = (device: Device, options: Omit<Options, "mapHost">): Effect.Effect<void, DriverError> =>
  askDevice(device, ({ raw, session }) => session.call("cuDevicePrimaryCtxSetFlags_v2", raw, encodeFlags(options)))

function* reset({ backend, ordinal, raw, session }: DeviceImpl, failures: Array<unknown>): Task<void> {
  const primary = () => Array.from(session.cores).find((core) => core.raw === session.primaries.get(ordinal))
  // Pool memory outlives a reset, so everything is released first. A retain can arrive meanwhile.
  for (let core = primary(); core !== undefined; core = primary()) {
    failures.push(...(yield* core.close("its context was reset or destroyed")))
  }
  yield* session.slow(backend, ordinal, "cuDevicePrimaryCtxReset_v2", raw)
  for (const core of Array.from(session.cores)) if (core.device.ordinal === ordinal) core.exists()
}

/**
 * Resets the context once its queued work is done. Everything derived from it becomes `ResourceReleased`, and the
 * scopes that retained it still release their retains. It is unsafe because other libraries' memory goes too.
 */
export const unsafeReset = (device: Device): Effect.Effect<void, DriverError> =>
  Effect.suspend(() => {
    const failures: Array<unknown> = []
    return run<void, DriverError>(() => reset(deviceOf(device), failures)).pipe(
      Effect.ensuring(Effect.suspend(() => logFailures(failures)))
    )
  }).pipe(Effect.uninterruptible, traced("PrimaryContext.unsafeReset"))

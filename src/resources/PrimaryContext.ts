/**
 * A device's primary context: the one that every library in the process shares, the CUDA runtime included. `Cuda.layer`
 * retains it for you, so this module is for programs that use several GPUs or set its flags.
 *
 * ```ts
 * const contexts = yield* Effect.forEach(yield* Device.list, PrimaryContext.retain)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { type DeviceImpl, deviceOf } from "../engine/context/Device.js"
import { decodeAllFlags, decodeFlags, encodeFlags } from "../engine/context/flags.js"
import { resetPrimary, retainPrimary } from "../engine/context/open.js"
import type { DriverError } from "../errors/CudaError.js"
import type { Out } from "../native/ffi/signature.js"
import type { AllFlags, AllOptions, CudaContext, Flags, Options } from "./CudaContext.js"
import type { Device } from "./Device.js"
import { askDevice } from "./internal/ask.js"
import { run, traced } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { closeContext, logFailures } from "./internal/lifetime.js"
import { openContext } from "./internal/openContext.js"

/** What is known of a primary context without retaining it. */
export interface State {
  /** Whether anyone in the process has it retained. */
  readonly active: boolean
  /** Its settings. */
  readonly flags: Flags
}

/**
 * Retains the context until the scope closes. The driver counts retains, and destroys the context after the last is
 * released. Other native code on this thread keeps the context that it had.
 *
 * ```ts
 * const context = yield* PrimaryContext.retain(device)
 * ```
 */
export const retain = (device: Device): Effect.Effect<CudaContext, DriverError, Scope> =>
  Effect.acquireRelease(
    openContext(() => retainPrimary(deviceOf(device))),
    closeContext
  ).pipe(traced("PrimaryContext.retain"))

const readState = ({ raw, session }: DeviceImpl) => {
  const [flags, active]: [Out, Out] = [[0], [0]]
  session.call("cuDevicePrimaryCtxGetState", raw, flags, active)
  return { active: active[0] !== 0, bits: flags[0] }
}

/**
 * Whether the context is active, and its flags. It does not make the context.
 *
 * ```ts
 * const { active, flags } = yield* PrimaryContext.state(device)
 * ```
 */
export const state = (device: Device): Effect.Effect<State, DriverError> =>
  Effect.map(askDevice(device, readState), ({ active, bits }) => ({ active, flags: decodeFlags(bits) }))

/**
 * The flags of `state`, with those for core dumps and synchronous memory operations.
 *
 * ```ts
 * const { coredump } = yield* PrimaryContext.getAllFlags(device)
 * ```
 */
export const getAllFlags = (device: Device): Effect.Effect<AllFlags, DriverError> =>
  Effect.map(askDevice(device, readState), ({ bits }) => decodeAllFlags(bits))

/**
 * Replaces the flags, whether or not the context is active. They go back to their defaults when it is let go.
 *
 * ```ts
 * yield* PrimaryContext.setFlags(device, { scheduling: "blockingSync" })
 * ```
 *
 * @function
 */
export const setFlags: {
  (device: Device, options: Omit<AllOptions, "mapHost">): Effect.Effect<void, DriverError>
  (device: Device, options: Omit<Options, "mapHost">): Effect.Effect<void, DriverError>
} = (device: Device, options: AllOptions) =>
  askDevice(device, ({ raw, session }) =>
    session.call("cuDevicePrimaryCtxSetFlags_v2", raw, encodeFlags(options))
  ).pipe(warnOfUnknown("PrimaryContext.setFlags", options))

/**
 * Resets the context once its queued work is done. Everything derived from it becomes `ResourceReleased`, and the
 * scopes that retained it still release their retains. It is unsafe because other libraries' memory goes too.
 *
 * ```ts
 * yield* PrimaryContext.unsafeReset(device)
 * ```
 */
export const unsafeReset = (device: Device): Effect.Effect<void, DriverError> =>
  Effect.suspend(() => {
    const failures: Array<unknown> = []
    return run<void, DriverError>(() => resetPrimary(deviceOf(device), failures)).pipe(
      Effect.ensuring(Effect.suspend(() => logFailures(failures)))
    )
  }).pipe(Effect.uninterruptible, traced("PrimaryContext.unsafeReset"))

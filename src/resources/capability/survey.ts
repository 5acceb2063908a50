/** Asks the driver what it has. Whatever goes wrong becomes part of the answer. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Driver } from "../Driver.js"
import { DriverRuntimeFailure, type InitError } from "../../errors/CudaError.js"
import type { DeviceReport, DriverReport, Failure } from "../Capability.js"
import * as Device from "../Device.js"
import { run } from "../internal/bridge.js"
import { askDriver, backendOf } from "../internal/contextual.js"
import { DeviceImpl } from "../../engine/context/Device.js"
import { loadSession } from "../../engine/context/Session.js"

const toFailure = (error: InitError): Failure => ({
  tag: error._tag,
  message: error.message,
  code: error.code,
  codeName: error.codeName,
  tried: error._tag === "LibraryMissing" ? error.tried : []
})

const unexpected = (defect: unknown) =>
  new DriverRuntimeFailure({
    message: `The driver could not be asked: ${Cause.prettyErrors(Cause.die(defect))[0]?.message}. Reinstall the NVIDIA driver.`
  })

const observed = <A>(effect: Effect.Effect<A, InitError, Driver>): Effect.Effect<A, Failure, Driver> =>
  Effect.mapError(Effect.catchAllDefect(effect, unexpected), toFailure)

/** It needs no `cuInit`, so a driver that cannot start still has a path, and usually a version. */
const library = run<NonNullable<DriverReport["driver"]>, InitError>(function* (caller) {
  const session = yield* loadSession(backendOf(caller))
  yield* session.pacer.unlocked()
  const { path } = session.library
  try {
    const version = session.driverVersion()
    return { path, version: { major: Math.floor(version / 1000), minor: Math.floor((version % 1000) / 10) } }
  } catch {
    return { path, version: undefined }
  }
})

const device = (ordinal: number) =>
  askDriver((session, backend): DeviceReport => {
    // A device that has faulted still answers questions, but runs nothing.
    const fault = session.faults.get(ordinal)
    if (fault !== undefined) throw fault
    const { computeCapability, name, totalMemory, uuid } = new DeviceImpl(session, backend, ordinal)
    return { ordinal, name, uuid, totalMemory, computeCapability }
  })

const failed = (driver: DriverReport["driver"]) => (failure: Failure) =>
  Effect.succeed<DriverReport>({ driver, failure, devices: [], brokenDevices: [] })

const devicesOf = (driver: DriverReport["driver"]) =>
  Effect.gen(function* () {
    const ordinals = Array.from({ length: yield* observed(Device.count) }, (_, ordinal) => ordinal)
    const [brokenDevices, devices] = yield* Effect.partition(ordinals, (ordinal) =>
      Effect.mapError(observed(device(ordinal)), (failure) => ({ ordinal, failure }))
    )
    return { driver, failure: undefined, devices, brokenDevices }
  }).pipe(Effect.catchAll(failed(driver)))

export const survey: Effect.Effect<DriverReport, never, Driver> = Effect.matchEffect(observed(library), {
  onFailure: failed(undefined),
  onSuccess: devicesOf
})

/** Asks the driver what it has. Whatever goes wrong becomes part of the answer. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { DeviceImpl } from "../../engine/context/Device.js"
import { readDriverVersion } from "../../engine/context/driverVersion.js"
import { loadSession } from "../../engine/context/loadSession.js"
import { DriverRuntimeFailure, type InitError } from "../../errors/CudaError.js"
import type { DeviceReport, DriverReport, Failure } from "../Capability.js"
import * as Device from "../Device.js"
import type { Driver } from "../Driver.js"
import { catchAll, catchDefect } from "../internal/adapter/index.js"
import { askDriver } from "../internal/ask.js"
import { run } from "../internal/bridge.js"
import { backendIn } from "../internal/services.js"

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
  Effect.mapError(
    catchDefect(effect, (defect) => Effect.fail(unexpected(defect))),
    toFailure
  )

/** It needs no `cuInit`, so a driver that cannot start still has a path, and usually a version. */
const library = run<NonNullable<DriverReport["driver"]>, InitError>(function* (caller) {
  const session = yield* loadSession(backendIn(caller))
  yield* session.pacer.unlocked()
  return { path: session.library.path, version: readDriverVersion(session) }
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
    const count = yield* observed(Device.count)
    const devices: Array<DeviceReport> = []
    const brokenDevices: Array<DriverReport["brokenDevices"][number]> = []
    for (let ordinal = 0; ordinal < count; ordinal++) {
      yield* Effect.match(observed(device(ordinal)), {
        onSuccess: (report) => devices.push(report),
        onFailure: (failure) => brokenDevices.push({ ordinal, failure })
      })
    }
    return { driver, failure: undefined, devices, brokenDevices }
  })

export const survey: Effect.Effect<DriverReport, never, Driver> = Effect.matchEffect(observed(library), {
  onFailure: failed(undefined),
  onSuccess: (driver) => catchAll(devicesOf(driver), failed(driver))
})

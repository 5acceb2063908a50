/**
 * What this machine can do, and whether that is enough.
 *
 * ```ts
 * const report = yield* Capability.probe
 * for (const { name, totalMemory } of report.devices) console.log(name, totalMemory)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { InitError, LoadAttempt } from "../errors/CudaError.js"
import type { FallbackReason } from "../errors/FallbackReason.js"
import { toTagged } from "../errors/tagged.js"
import type { Backend, OptionalLibraries } from "../native/Backend.js"
import { cublasChoiceOf, cublasLocation } from "./capability/cublas.js"
import { checkNeeds, checkReport, decideChecked } from "./capability/decide.js"
import { ncclLocation } from "./capability/nccl.js"
import { nvrtcLocation, suitableNvrtc } from "./capability/nvrtc.js"
import { survey } from "./capability/survey.js"
import type { ComputeCapability, Device } from "./Device.js"
import { Driver } from "./Driver.js"
import { toOutcome } from "./internal/adapter/index.js"
import type { PublicOutcome } from "./internal/adapter/types.js"

/** A version such as 12.4. */
export interface Version {
  /** The 12 of 12.4. */
  readonly major: number
  /** The 4 of 12.4. */
  readonly minor: number
}

/** A native library that loads. */
export interface Library {
  /** The file that was loaded. */
  readonly path: string
  /** The version that it reports. */
  readonly version: Version
}

/** A `Device` as plain data. */
export type DeviceReport = Pick<Device, "ordinal" | "name" | "uuid" | "totalMemory" | "computeCapability">

/** An error as plain data. Its paths are not masked. */
export interface Failure {
  /** The error's `_tag`. */
  readonly tag: InitError["_tag"]
  /** What went wrong, and what to do about it. */
  readonly message: string
  /** The driver's status, a `CUresult`, if the failure came from the driver. */
  readonly code: number | undefined
  /** That status's name, such as `CUDA_ERROR_NO_DEVICE`. */
  readonly codeName: string | undefined
  /** Where the driver library was looked for, if it is missing. */
  readonly tried: ReadonlyArray<LoadAttempt>
}

/** The part of a report that `decide` reads. */
export interface DriverReport {
  /** The driver library, if one loads. Its version is the newest CUDA that it supports. */
  readonly driver: { readonly path: string; readonly version: Version | undefined } | undefined
  /** Why the driver did not load or start. A machine with no device has a `DeviceUnavailable` here. */
  readonly failure: Failure | undefined
  /** The GPUs that can be used. */
  readonly devices: ReadonlyArray<DeviceReport>
  /** Devices whose properties cannot be read, or that have faulted in this thread. */
  readonly brokenDevices: ReadonlyArray<{ readonly ordinal: number; readonly failure: Failure }>
}

/** All that `probe` found. It is plain data, fit for `JSON.stringify`. */
export interface Report extends DriverReport {
  /**
   * The run-time compiler that a compile for the first device would use. With no device, or if none suits, it is the
   * first that loads.
   */
  readonly nvrtc: Library | undefined
  /** The library that `Communicator` needs, if one loads. */
  readonly nccl: Library | undefined
  /** The cuBLASLt that `Blas` would use on the first device. */
  readonly cublas?: Library | undefined
}

/** What some work asks of a machine. */
export interface Needs {
  /** The device's ordinal. The default is 0, as for `Cuda.layer`. */
  readonly device?: number | undefined
  /** The oldest generation of GPU that will do. The default is any. */
  readonly minComputeCapability?: ComputeCapability | undefined
  /** The kernels that the work cannot do without. Each must be in `verifiedKernels`. */
  readonly requiredKernels?: ReadonlyArray<string> | undefined
  /** The kernels that you have, and know to give right answers. */
  readonly verifiedKernels?: ReadonlyArray<string> | undefined
}

const noLibraries: OptionalLibraries = { nvrtc: undefined, nccl: undefined }

const findLibraries = async (backend: Backend, nvrtc: string, nccl: string): Promise<OptionalLibraries> => {
  try {
    return await backend.findOptionalLibraries(nvrtc, nccl)
  } catch {
    return noLibraries
  }
}

/**
 * Reports the driver, its devices, NVRTC, cuBLAS and NCCL. It never fails, makes no context and leaves the thread's binding
 * alone. The last three are loaded by short-lived processes, so run it once and keep the report.
 *
 * ```ts
 * yield* Effect.logInfo(JSON.stringify(yield* Capability.probe))
 * ```
 */
export const probe: Effect.Effect<Report, never, Driver> = Effect.gen(function* () {
  const { backend } = yield* Driver
  // The libraries are looked for while the driver starts.
  const finding = findLibraries(backend, yield* nvrtcLocation, yield* ncclLocation)
  const machine = yield* survey
  const choice = cublasChoiceOf(machine, yield* cublasLocation)
  const [{ nccl, nvrtc }, cublas] = yield* Effect.promise(() => Promise.all([finding, backend.findCublas(choice)]))
  const [device] = machine.devices
  if (nvrtc === undefined || device === undefined) return { ...machine, nvrtc, cublas, nccl }
  const suitable = yield* suitableNvrtc(machine, device, nvrtc)
  return { ...machine, nvrtc: suitable.type === "chosen" ? suitable.nvrtc : nvrtc, cublas, nccl }
})

/**
 * Whether `probe` would list a device. It looks for no other library, so it starts no process.
 *
 * ```ts
 * if (!(yield* Capability.isAvailable)) yield* Effect.logWarning("There is no GPU")
 * ```
 */
export const isAvailable: Effect.Effect<boolean, never, Driver> = Effect.map(
  survey,
  ({ devices }) => devices.length > 0
)

/**
 * The device, if it meets the needs, or else the first reason why not, in the order of `FallbackReason.codes`. It is
 * pure, and gives an `Either` under Effect 3 and a `Result` under Effect 4. Malformed needs are a mistake and not a
 * reason, so it throws `InvalidArgument` for them.
 *
 * ```ts
 * const decision = Capability.decide(yield* Capability.probe, { minComputeCapability: { major: 8, minor: 0 } })
 * ```
 */
export const decide = (report: DriverReport, needs?: Needs): PublicOutcome<DeviceReport, FallbackReason> => {
  try {
    return toOutcome(decideChecked(checkReport(report), checkNeeds(needs)))
  } catch (error) {
    throw toTagged(error)
  }
}

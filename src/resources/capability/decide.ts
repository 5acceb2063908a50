import * as Effect from "effect/Effect"
import { type Code, FallbackReason } from "../../errors/FallbackReason.js"
import { INT_MAX, integer, knownOptions, list, record, symbolName } from "../../errors/validate.js"
import { isOlder, showVersion } from "../../native/cuda/version.js"
import type { DeviceReport, DriverReport, Failure, Needs, Version } from "../Capability.js"

const names = (argument: string, value: ReadonlyArray<string> = []) =>
  Array.from(list(argument, value), (name, index) => symbolName(`${argument}[${index}]`, name))

const version = (argument: string, value: Version): Version => ({
  major: integer(`${argument}.major`, record(argument, value).major, 0, INT_MAX),
  minor: integer(`${argument}.minor`, value.minor, 0, INT_MAX)
})

const known = { device: true, minComputeCapability: true, requiredKernels: true, verifiedKernels: true } as const

/** Fills in the defaults. It throws `ArgumentError`. */
export const checkNeeds = (needs: Needs = {}) => {
  const { device = 0, minComputeCapability = { major: 0, minor: 0 } } = knownOptions("needs", needs, known)
  const verified = new Set(names("verifiedKernels", needs.verifiedKernels))
  return {
    ordinal: integer("device", device, 0, INT_MAX),
    least: version("minComputeCapability", minComputeCapability),
    lacking: names("requiredKernels", needs.requiredKernels).filter((name) => !verified.has(name))
  }
}

/** Checks the parts of a report that `decideChecked` reads. It throws `ArgumentError`. */
export const checkReport = (report: DriverReport): DriverReport => {
  const { brokenDevices, devices, failure } = record("report", report)
  if (failure !== undefined) {
    record("report.failure", failure)
    return report
  }
  for (const [index, device] of list("report.devices", devices).entries()) {
    const at = `report.devices[${index}]`
    version(`${at}.computeCapability`, record(at, device).computeCapability)
  }
  for (const [index, device] of list("report.brokenDevices", brokenDevices).entries()) {
    const at = `report.brokenDevices[${index}]`
    record(`${at}.failure`, record(at, device).failure)
  }
  return report
}

const refuse = (code: Code, detail: string) => Effect.fail(new FallbackReason({ code, detail }))

const refuseFor = ({ message, tag }: Failure) =>
  refuse(tag === "DeviceUnavailable" ? tag : "DriverRuntimeFailure", message)

export const decideChecked = (
  { brokenDevices, devices, failure }: DriverReport,
  { lacking, least, ordinal }: ReturnType<typeof checkNeeds>
): Effect.Effect<DeviceReport, FallbackReason> => {
  if (failure !== undefined) return refuseFor(failure)
  const broken = brokenDevices.find((device) => device.ordinal === ordinal)
  if (broken !== undefined) return refuse("DriverRuntimeFailure", broken.failure.message)

  const device = devices.find((device) => device.ordinal === ordinal)
  if (device === undefined) {
    const count = devices.length + brokenDevices.length
    return refuse(
      "DeviceUnavailable",
      `There is no device ${ordinal}: the driver sees ${count}. Check \`nvidia-smi\` and CUDA_VISIBLE_DEVICES.`
    )
  }

  const has = device.computeCapability
  if (isOlder(has, least)) {
    return refuse(
      "UnsupportedHardware",
      `${device.name} has compute capability ${showVersion(has)}. Use a GPU with ${showVersion(least)} or later.`
    )
  }

  if (lacking.length === 0) return Effect.succeed(device)
  return refuse(
    "KernelUnavailable",
    `Required kernels are missing or unverified: ${lacking.join(", ")}. Build and verify them for this GPU.`
  )
}

/** Checks of what a test passes to the mock. */
import { Status, type StatusName } from "../errors/status.js"
import { DeviceAttribute } from "../native/cuda/deviceAttributes.js"
import { type CallName, signatures } from "../native/cuda/signatures.js"
import type { Code, DeviceOptions, Failure, Options } from "./types.js"

export class BadOption extends Error {
  constructor(
    readonly argument: string,
    expected: string
  ) {
    super(`MockDriver: ${argument} must be ${expected}.`)
  }
}

export const expect = (condition: boolean, argument: string, expected: string): void => {
  if (!condition) throw new BadOption(argument, expected)
}

export const expectObject = (value: unknown, argument: string): void =>
  expect(typeof value === "object" && value !== null, argument, "an object")

const expectInteger = (
  value: number | undefined,
  argument: string,
  least: number,
  most = Number.MAX_SAFE_INTEGER
): void =>
  expect(
    value === undefined || (Number.isInteger(value) && value >= least && value <= most),
    argument,
    most === Number.MAX_SAFE_INTEGER ? `an integer of at least ${least}` : `an integer from ${least} to ${most}`
  )

const expectType = (value: unknown, argument: string, type: "string" | "boolean" | "function"): void =>
  expect(value === undefined || typeof value === type, argument, `a ${type}`)

const expectKeys = (value: object, argument: string, keys: ReadonlyArray<string>): void => {
  expectObject(value, argument)
  for (const key of Object.keys(value)) {
    expect(keys.includes(key), `${argument}.${key}`, `left out: the options are ${keys.join(", ")}`)
  }
}

export const statusOf = (code: Code): number => {
  const name = typeof code === "string" ? code.replace(/^CUDA_ERROR_/, "") : ""
  const status = Object.hasOwn(Status, name) ? Status[name as StatusName] : code
  const valid = typeof status === "number" && Number.isInteger(status) && status > 0 && status < 2 ** 31
  expect(valid, "code", 'a failing CUresult, as a number or as a name such as "OUT_OF_MEMORY"')
  return status as number
}

/** A failure that counts down as calls are made. */
export interface Planned {
  readonly call: CallName
  readonly status: number
  skip: number
  times: number
}

export const plan = (failure: Failure): Planned => {
  expectKeys(failure, "failure", ["call", "code", "nth", "times"])
  const { nth = 1, times = 1 } = failure
  expectType(failure.call, "call", "string")
  // Where both versions of a call are bound, the plain name means the later one, as it does in cuda.h.
  const call = [`${failure.call}_v2`, failure.call].find((name) => Object.hasOwn(signatures, name))
  expect(
    call !== undefined,
    "call",
    "the name of a driver call that this package makes, as MockDriver.calls shows them"
  )
  expectInteger(nth, "nth", 1)
  if (times !== Infinity) expectInteger(times, "times", 1)
  return { call: call as CallName, status: statusOf(failure.code), skip: nth - 1, times }
}

const checkDevice = (device: DeviceOptions, index: number): void => {
  const at = `devices[${index}]`
  expectKeys(device, at, ["name", "totalMemory", "computeCapability", "attributes", "peerAccess", "mig"])
  expectType(device.name, `${at}.name`, "string")
  expectType(device.peerAccess, `${at}.peerAccess`, "boolean")
  expectType(device.mig, `${at}.mig`, "boolean")
  expectInteger(device.totalMemory, `${at}.totalMemory`, 0, 2 ** 40)
  if (device.computeCapability !== undefined) {
    expectObject(device.computeCapability, `${at}.computeCapability`)
    expectInteger(device.computeCapability.major ?? NaN, `${at}.computeCapability.major`, 1, 99)
    expectInteger(device.computeCapability.minor ?? NaN, `${at}.computeCapability.minor`, 0, 9)
  }
  for (const [name, value] of Object.entries(device.attributes ?? {})) {
    expect(Object.hasOwn(DeviceAttribute, name), `${at}.attributes.${name}`, "a name that Device.getAttribute takes")
    expectInteger(value ?? NaN, `${at}.attributes.${name}`, name === "warpSize" ? 1 : -1, 2 ** 31 - 1)
  }
}

export const checkOptions = (options: Options): void => {
  const lists = ["devices", "failures"] as const
  const flags = ["libraryMissing", "detectRaces"] as const
  expectKeys(options, "options", [...lists, ...flags, "driverVersion", "kernels", "instructionBudget", "print"])
  for (const list of lists) expect(Array.isArray(options[list] ?? []), list, "an array")
  for (const flag of flags) expectType(options[flag], flag, "boolean")
  for (const [index, device] of options.devices?.entries() ?? []) checkDevice(device, index)
  for (const failure of options.failures ?? []) expectObject(failure, "failure")
  expectInteger(options.driverVersion, "driverVersion", 1000, 99_990)
  expectInteger(options.instructionBudget, "instructionBudget", 1)
  expectType(options.print, "print", "function")
  for (const [name, standIn] of Object.entries(options.kernels ?? {}))
    expectType(standIn, `kernels.${name}`, "function")
}

/** A context's flags, by name and as the driver's bits. */
import { flag, named, nameOf, record } from "../../errors/validate.js"
import { ContextFlag, Scheduling } from "../../native/cuda/constants.js"
import type { AllFlags, AllOptions, Flags } from "./types.js"

const { schedulingMask, ...switches } = ContextFlag

const switchNames = Object.keys(switches) as Array<keyof typeof switches>

export const encodeFlags = (options: AllOptions): number => {
  let bits: number = named("scheduling", Scheduling, record("options", options).scheduling ?? "auto")
  for (const name of switchNames) if (flag(name, options[name])) bits |= switches[name]
  return bits
}

export const decodeFlags = (bits: number): Flags => ({
  scheduling: nameOf(Scheduling, bits & schedulingMask, "auto"),
  mapHost: (bits & ContextFlag.mapHost) !== 0,
  localMemoryResizeToMax: (bits & ContextFlag.localMemoryResizeToMax) !== 0
})

export const decodeAllFlags = (bits: number): AllFlags => ({
  ...decodeFlags(bits),
  coredump: (bits & ContextFlag.coredump) !== 0,
  userCoredump: (bits & ContextFlag.userCoredump) !== 0,
  syncMemoryOperations: (bits & ContextFlag.syncMemoryOperations) !== 0
})

/** A context's flags, by name and as the driver's bits. */
import { flag, named, nameOf, record } from "../../errors/validate.js"
import { ContextFlag, Scheduling } from "../../native/cuda/constants.js"
import type { Flags, Options } from "./types.js"

export const encodeFlags = (options: Options): number =>
  named("scheduling", Scheduling, record("options", options).scheduling ?? "auto") |
  (flag("mapHost", options.mapHost) ? ContextFlag.mapHost : 0) |
  (flag("localMemoryResizeToMax", options.localMemoryResizeToMax) ? ContextFlag.localMemoryResizeToMax : 0)

export const decodeFlags = (bits: number): Flags => ({
  scheduling: nameOf(Scheduling, bits & ContextFlag.schedulingMask, "auto"),
  mapHost: (bits & ContextFlag.mapHost) !== 0,
  localMemoryResizeToMax: (bits & ContextFlag.localMemoryResizeToMax) !== 0
})

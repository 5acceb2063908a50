/** Which NVRTC a compile would use for a device of a report. */
import * as Effect from "effect/Effect"
import { architectureOf } from "../../native/cuda/architectures.js"
import { isKnownIdeal, type Unsupported } from "../../native/nvrtc/choose.js"
import { probeNvrtcFor } from "../../native/nvrtc/index.js"
import type { Need } from "../../native/nvrtc/protocol.js"
import type { DeviceReport, DriverReport, Library } from "../Capability.js"
import { configuredLocation } from "../internal/libraryLocation.js"

/** The only place to look for NVRTC, or empty. */
export const nvrtcLocation = configuredLocation("EFFECT_CUDA_NVRTC")

export const needOf = ({ driver }: DriverReport, { computeCapability }: DeviceReport): Need => ({
  target: { device: architectureOf(computeCapability), cubin: true },
  driver: driver?.version
})

export type Suitable = { readonly type: "chosen"; readonly nvrtc: Library } | Unsupported

/** `found` is an NVRTC that loads. The others are looked at unless its version shows that it suits. */
export const suitableNvrtc = (report: DriverReport, device: DeviceReport, found: Library): Effect.Effect<Suitable> =>
  Effect.gen(function* () {
    const keep: Suitable = { type: "chosen", nvrtc: found }
    const driver = report.driver?.version
    if (driver !== undefined && isKnownIdeal(found.version, architectureOf(device.computeCapability), driver))
      return keep
    const location = yield* nvrtcLocation
    const choice = yield* Effect.promise(() => probeNvrtcFor(needOf(report, device), location))
    if (choice?.type !== "chosen") return choice ?? keep
    return { type: "chosen", nvrtc: { path: choice.nvrtc.path, version: choice.nvrtc.version } }
  })

/** Whether CUDA C++ can be compiled for each device, and which NVRTC to install if not. */
import * as Effect from "effect/Effect"
import { explainUnsupported, installAdvice } from "../compiler/nvrtcAdvice.js"
import { showVersion } from "../native/cuda/version.js"
import type { DeviceReport, Report } from "../resources/Capability.js"
import { needOf, suitableNvrtc } from "../resources/capability/nvrtc.js"
import { type Environment, type Problem, setting } from "./problems.js"

const onlyPlace = (env: Environment): string | undefined =>
  env["EFFECT_CUDA_NVRTC"]
    ? `${setting(env, "EFFECT_CUDA_NVRTC")}, so no other place was tried. Correct it, or unset it.`
    : undefined

const onlyCompiling = "Only compiling CUDA C++ needs it: PTX, cubins and fatbins load without."

const noNvrtc = (report: Report, env: Environment): Problem => {
  const [device] = report.devices
  const cure = onlyPlace(env) ?? installAdvice(device && needOf(report, device))
  return { id: "no-nvrtc", message: `NVRTC could not be loaded. ${onlyCompiling}`, cure }
}

const oneOfEachKind = (devices: ReadonlyArray<DeviceReport>): Iterable<DeviceReport> =>
  new Map(devices.map((device) => [showVersion(device.computeCapability), device])).values()

export const nvrtcProblems = (report: Report, env: Environment): Effect.Effect<Array<Problem>> =>
  Effect.gen(function* () {
    if (report.nvrtc === undefined) return [noNvrtc(report, env)]
    const problems: Array<Problem> = []
    for (const device of oneOfEachKind(report.devices)) {
      const suitable = yield* suitableNvrtc(report, device, report.nvrtc)
      if (suitable.type === "chosen") continue
      const need = needOf(report, device)
      const message = explainUnsupported(suitable.installed, need)
      problems.push({
        id: "unsuited-nvrtc",
        message,
        cure: `${onlyPlace(env) ?? ""} ${installAdvice(need)}`.trimStart()
      })
    }
    return problems
  })

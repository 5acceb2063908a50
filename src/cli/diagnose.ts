import * as Effect from "effect/Effect"
import type { Code } from "../errors/FallbackReason.js"
import * as Capability from "../resources/Capability.js"
import { checkNeeds, decideChecked } from "../resources/capability/decide.js"
import type { Driver } from "../resources/Driver.js"
import { type Environment, type Problem, problemsOf } from "./problems.js"
import { selfTest } from "./selfTest.js"

/** What `doctor --json` prints. */
export interface Diagnosis extends Capability.Report {
  /** Whether the test kernel gave the right answer on some device. */
  readonly usable: boolean
  readonly reason: Code | undefined
  readonly devices: ReadonlyArray<Capability.DeviceReport & { readonly usable: boolean }>
  readonly problems: ReadonlyArray<Problem>
}

export const diagnose = (env: Environment): Effect.Effect<Diagnosis, never, Driver> =>
  Effect.gen(function* () {
    const report = yield* Capability.probe
    const tests = yield* Effect.forEach(report.devices, ({ ordinal }) => selfTest(ordinal))
    const devices = report.devices.map((device, index) => ({ ...device, usable: tests[index] === undefined }))
    const usable = devices.some((device) => device.usable)
    const whyNot = yield* Effect.match(decideChecked(report, checkNeeds()), {
      onFailure: ({ code }) => code,
      onSuccess: () => tests[0]?.reason
    })
    const reason = usable ? undefined : whyNot
    return { usable, reason, ...report, devices, problems: [...problemsOf(report, tests, env)] }
  })

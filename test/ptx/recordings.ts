/** Runs a suite on the mock, and on a GPU if there is one, and compares them with each other and the recorded outputs. */
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Cuda, CudaModule, type Driver } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { gpu, onBothDrivers } from "../support/drivers.js"
import { skipUnlessLongRun } from "../support/long.js"
import { keyOf, runCase, type Suite } from "./case.js"
import { differences } from "./compare.js"
import { recorded } from "./fixtures.js"

const outputsOf = (suite: Suite, ptx: string, driver: Layer.Layer<Driver.Driver>) =>
  CudaModule.load(ptx).pipe(
    Effect.flatMap((module) => Effect.forEach(suite.cases, (launch) => runCase(module, launch))),
    Effect.scoped,
    Effect.provide(Cuda.layer().pipe(Layer.provideMerge(driver))),
    Effect.runPromise
  )

const { major = 0, minor = 0 } = gpu.device?.computeCapability ?? {}

export const compareWithGpu = (suite: Suite): void =>
  onBothDrivers(suite.name, (driver) => {
    for (const { build, ptx } of suite.modules) {
      it(`gives the recorded results of ${suite.cases.length} kernels built for ${build}`, async (context) => {
        const target = Number(/sm(\d+)/.exec(build)?.[1])
        if (driver.name === "native" && 10 * major + minor < target) context.skip(`the GPU is older than sm_${target}`)
        if (driver.name === "mock" && build.endsWith("debug")) skipUnlessLongRun(context)
        const outputs = await outputsOf(suite, ptx(), driver.layer)
        const live = driver.name === "native" ? await outputsOf(suite, ptx(), MockDriver.layer()) : undefined
        const found = suite.cases.flatMap((launch, at) => {
          const key = keyOf(build, launch)
          const lines = differences(launch, outputs[at]!, recorded(suite.name, key))
          if (live !== undefined) lines.push(...differences(launch, live[at]!, outputs[at]!))
          return lines.map((line) => `${key}: ${line}`)
        })
        expect(found).toEqual([])
      })
    }
  })

/** None of the kernels has a race, so any report is a false one. */
export const expectNoRaces = (suite: Suite): void =>
  it(`finds no race in ${suite.name}`, async () => {
    const outputs = await outputsOf(suite, suite.modules[1]!.ptx(), MockDriver.layer({ detectRaces: true }))
    expect(outputs).toHaveLength(suite.cases.length)
  })

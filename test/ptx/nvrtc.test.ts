import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Cuda, CudaModule, Nvrtc } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { readFileSync } from "node:fs"
import { describeNvrtc } from "../support/nvrtc.js"
import { keyOf, runCase } from "./case.js"
import { differences } from "./compare.js"
import { pathOf, recorded } from "./fixtures.js"
import { kernelSuites } from "./kernelSuites.js"

const source = (file: string) => readFileSync(pathOf(`kernels/${file}`), "utf8")
const suite = kernelSuites.find(({ name }) => name === "parallel")!
const Mock = Layer.merge(Cuda.layer().pipe(Layer.provideMerge(MockDriver.layer())), Nvrtc.layer())

describeNvrtc("CUDA C++ source on the mock", () => {
  // Unlike the committed PTX, this has all its debugging sections.
  it.each(["--dopt=on", "-G"])("gives the GPU's results when compiled with %s", (flag) =>
    Effect.gen(function* () {
      const headers = { "common.cuh": source("common.cuh"), cstdint: "" }
      const module = yield* CudaModule.fromSource(source("parallel.cu"), { headers, flags: [flag] })
      for (const launch of suite.cases) {
        const expected = recorded(suite.name, keyOf("13-sm75", launch))
        expect(differences(launch, yield* runCase(module, launch), expected), launch.kernel).toEqual([])
      }
    }).pipe(Effect.scoped, Effect.provide(Mock), Effect.runPromise)
  )
})

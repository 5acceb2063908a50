/** How unknown options are reported. surface.test.ts checks that every function reports them. */
import { describe, expect, it } from "@effect/vitest"
import { Config, Effect, Layer } from "effect"
import { Cuda, CudaContext, CudaEvent, CudaModule, Kernel, NativeDriver, Nvrtc, Param } from "effect-cuda"
import { nearestName } from "../../src/errors/nearestName.js"
import { hasOnlyLaunchOptions, optionNames } from "../../src/resources/internal/ignoredOptions.js"
import { loadKernels, one, onMock, refuses, untyped, warningsOf } from "../support/conformance.js"
import { configLayer, integerConfig } from "../support/effect.js"
import { PTX } from "./fixtures.js"

const { bare, test } = onMock({ devices: [{}, {}] })

const ordinalOf = <E, R>(layer: Layer.Layer<CudaContext.CudaContext, E, R>) =>
  Effect.provide(
    Effect.map(CudaContext.CudaContext, ({ device }) => device.ordinal),
    Layer.provide(layer, configLayer({ GPU: "1" }))
  )

describe("an unknown option", () => {
  bare("is still ignored, and the name that the warning gives works", () =>
    Effect.gen(function* () {
      const ignored = Effect.map(ordinalOf(Cuda.layer(untyped({ ordinal: 1 }))), (ordinal) => expect(ordinal).toBe(0))
      expect(yield* warningsOf(ignored)).toEqual([
        'effect-cuda: Cuda.layer ignores the unknown option "ordinal". The nearest is "device".'
      ])
      expect(yield* ordinalOf(Cuda.layer({ device: 1 }))).toBe(1)
    })
  )

  it.each([
    ["Kernel.launch", "sharedMemory", "sharedBytes"],
    ["Kernel.launch", "shared_mem_bytes", "sharedBytes"],
    ["Kernel.launch", "blocks", "grid"],
    ["Kernel.launch", "gridDim", "grid"],
    ["Kernel.launch", "blockDim", "block"],
    ["Kernel.launch", "CLUSTER", "cluster"],
    ["DeviceBuffer.copy", "dst", "to"],
    ["CudaModule.load", "lineinfo", "lineInfo"],
    ["Pipeline.map", "concurrency", "depth"]
  ] as const)("of %s called %s is nearest to %s", (name, given, nearest) =>
    expect(nearestName(given, optionNames[name])).toBe(nearest)
  )

  test("is reported for each key, even one that is added to an object that was right", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      const config = { ...one }
      const launch = warningsOf(Kernel.launch(noop, config))
      expect(yield* launch).toEqual([])
      Object.assign(config, { smem: 1, stream: 2 })
      expect(yield* launch).toEqual([expect.stringContaining('"smem"'), expect.stringContaining('"stream"')])
      expect(yield* launch).toEqual([])
    }))

  it("leaves every real option of a launch on the short path", () => {
    const everyOption = Object.fromEntries(optionNames["Kernel.launch"].map((name) => [name, 1]))
    expect(hasOnlyLaunchOptions(untyped(everyOption))).toBe(true)
  })

  test("is remembered only so often, and only its start", () =>
    Effect.gen(function* () {
      const make = (index: number) => CudaEvent.make(untyped({ [`${index}`.padEnd(10_000, "x")]: true }))
      const warnings = yield* warningsOf(Effect.all(Array.from({ length: 100 }, (_, index) => make(index))))
      expect(warnings).toHaveLength(32)
      expect(warnings.filter((warning) => warning.length > 250)).toEqual([])
      expect(warnings.at(-1)).toContain("Further ones will not be reported")
    }))

  test("of a struct is reported from any depth, even when the signature is then refused", () =>
    Effect.gen(function* () {
      const inner = Param.struct({ value: Param.i32 }, untyped({ alignment: 8 }))
      const signature = [Param.ptr(), Param.struct({ all: Param.array(inner, 1) })]
      const get = refuses(Kernel.get(yield* CudaModule.load(PTX), "take", signature), "signature[1]")
      expect(yield* warningsOf(get)).toEqual([expect.stringMatching(/Param.struct.*"alignment".*"align"/)])
    }))
})

describe("options", () => {
  bare("that are no object are reported by the Layers that cannot refuse them", () =>
    Effect.gen(function* () {
      const layers = Layer.provide(NativeDriver.layer(untyped("libcuda.so")), Nvrtc.layer(untyped("libnvrtc.so")))
      expect(yield* warningsOf(Layer.build(layers))).toEqual([
        'effect-cuda: Nvrtc.layer ignores "libnvrtc.so". It takes an object with any of library.',
        expect.stringContaining('NativeDriver.layer ignores "libcuda.so"')
      ])
    })
  )

  bare("from configuration can be one Config, or have none", () =>
    Effect.gen(function* () {
      expect(yield* ordinalOf(Cuda.layerConfig(Config.all({ device: integerConfig("GPU") })))).toBe(1)
      expect(yield* ordinalOf(Cuda.layerConfig(untyped({})))).toBe(0)
      expect(yield* ordinalOf(Cuda.layerConfig(untyped({ device: 1 })))).toBe(1)
    })
  )
})

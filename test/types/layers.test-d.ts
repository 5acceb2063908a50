import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { type Config, Effect, Layer, Metric } from "effect"
import { type Compiler, Cuda, CudaContext, type CudaError, CudaMetrics, Fallback, Nvrtc } from "effect-cuda"
import { describe, expectTypeOf, it } from "vitest"
import type { Parts } from "./parts.js"

interface Engine {
  readonly name: string
}

declare const gpu: Layer.Layer<Engine | CudaContext.CudaContext, CudaError.InitError | CudaError.ResourceReleased>
declare const cpu: Layer.Layer<Engine>
declare const ordinal: Config.Config<number>
declare const text: Config.Config<string>

it("a fallback has only the common services, and the errors that get past", () => {
  const layer = Fallback.preferGpu(gpu, cpu)
  expectTypeOf<Parts<typeof layer>["success"]>().toEqualTypeOf<Engine | Fallback.Selection>()
  expectTypeOf<Parts<typeof layer>["error"]["_tag"]>().toEqualTypeOf<
    "OutOfMemory" | "InvalidArgument" | "UnsupportedOperation" | "ResourceReleased"
  >()
})

describe("the types that differ between Effect's versions are the installed one's", () => {
  it("for a service", () => {
    const device = Effect.map(CudaContext.CudaContext, (context) => context.device.name)
    expectTypeOf(device).toEqualTypeOf<Effect.Effect<string, never, CudaContext.CudaContext>>()
  })

  it("for configuration", () => {
    const layer = Cuda.layerConfig({ device: ordinal })
    expectTypeOf<Parts<typeof layer>["error"]>().toEqualTypeOf<CudaError.InitError | Parts<typeof ordinal>["error"]>()
    // @ts-expect-error An ordinal is a number.
    Cuda.layerConfig({ device: text })
  })

  it("for the file system", () => {
    const layer = Layer.provide(Nvrtc.layerWithDiskCache(), NodeFileSystem.layer)
    expectTypeOf(layer).toEqualTypeOf<Layer.Layer<Compiler.Compiler>>()
    expectTypeOf<Parts<ReturnType<typeof Nvrtc.layerWithDiskCache>>["needs"]>().toEqualTypeOf<
      Parts<typeof NodeFileSystem.layer>["success"]
    >()
  })

  it("for a gauge", () => {
    const reading = Metric.value(CudaMetrics.deviceBytes)
    expectTypeOf<Parts<typeof reading>["success"]["value"]>().toEqualTypeOf<number>()
  })
})

import { type Config, Effect, pipe, type Stream } from "effect"
import { type CudaContext, type CudaError, CudaGraph, CudaStream, DeviceBuffer, Nvrtc, Pipeline } from "effect-cuda"
import { expectTypeOf, it } from "vitest"
import type { Parts } from "./parts.js"

declare const work: Effect.Effect<number, "mine">
declare const floats: Stream.Stream<Float32Array, "mine">
declare const contexts: ReadonlyArray<CudaContext.CudaContext>
declare const text: Config.Config<string>
declare const count: Config.Config<number>

type Failure = "mine" | CudaError.ResourceError

// An overload for options alone would make all of these `unknown`, which is why these functions are not dual.
it("a wrapper with only optional arguments keeps its types when it is passed to pipe", () => {
  expectTypeOf(work.pipe(CudaStream.isolated)).toEqualTypeOf<Effect.Effect<number, Failure, CudaContext.CudaContext>>()
  expectTypeOf(floats.pipe(Pipeline.isolated)).toEqualTypeOf<
    Stream.Stream<Float32Array, Failure, CudaContext.CudaContext>
  >()
  const graph = work.pipe(CudaGraph.capture)
  expectTypeOf<Parts<typeof graph>["error"]>().toEqualTypeOf<Failure>()
})

it("both forms of Pipeline.map have one type, and check the items", () => {
  const options = { input: "f32", output: "u8", maxLength: 1, compute: () => Effect.void } as const
  type Mapped = Stream.Stream<Uint8Array<ArrayBuffer>, Failure, CudaContext.CudaContext>
  expectTypeOf(Pipeline.map(floats, options)).toEqualTypeOf<Mapped>()
  expectTypeOf(floats.pipe(Pipeline.map(options))).toEqualTypeOf<Mapped>()
  // @ts-expect-error The items are floats.
  Pipeline.map(floats, { ...options, input: "i32" })
})

it("a stage infers its item in both forms", () => {
  const setup = DeviceBuffer.make("f32", 1)
  const lengths = Pipeline.ring(floats, { setup, run: (item, slot) => Effect.succeed(item.length + slot.length) })
  expectTypeOf(lengths).toEqualTypeOf<Stream.Stream<number, Failure, CudaContext.CudaContext>>()
  const sizes = pipe(["a"], Pipeline.distribute({ contexts, setup, run: (item) => Effect.succeed(item.length) }))
  expectTypeOf(sizes).toEqualTypeOf<Effect.Effect<Array<number>, CudaError.ResourceError>>()
})

it("a library's place can be configured as text", () => {
  const layer = Nvrtc.layerConfig({ library: text })
  expectTypeOf<Parts<typeof layer>["error"]>().toEqualTypeOf<Parts<typeof text>["error"]>()
  // @ts-expect-error A place is not a number.
  Nvrtc.layerConfig({ library: count })
})

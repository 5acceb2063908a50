/** A stage of `Pipeline` takes its items first, or in `pipe`. */
import { expect } from "@effect/vitest"
import { Effect, pipe, Stream } from "effect"
import { CudaContext, DeviceBuffer, Pipeline } from "effect-cuda"
import { conformance, refuses, untyped } from "../support/conformance.js"

const collect = <A, E, R>(items: Stream.Stream<A, E, R>) => Effect.map(Stream.runCollect(items), (all) => [...all])

const stages = {
  setup: DeviceBuffer.make("i32", 1),
  run: (item: number, slot: DeviceBuffer.DeviceBuffer<"i32">) =>
    Effect.andThen(DeviceBuffer.fill(slot, 10 * item), DeviceBuffer.get(slot, 0))
}

const copying = {
  input: "i32",
  output: "i32",
  maxLength: 2,
  compute: (from: DeviceBuffer.DeviceBuffer<"i32">, to: DeviceBuffer.DeviceBuffer<"i32">) =>
    DeviceBuffer.copy({ from, to })
} as const

conformance("both forms", ({ test }) => {
  test("of Pipeline.map agree", () =>
    Effect.gen(function* () {
      const arrays = [Int32Array.of(1, 2), Int32Array.of(3)]
      const items = Stream.fromIterable(arrays)
      expect(yield* collect(Pipeline.map(items, copying))).toEqual(arrays)
      expect(yield* collect(items.pipe(Pipeline.map(copying)))).toEqual(arrays)
      yield* refuses(collect(Pipeline.map(untyped(arrays) as typeof items, copying)), "items")
      yield* refuses(collect(Pipeline.map(items, untyped(undefined) as typeof copying)), "options")
    }))

  test("of Pipeline.ring agree, and it still runs as the callback of an array's map, though with no types", () =>
    Effect.gen(function* () {
      const items = Stream.make(1, 2)
      expect(yield* collect(Pipeline.ring(items, stages))).toEqual([10, 20])
      expect(yield* collect(items.pipe(Pipeline.ring(stages)))).toEqual([10, 20])
      const [stage] = [stages].map(Pipeline.ring)
      expect(yield* collect(stage!(items) as Stream.Stream<number>)).toEqual([10, 20])
    }))

  test("of Pipeline.distribute agree", () =>
    Effect.gen(function* () {
      const options = { ...stages, contexts: [yield* CudaContext.CudaContext] }
      expect(yield* Pipeline.distribute([1, 2], options)).toEqual([10, 20])
      expect(yield* pipe([1, 2], Pipeline.distribute(options))).toEqual([10, 20])
    }))
})

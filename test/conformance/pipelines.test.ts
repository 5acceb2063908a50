/** Rings and distribution. `Pipeline.map` is in streams.test.ts. */
import { expect } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { CudaContext, CudaStream, Device, DeviceBuffer, Kernel, PinnedBuffer, Pipeline } from "effect-cuda"
import { conformance, loadKernels, one, onMock, read, untyped } from "../support/conformance.js"
import { isEffect3 } from "../support/effect.js"

const items = [1, 2, 3, 4, 5, 6, 7]

conformance("pipelines", ({ test }) => {
  test("reuse a ring of slots, each on its own stream, and keep the results in order", () =>
    Effect.gen(function* () {
      const { slowFill } = yield* loadKernels
      const streamOfSlot = new Map<DeviceBuffer.DeviceBuffer, bigint>()
      const stage = Pipeline.ring({
        depth: 3,
        setup: DeviceBuffer.zeros("i32", 1),
        run: (item: number, slot) =>
          Effect.gen(function* () {
            streamOfSlot.set(slot, (yield* CudaStream.current).handle)
            // An earlier item takes longer, so the work ends out of order.
            yield* Kernel.launch(slowFill, one, slot, 1, 10 * item, 3 * (items.length - item))
            return yield* read(slot)
          })
      })
      const results = yield* Stream.runCollect(stage(Stream.fromIterable(items)))
      expect([...results]).toEqual(items.map((item) => [10 * item]))
      expect([streamOfSlot.size, new Set(streamOfSlot.values()).size]).toEqual([3, 3])
    }))

  test("share items among contexts, and wait for the work that each item queued", () =>
    Effect.gen(function* () {
      const contexts = [yield* CudaContext.CudaContext, yield* Effect.flatMap(Device.get(0), CudaContext.make)]
      const outputs = yield* Effect.forEach(items, () => PinnedBuffer.make("i32", 1))
      const used = new Set<bigint>()
      const results = yield* Pipeline.distribute(items, {
        contexts,
        setup: Effect.all([loadKernels, DeviceBuffer.zeros("i32", 1)]),
        run: (item, [{ slowFill }, buffer]) =>
          Effect.gen(function* () {
            used.add(buffer.context.id)
            // Holding each item until both contexts have one keeps the first context from taking them all.
            while (used.size < contexts.length) yield* Effect.sleep(1)
            const output = outputs[item - 1]!
            yield* Kernel.launch(slowFill, one, buffer, 1, 10 * item, 10)
            yield* DeviceBuffer.copy({ from: buffer, to: output })
            return output.array
          })
      })
      expect(results.map((array) => array[0])).toEqual(items.map((item) => 10 * item))
      expect(used).toEqual(new Set(contexts.map(({ id }) => id)))
    }))
})

if (isEffect3) {
  onMock().test("a pipeline takes an effect as its stream, as Effect 3 does", () =>
    Effect.gen(function* () {
      const double = Pipeline.ring({ setup: Effect.void, run: (item: number) => Effect.succeed(2 * item) })
      expect([...(yield* Stream.runCollect(double<never, never>(untyped(Effect.succeed(21)))))]).toEqual([42])
    })
  )
}

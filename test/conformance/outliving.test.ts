/** Work that is under way when its stream closes. */
import { expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { type CudaContext, CudaEvent, CudaGraph, CudaStream, DeviceBuffer, Kernel } from "effect-cuda"
import { conformance, loadKernels, one, read } from "../support/conformance.js"
import { fork, isRunning, nextTurn, yieldNow } from "../support/effect.js"
import { stall } from "../support/stall.js"

const someTurns = Effect.replicateEffect(nextTurn, 50)

/** Forks `work` inside `isolated`, which then fails, and so closes its stream without waiting. */
const outliving = <A, E, R, E2, R2>(before: Effect.Effect<unknown, E2, R2>, work: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    let fiber!: Fiber.Fiber<A, E>
    const body = Effect.gen(function* () {
      yield* before
      fiber = yield* fork(work)
      yield* someTurns
      return yield* Effect.fail("ended")
    })
    expect(yield* Effect.flip(CudaStream.isolated(body))).toBe("ended")
    return fiber
  })

conformance("a fiber that outlives CudaStream.isolated", ({ test }) => {
  test("finishes whatever operation it was in", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const [big, count] = [yield* DeviceBuffer.zeros("i32", 14 * 2 ** 20), yield* DeviceBuffer.zeros("i32", 1)]
      const array = (yield* DeviceBuffer.download(big)).fill(3)
      const add = Kernel.launch(kernels.increment, one, count, 1)
      const prepared = yield* Kernel.prepare(kernels.increment, one, count, 1)
      const [graph, event] = [yield* CudaGraph.capture(add), yield* CudaEvent.make()]
      const often = <E, R>(work: Effect.Effect<unknown, E, R>) => Effect.replicateEffect(work, 1000)
      const operations = [
        DeviceBuffer.upload(big, array),
        Effect.map(DeviceBuffer.download(big), (back) => expect([back[0], back.at(-1)]).toEqual([3, 3])),
        often(DeviceBuffer.fill(count, 0)),
        often(add),
        Kernel.launchPrepared(Array.from({ length: 1000 }, () => prepared)),
        often(CudaGraph.launch(graph)),
        often(CudaEvent.record(event)),
        often(DeviceBuffer.withTemporary("i32", 1, (scratch) => DeviceBuffer.fill(scratch, 1))),
        CudaStream.synchronize()
      ]
      for (const operation of operations) {
        let resume: Effect.Effect<void> = Effect.void
        const stallHere = Effect.gen(function* () {
          resume = yield* stall(kernels, yield* CudaStream.current)
        })
        const fiber = yield* outliving(stallHere, Effect.asVoid<unknown, unknown, CudaContext.CudaContext>(operation))
        expect(isRunning(fiber)).toBe(true)
        yield* resume
        yield* Fiber.join(fiber)
      }
      expect(yield* read(count)).toEqual([3000])
    }))

  test("keeps its work in order, and its waits cover what it queued before", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const other = yield* DeviceBuffer.zeros("i32", 1)
      yield* read(other)
      for (const afterwards of [CudaStream.synchronize(), Effect.asVoid(read(other))]) {
        let resume: Effect.Effect<void> = Effect.void
        const stallHere = Effect.gen(function* () {
          resume = yield* stall(kernels, yield* CudaStream.current)
        })
        const fiber = yield* outliving(stallHere, Effect.andThen(Effect.andThen(someTurns, someTurns), afterwards))
        yield* Effect.replicateEffect(someTurns, 4)
        expect(isRunning(fiber)).toBe(true)
        yield* resume
        yield* Fiber.join(fiber)
      }
    }))

  test("finishes an allocation that was growing the pool", () =>
    Effect.gen(function* () {
      const fiber = yield* CudaStream.isolated(Effect.tap(fork(DeviceBuffer.zeros("i32", 2 ** 25)), yieldNow))
      expect(yield* read(yield* DeviceBuffer.slice(yield* Fiber.join(fiber), 0, 1))).toEqual([0])
    }))
})

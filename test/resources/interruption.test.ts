/** Everything here that runs effects side by side ends when it is interrupted, at whatever moment. */
import { readdirSync, readFileSync } from "node:fs"
import { basename, join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Stream } from "effect"
import { Capability, CudaContext, DeviceBuffer, Fallback, FallbackReason, Pipeline } from "effect-cuda"
import { forEachConcurrently } from "../../src/resources/internal/adapter/concurrency.js"
import { makeSingleFlight } from "../../src/resources/internal/compile/singleFlight.js"
import { onMock } from "../support/conformance.js"
import { fork, isEffect3, nextTurn, withoutLogs, yieldNow } from "../support/effect.js"
import { countHangs, endsWheneverInterrupted } from "../support/interruption.js"
import { isLongRun } from "../support/long.js"

const { test } = onMock()

/** A short run covers a stream's start, where its fibers are made. A long one covers all of it. */
const STREAM_YIELDS = isLongRun ? 200 : 50

describe("Effect's own combinators, as docs/concurrency.md tells of them", () => {
  it.live("`forEach` and `Layer.merge` can hang under Effect 3 alone", () =>
    Effect.gen(function* () {
      const forEach = Effect.forEach([1, 2], () => nextTurn, { concurrency: 2 })
      const merged = Effect.provide(Effect.void, Layer.merge(Layer.effectDiscard(nextTurn), Layer.empty))
      for (const subject of [forEach, merged]) expect((yield* countHangs(subject, 20)) > 0).toBe(isEffect3)
    })
  )

  it.live("`Stream.mapEffect` and `Layer.provideMerge` cannot", () =>
    Effect.gen(function* () {
      const mapped = Stream.mapEffect(Stream.fromIterable([1, 2]), () => yieldNow, { concurrency: 2 })
      const merged = Effect.provide(Effect.void, Layer.provideMerge(Layer.effectDiscard(nextTurn), Layer.empty))
      yield* endsWheneverInterrupted(Stream.runCollect(mapped), STREAM_YIELDS)
      yield* endsWheneverInterrupted(merged, 40)
    })
  )
})

describe("forEachConcurrently", () => {
  it("is the only way that the source runs effects side by side, but for one Stream", () => {
    const source = join(import.meta.dirname, "../../src")
    const files = readdirSync(source, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"))
    const racy = /[{,]\s*concurren(t|cy)\s*[:,}]|\b(Layer\.(merge|mergeAll|zipWith)|Fiber\.(joinAll|awaitAll))\(/
    const users = files.filter((file) => racy.test(readFileSync(join(source, file), "utf8")))
    expect(users.map((file) => basename(file)).sort()).toEqual(["Pipeline.ts", "concurrency.ts"])
  })

  it.live("ends whenever it is interrupted, and only after the items that it started", () =>
    Effect.gen(function* () {
      let [open, opened, leftOpen] = [0, 0, 0]
      const item = () =>
        Effect.acquireUseRelease(
          Effect.sync(() => [open++, opened++]),
          () => Effect.never,
          () => Effect.map(nextTurn, () => open--)
        )
      const all = forEachConcurrently([1, 2, 3], item, 2)
      const counted = Effect.ensuring(
        all,
        Effect.sync(() => (leftOpen += open))
      )
      yield* endsWheneverInterrupted(counted, 20)
      expect([opened > 0, leftOpen]).toEqual([true, 0])
    })
  )

  it.live("keeps the order, takes no items, and stops the rest when one fails", () =>
    Effect.gen(function* () {
      const slowFirst = (item: number) => Effect.as(item === 1 ? nextTurn : Effect.void, item)
      expect(yield* forEachConcurrently([1, 2], slowFirst, "unbounded")).toEqual([1, 2])
      expect(yield* forEachConcurrently([], slowFirst, "unbounded")).toEqual([])
      const failing = forEachConcurrently([Effect.never, Effect.fail("no")], (item) => item, "unbounded")
      expect(yield* Effect.flip(failing)).toBe("no")
    })
  )

  it("lets a fiber that an item forks outlive it, as Effect 3's `forEach` does", (context) => {
    if (!isEffect3) context.skip("under Effect 4 it is `forEach` itself")
    return Effect.gen(function* () {
      const gate = yield* Deferred.make<string>()
      const [fiber] = yield* forEachConcurrently([1], () => fork(Deferred.await(gate)), "unbounded")
      yield* Deferred.succeed(gate, "alive")
      expect(yield* Fiber.join(fiber!)).toBe("alive")
    }).pipe(Effect.runPromise)
  })
})

describe("an interruption at any moment ends", () => {
  test("Pipeline.distribute", () =>
    Effect.flatMap(CudaContext.CudaContext, (context) => {
      const options = { contexts: [context, context], setup: Effect.void, run: () => nextTurn }
      return endsWheneverInterrupted(Pipeline.distribute([1, 2], options), 30)
    }))

  test("Pipeline.ring", () => {
    const ring = Pipeline.ring({ depth: 2, setup: Effect.void, run: () => yieldNow })
    return endsWheneverInterrupted(Stream.runDrain(ring(Stream.make(1, 2))), STREAM_YIELDS)
  })

  test("Pipeline.map", () => {
    const compute = (from: DeviceBuffer.DeviceBuffer<"u8">, to: DeviceBuffer.DeviceBuffer<"u8">) =>
      DeviceBuffer.copy({ from, to })
    const map = Pipeline.map({ input: "u8", output: "u8", maxLength: 1, depth: 2, compute })
    return endsWheneverInterrupted(
      Stream.runDrain(map(Stream.make(new Uint8Array(1), new Uint8Array(1)))),
      STREAM_YIELDS
    )
  })

  test("Capability.probe", () => endsWheneverInterrupted(Capability.probe, 20))

  it.live("the Layers of Fallback", () => {
    const reason = new FallbackReason.FallbackReason({ code: "DeviceUnavailable", detail: "none" })
    const layer = Fallback.preferGpu(Layer.effectDiscard(Effect.fail(reason)), Layer.effectDiscard(nextTurn))
    return withoutLogs(endsWheneverInterrupted(Effect.provide(Effect.void, layer), 130))
  })

  it.live("a compile that callers share, and its work", () =>
    Effect.gen(function* () {
      let running = 0
      const work = Effect.acquireUseRelease(
        Effect.sync(() => running++),
        () => Effect.never,
        () => Effect.sync(() => running--)
      )
      yield* endsWheneverInterrupted(makeSingleFlight()("key", work), 20)
      for (let turn = 0; turn < 100 && running > 0; turn++) yield* nextTurn
      expect(running).toBe(0)
    })
  )
})

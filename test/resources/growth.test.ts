/** The cost of an operation must not grow with the number under way. It is counted in steps, not timed. */
import { describe, expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { CudaContext, CudaStream, DeviceBuffer, Kernel } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { Job } from "../../src/engine/scheduling/Job.js"
import { latestFinalizer } from "../../src/resources/internal/adapter/scope.js"
import { fails, loadKernels, manualScope, one, onMock } from "../support/conformance.js"
import { forkAll, nextTurn } from "../support/effect.js"

const { test } = onMock()

/** How often a task was started or woken, for each of `count` copies of the work that run at once. */
const stepsEach = <E, R>(count: number, work: Effect.Effect<unknown, E, R>) =>
  Effect.gen(function* () {
    const prototype = Job.prototype as unknown as { resume: (error: unknown) => void }
    const { resume } = prototype
    let steps = 0
    prototype.resume = function (error) {
      steps++
      resume.call(this, error)
    }
    const all = Effect.flatMap(forkAll(Array.from({ length: count }, () => work)), Fiber.join)
    yield* Effect.ensuring(
      all,
      Effect.sync(() => (prototype.resume = resume))
    )
    return steps / count
  })

/** Counts the turns of the event loop during the effect. */
const turnsDuring = <E, R>(effect: Effect.Effect<unknown, E, R>) =>
  Effect.gen(function* () {
    let turns = 0
    const count = () => {
      turns++
      immediate = setImmediate(count)
    }
    let immediate = setImmediate(count)
    yield* Effect.ensuring(
      effect,
      Effect.sync(() => clearImmediate(immediate))
    )
    return turns
  })

describe("with 4,000 at once, a waiter is woken only a few times", () => {
  const request = (buffer: DeviceBuffer.DeviceBuffer<"u32">) =>
    Effect.andThen(DeviceBuffer.upload(buffer, new Uint32Array(4)), DeviceBuffer.download(buffer))
  const ownBuffer = DeviceBuffer.withTemporary("u32", 4, request)

  test("in copies of one buffer", () =>
    Effect.gen(function* () {
      expect(yield* stepsEach(4000, request(yield* DeviceBuffer.make("u32", 4)))).toBeLessThan(12)
    }))

  test("in copies on one stream", () =>
    Effect.map(stepsEach(4000, ownBuffer), (steps) => expect(steps).toBeLessThan(16)))

  test("in copies on a stream each", () =>
    Effect.map(stepsEach(4000, CudaStream.isolated(ownBuffer)), (steps) => expect(steps).toBeLessThan(30)))

  test("in launches", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      expect(yield* stepsEach(4000, Effect.replicateEffect(Kernel.launch(noop, one), 4))).toBeLessThan(16)
    }))
})

describe("releasing many buffers", () => {
  const COUNT = 4000

  test("takes a few calls for each, and lets the event loop turn, though the stream is stuck", () =>
    Effect.gen(function* () {
      const scope = yield* manualScope
      yield* scope.run(Effect.replicateEffect(DeviceBuffer.make("u32", 4), COUNT))
      yield* MockDriver.hold()
      yield* MockDriver.clearCalls
      expect(yield* turnsDuring(scope.close)).toBeGreaterThan(0)
      const names = (yield* MockDriver.calls).map(({ name }) => name)
      expect(names.filter((name) => name === "cuMemFreeAsync")).toHaveLength(COUNT)
      expect(names.length).toBeLessThan(4.5 * COUNT)
    }))

  test("with their context ends the use of all of them at once", () =>
    Effect.gen(function* () {
      const context = yield* CudaContext.make((yield* CudaContext.CudaContext).device)
      const buffers = yield* CudaContext.use(Effect.replicateEffect(DeviceBuffer.make("u32", 4), COUNT), context)
      const closing = yield* forkAll([CudaContext.destroy(context)])
      while (yield* CudaContext.isValid(context)) yield* nextTurn
      yield* fails(DeviceBuffer.fill(buffers[0]!, 1), "ResourceReleased", { resource: "device buffer" })
      yield* Fiber.join(closing)
    }))
})

describe("resources that share a finalizer", () => {
  test("are released in their place among the scope's other finalizers", () =>
    Effect.gen(function* () {
      const buffers: Array<DeviceBuffer.DeviceBuffer> = []
      const seen: Array<string> = []
      const make = Effect.map(DeviceBuffer.make("u8", 1), (buffer) => buffers.push(buffer))
      const look = Effect.suspend(() =>
        Effect.forEach(buffers, (buffer) => Effect.isSuccess(DeviceBuffer.unsafeAddress(buffer)))
      )
      const note = Effect.addFinalizer(() => Effect.map(look, (live) => seen.push(live.map(Number).join(""))))
      yield* Effect.scoped(
        Effect.gen(function* () {
          const child = yield* manualScope
          yield* Effect.all([note, make, make, note, make])
          // The scope loses one finalizer and gains another, so their number stays the same.
          yield* Effect.all([child.close, note, make, make])
        })
      )
      expect(seen).toEqual(["11100", "11000", "00000"])
    }))

  test("are released at once by a scope that has closed", () =>
    Effect.gen(function* () {
      const scope = yield* manualScope
      yield* Effect.andThen(scope.run(DeviceBuffer.make("u8", 1)), scope.close)
      yield* fails(DeviceBuffer.unsafeAddress(yield* scope.run(DeviceBuffer.make("u8", 1))), "ResourceReleased")
    }))

  test("add one finalizer for all, under the installed Effect", () =>
    Effect.gen(function* () {
      const scope = yield* Effect.scope
      yield* DeviceBuffer.make("u8", 1)
      const finalizer = latestFinalizer(scope)
      yield* Effect.all([CudaStream.make(), DeviceBuffer.make("u8", 1)])
      expect([typeof finalizer, latestFinalizer(scope)]).toEqual(["function", finalizer])
    }))
})

/** The calls that reuse saves, its bounds, and what happens under pressure. */
import { describe, expect, vi } from "@effect/vitest"
import { Effect, Fiber, Scope } from "effect"
import { CudaContext, CudaGraph, CudaStream, DeviceBuffer, Kernel, PinnedBuffer } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { contextOf } from "../../src/engine/context/Context.js"
import { totals } from "../../src/engine/totals.js"
import { fails, loadKernels, manualScope, one, onMock, read } from "../support/conformance.js"
import { fork, forkAll, yieldNow } from "../support/effect.js"
import { endsWheneverInterrupted } from "../support/interruption.js"
import { reuseAsOnGpu } from "../support/reuse.js"
import { stall, untilBlocked } from "../support/stall.js"

const { test } = onMock()

const MIB = 2 ** 20

/** The names of the calls that the effect makes, if they match. */
const callsIn = <E, R>(effect: Effect.Effect<unknown, E, R>, pattern: RegExp) =>
  Effect.gen(function* () {
    yield* Effect.andThen(MockDriver.clearCalls, effect)
    return (yield* MockDriver.calls).map(({ name }) => name).filter((name) => pattern.test(name))
  })

const borrow = (bytes: number) => PinnedBuffer.withTemporary("u8", bytes, () => Effect.void)

const request = Effect.scoped(Effect.flatMap(DeviceBuffer.from(Int32Array.of(1)), read))

describe("a request", () => {
  test("makes nothing that the one before it made", () =>
    Effect.gen(function* () {
      yield* reuseAsOnGpu
      const whole = CudaStream.isolated(Effect.andThen(request, borrow(MIB)))
      yield* Effect.replicateEffect(whole, 2)
      expect(yield* callsIn(whole, /Create|Destroy|Alloc|Free|egister/)).toEqual([])
    }))

  test("leaks nothing wherever it is interrupted", () =>
    Effect.gen(function* () {
      yield* request
      const before = totals.liveResources.value
      const lent = Effect.flatMap(DeviceBuffer.make("i32", 1), (buffer) =>
        DeviceBuffer.downloadWith(buffer, () => Effect.void)
      )
      yield* endsWheneverInterrupted(CudaStream.isolated(Effect.scoped(Effect.andThen(lent, request))), 6)
      yield* endsWheneverInterrupted(request, 4)
      yield* MockDriver.leaks
      expect(totals.liveResources.value).toBe(before)
    }))

  test("releases its buffers in order among the user's own finalizers", () =>
    Effect.gen(function* () {
      yield* request
      const buffers: Array<DeviceBuffer.DeviceBuffer> = []
      const liveAtEachFinalizer: Array<number> = []
      const countLive = Effect.sync(() =>
        liveAtEachFinalizer.push(buffers.filter((each) => !JSON.stringify(each).includes("true")).length)
      )
      const step = Effect.gen(function* () {
        buffers.push(yield* DeviceBuffer.make("i32", 1), yield* DeviceBuffer.from(Int32Array.of(1)))
        yield* Scope.addFinalizer(yield* Effect.scope, countLive)
      })
      yield* Effect.scoped(Effect.replicateEffect(step, 3))
      expect(liveAtEachFinalizer).toEqual([6, 4, 2])
    }))

  test("that acquires in a closed scope gets a released buffer", () =>
    Effect.gen(function* () {
      const scope = yield* manualScope
      yield* Effect.andThen(scope.run(DeviceBuffer.make("i32", 1)), scope.close)
      yield* fails(read(yield* scope.run(DeviceBuffer.make("i32", 1))), "ResourceReleased")
    }))

  test("that is interrupted while it waits to start leaves the queue", () =>
    Effect.gen(function* () {
      const { pacer } = contextOf(yield* CudaContext.CudaContext).core
      const waiting = () => Reflect.get(pacer, "starting").size
      const busyThread = vi.spyOn(pacer, "mayStartNow").mockReturnValue(false)
      const fibers = yield* Effect.replicateEffect(fork(request), 500)
      while (waiting() < 100) yield* yieldNow
      yield* Effect.forEach(fibers, Fiber.interrupt)
      busyThread.mockRestore()
      expect(waiting()).toBe(0)
    }))

  test("on a stream whose handle was given out frees on that stream, however many streams there are", () =>
    Effect.gen(function* () {
      yield* reuseAsOnGpu
      const [stream] = yield* Effect.replicateEffect(CudaStream.make(), 8)
      yield* CudaStream.use(request, stream!)
      const frees = (yield* MockDriver.calls).filter(({ name }) => name === "cuMemFreeAsync")
      expect(frees.map(({ args }) => args[1])).toEqual([Number(stream!.handle)])
    }))

  test("in a crowd starts only as others end, so that few streams are made", () =>
    Effect.gen(function* () {
      const brief = CudaStream.isolated(Effect.scoped(DeviceBuffer.make("i32", 1)))
      yield* brief
      const crowd = Effect.flatMap(forkAll(Array.from({ length: 2000 }, () => brief)), Fiber.join)
      expect((yield* callsIn(crowd, /StreamCreate/)).length).toBeLessThan(300)
    }))
})

describe("the memory kept for loans", () => {
  test("serves similar sizes, and stays within 256 MiB", () =>
    Effect.gen(function* () {
      const before = totals.pinnedBytes.value
      yield* borrow(MIB)
      expect(yield* callsIn(borrow(MIB - 5000), /Register/)).toEqual([])
      for (const size of [100, 120, 140, 300]) {
        yield* Effect.andThen(borrow(size * MIB), MockDriver.leaks)
        expect(totals.pinnedBytes.value - before).toBeLessThanOrEqual(256 * MIB)
      }
      expect(yield* callsIn(borrow(140 * MIB), /Register/)).toEqual([])
    }))

  test("holds back a loop of uploads behind a slow kernel", () =>
    Effect.gen(function* () {
      const buffer = yield* DeviceBuffer.make("u8", 4)
      const resume = yield* stall(yield* loadKernels, yield* CudaStream.current)
      let filled = 0
      const uploads = yield* fork(
        Effect.replicateEffect(
          DeviceBuffer.uploadWith(buffer, () => Effect.sync(() => filled++)),
          300
        )
      )
      expect(yield* untilBlocked(() => filled)).toBe(256)
      yield* Effect.andThen(resume, Fiber.join(uploads))
    }))

  test("is lent again after a queued copy that nothing waited for", () =>
    Effect.gen(function* () {
      const to = yield* DeviceBuffer.make("u8", 4)
      const send = PinnedBuffer.withTemporary("u8", 4, (from) => DeviceBuffer.copy({ from, to }))
      const sends = Effect.replicateEffect(Effect.andThen(send, MockDriver.leaks), 20)
      expect(yield* callsIn(sends, /Register/)).toHaveLength(1)
    }))

  test("is unlocked when the host can lock no more", () =>
    Effect.gen(function* () {
      const full = MockDriver.fail({ call: "cuMemHostRegister", code: "OUT_OF_MEMORY" })
      yield* Effect.andThen(full, fails(borrow(MIB), "OutOfMemory"))
      yield* Effect.andThen(borrow(MIB), full)
      expect(yield* callsIn(PinnedBuffer.make("u8", 1), /egister/)).toEqual([
        "cuMemHostRegister_v2",
        "cuMemHostUnregister",
        "cuMemHostRegister_v2"
      ])
    }))
})

describe("memory that waits for an idle device", () => {
  const keepDeviceBusy = Effect.gen(function* () {
    yield* Effect.asVoid(stall(yield* loadKernels, yield* CudaStream.make()))
  })

  test("is unlocked anyway once there is more than 512 MiB", () =>
    Effect.gen(function* () {
      yield* keepDeviceBusy
      const pinAndRelease = Effect.andThen(Effect.scoped(PinnedBuffer.make("u8", 200 * MIB)), MockDriver.leaks)
      expect(yield* callsIn(Effect.replicateEffect(pinAndRelease, 2), /Unregister/)).toHaveLength(0)
      expect(yield* callsIn(pinAndRelease, /Unregister/)).toHaveLength(3)
    }))

  test("does not hold up a scope, or another context's closing", () =>
    Effect.gen(function* () {
      yield* keepDeviceBusy
      const { device } = yield* CudaContext.CudaContext
      const pin = Effect.andThen(Effect.scoped(PinnedBuffer.make("u8", 1)), borrow(1))
      const elsewhere = Effect.scoped(
        Effect.flatMap(CudaContext.make(device), (context) => CudaContext.use(pin, context))
      )
      expect(yield* callsIn(elsewhere, /Unregister/)).toHaveLength(2)
    }))
})

describe("an update", () => {
  const setup = Effect.gen(function* () {
    const [{ slowFill }, data] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 3)]
    const cells = yield* Effect.forEach([0, 1, 2], (start) => DeviceBuffer.slice(data, start))
    const work = (...values: Array<number>) =>
      Effect.forEach(values, (value, index) => Kernel.launch(slowFill, one, cells[index]!, 1, value, 0))
    const graph = yield* CudaGraph.capture(work(1, 2, 3))
    return { graph, work, replay: Effect.andThen(CudaGraph.launch(graph), read(data)) }
  })

  test("makes one call for each node that differs", () =>
    Effect.gen(function* () {
      const { graph, replay, work } = yield* setup
      expect(yield* callsIn(CudaGraph.update(graph, work(1, 2, 3)), /Graph/)).toEqual([])
      expect(yield* callsIn(CudaGraph.update(graph, work(1, 9, 3)), /Graph/)).toEqual([
        "cuGraphExecKernelNodeSetParams_v2"
      ])
      expect(yield* replay).toEqual([1, 9, 3])
    }))

  test("whose patch can be neither finished nor undone refuses replays until the next update", () =>
    Effect.gen(function* () {
      const { graph, replay, work } = yield* setup
      yield* MockDriver.fail({ call: "cuGraphExecKernelNodeSetParams", code: "UNKNOWN", nth: 2, times: 2 })
      yield* MockDriver.fail({ call: "cuGraphCreate", code: "UNKNOWN" })
      yield* fails(CudaGraph.update(graph, work(4, 5, 6)), "DriverRuntimeFailure")
      yield* fails(replay, "DriverRuntimeFailure", { message: expect.stringContaining("`CudaGraph.update` again") })
      yield* CudaGraph.update(graph, work(1, 2, 7))
      expect(yield* replay).toEqual([1, 2, 7])
    }))
})

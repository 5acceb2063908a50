/** Operations that give no result, or one that a do-nothing version could give too, each seen by what it changes. */
import { expect } from "@effect/vitest"
import { Duration, Effect, Metric, Option } from "effect"
import {
  Cuda,
  CudaContext,
  CudaEvent,
  CudaMetrics,
  CudaStream,
  Device,
  DeviceBuffer,
  Kernel,
  PinnedBuffer
} from "effect-cuda"
import { conformance, loadKernels, one, onGpu, rawCalls, read } from "../support/conformance.js"
import { stall } from "../support/stall.js"

const MIB = 2 ** 20
const GIB = 2 ** 30

conformance("the context stack", ({ bare }) => {
  bare("keeps the caller's context under a pushed one", () =>
    Effect.gen(function* () {
      const api = yield* rawCalls
      const [caller, pushed] = yield* Effect.replicateEffect(Effect.flatMap(Device.get(0), CudaContext.make), 2)
      yield* CudaContext.guard(caller!)
      yield* Effect.gen(function* () {
        yield* CudaContext.push(pushed!)
        const [top, below]: [[number], [number]] = [[0], [0]]
        const statuses = [api.cuCtxPopCurrent_v2(top), api.cuCtxGetCurrent(below), api.cuCtxPushCurrent_v2(top[0])]
        expect(statuses).toEqual([0, 0, 0])
        expect([BigInt(top[0]), BigInt(below[0])]).toEqual([pushed!.handle, caller!.handle])
      }).pipe(Effect.scoped)
      expect(yield* CudaContext.current).toEqual(Option.some(caller!.handle))
    })
  )
})

conformance("memory", ({ bare, test }) => {
  test("is cleared by zeros, though a released buffer left it dirty", () =>
    Effect.gen(function* () {
      const dirty = yield* DeviceBuffer.withTemporary("u8", MIB, (buffer) =>
        Effect.andThen(DeviceBuffer.fill(buffer, 255), DeviceBuffer.unsafeAddress(buffer))
      )
      yield* CudaStream.synchronize()
      const buffer = yield* DeviceBuffer.zeros("u8", MIB)
      const distance = Math.abs(Number((yield* DeviceBuffer.unsafeAddress(buffer)) - dirty))
      expect(distance, "the pool did not reuse the memory").toBeLessThan(MIB)
      expect(new Set(yield* read(buffer))).toEqual(new Set([0]))
    }))

  test("is freed on release, so that more than the device has can be allocated in turn", () =>
    Effect.gen(function* () {
      const context = yield* CudaContext.CudaContext
      const addresses = yield* Effect.replicateEffect(
        Effect.scoped(Effect.flatMap(DeviceBuffer.make("u8", GIB), DeviceBuffer.unsafeAddress)),
        Math.ceil(context.device.totalMemory / GIB) + 1
      )
      expect(new Set(addresses).size).toBeLessThan(addresses.length)
    }))

  bare("is counted by the gauges until its context closes", () =>
    Effect.gen(function* () {
      const gauges = Effect.forEach(
        [CudaMetrics.deviceBytes, CudaMetrics.pinnedBytes, CudaMetrics.liveResources],
        (gauge) => Effect.map(Metric.value(gauge), ({ value }) => value)
      )
      yield* Effect.gen(function* () {
        yield* Effect.all([DeviceBuffer.make("f32", 250), PinnedBuffer.make("u8", 65536)])
        // The context and its own stream count too.
        expect(yield* gauges).toEqual([1000, 65536, 4])
      }).pipe(Effect.scoped, Effect.provide(Cuda.layer()))
      expect(yield* gauges).toEqual([0, 0, 0])
    })
  )
})

conformance("waiting and ordering", ({ test }) => {
  test("keep a pinned buffer's synchronize from ending before the copy into it", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const [from, to] = [yield* DeviceBuffer.from(Int32Array.of(7)), yield* PinnedBuffer.make("i32", 1)]
      const resume = yield* stall(kernels, yield* CudaStream.current)
      yield* DeviceBuffer.copy({ from, to })
      expect(yield* Effect.timeoutOption(PinnedBuffer.synchronize(to), 10)).toEqual(Option.none())
      expect(to.array[0]).toBe(0)
      yield* Effect.andThen(resume, PinnedBuffer.synchronize(to))
      expect(to.array[0]).toBe(7)
    }))

  test("keep an isolated effect from ending before its work", () =>
    Effect.gen(function* () {
      const { slowFill } = yield* loadKernels
      const [from, to] = [yield* DeviceBuffer.zeros("i32", 1), yield* PinnedBuffer.make("i32", 1)]
      yield* CudaStream.isolated(
        Effect.andThen(Kernel.launch(slowFill, one, from, 1, 7, 30), DeviceBuffer.copy({ from, to }))
      )
      expect(to.array[0]).toBe(7)
    }))

  test("put another library's work behind the writes of what it reads, and before the reads of what it writes", () =>
    Effect.gen(function* () {
      const api = yield* rawCalls
      const kernels = yield* loadKernels
      const [writer, foreign] = [yield* CudaStream.make(), yield* CudaStream.make()]
      const [from, to] = [yield* DeviceBuffer.zeros("i32", 1), yield* DeviceBuffer.zeros("i32", 1)]
      const [source, target] = [yield* DeviceBuffer.unsafeAddress(from), yield* DeviceBuffer.unsafeAddress(to)]
      // The first copy of a kind may load code, which would wait for the stalled stream.
      expect(yield* Effect.andThen(DeviceBuffer.copy({ from, to }), read(to))).toEqual([0])
      const resume = yield* stall(kernels, writer)
      yield* CudaStream.use(DeviceBuffer.fill(from, 7), writer)
      yield* CudaStream.unsafeSubmit({ reads: [from], writes: [to] }, (stream) => {
        expect(api.cuMemcpyDtoDAsync_v2(Number(target), Number(source), 4, Number(stream))).toBe(0)
      }).pipe(CudaStream.use(foreign))
      expect(yield* Effect.timeoutOption(read(to), 10)).toEqual(Option.none())
      yield* resume
      expect(yield* read(to)).toEqual([7])
    }))
})

onGpu("events", ({ test }) => {
  // The mock's events read a simulated clock, which a kernel's pause does not move.
  test("measure at least the time that a kernel pauses for, and nothing backwards", () =>
    Effect.gen(function* () {
      const { slowFill } = yield* loadKernels
      const data = yield* DeviceBuffer.zeros("i32", 1)
      const [start, end] = [yield* CudaEvent.make(), yield* CudaEvent.make()]
      yield* CudaEvent.record(start)
      const [timed] = yield* CudaEvent.timed(Kernel.launch(slowFill, one, data, 1, 1, 30))
      yield* CudaEvent.record(end)
      // The kernel reads its own clock, which may tick coarsely.
      expect(Duration.toMillis(timed)).toBeGreaterThan(25)
      expect(Duration.toMillis(yield* CudaEvent.elapsed(start, end))).toBeGreaterThanOrEqual(Duration.toMillis(timed))
      expect(yield* CudaEvent.elapsed(end, start)).toEqual(Duration.zero)
    }))
})

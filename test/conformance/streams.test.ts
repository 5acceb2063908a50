import { expect } from "@effect/vitest"
import { Duration, Effect, Fiber, Layer, Option, Stream } from "effect"
import { Cuda, CudaContext, CudaEvent, CudaStream, Device, DeviceBuffer, Driver, Kernel, Pipeline } from "effect-cuda"
import { conformance, fails, loadKernels, one, read, refuses, untyped } from "../support/conformance.js"
import { fork, forkAll, inScope, itScoped, nextTurn, repeatForever } from "../support/effect.js"
import { stall, untilBlocked } from "../support/stall.js"

const range = (length: number) => Array.from({ length }, (_, index) => index)

conformance("streams", ({ driver, test }) => {
  test("have priorities, and route a fiber's work by nesting", () =>
    Effect.gen(function* () {
      const { greatest } = yield* CudaContext.streamPriorityRange(yield* CudaContext.CudaContext)
      const [own, outer, inner] = [
        yield* CudaStream.current,
        yield* CudaStream.make({ priority: greatest }),
        yield* CudaStream.make()
      ]
      expect(outer.priority).toBe(greatest)
      yield* refuses(CudaStream.make({ priority: greatest - 1 }), "priority")
      const seen = yield* Effect.all([
        CudaStream.use(CudaStream.current, inner),
        Effect.flatMap(fork(CudaStream.current), Fiber.join)
      ]).pipe(CudaStream.use(outer))
      expect([...seen, yield* CudaStream.current].map(({ handle }) => handle)).toEqual([
        inner.handle,
        outer.handle,
        own.handle
      ])
      const temporary = yield* CudaStream.isolated(CudaStream.current)
      yield* fails(CudaStream.use(Effect.void, temporary), "ResourceReleased")
      yield* refuses(CudaStream.synchronize(untyped({})), "stream")
    }))

  test("take back the finalizers of an isolated effect", () =>
    Effect.gen(function* () {
      const data = yield* DeviceBuffer.zeros("i32", 1)
      yield* Effect.scoped(CudaStream.isolated(Effect.addFinalizer(() => Effect.orDie(DeviceBuffer.fill(data, 3)))))
      expect(yield* read(data)).toEqual([3])
    }))

  test("order a write on one with reads, writes and downloads on others", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const [a, b, c] = [yield* CudaStream.make(), yield* CudaStream.make(), yield* CudaStream.make()]
      const [data, copy] = [yield* DeviceBuffer.zeros("i32", 2), yield* DeviceBuffer.zeros("i32", 2)]
      const resume = yield* stall(kernels, a)
      yield* CudaStream.use(Kernel.launch(kernels.slowFill, one, data, 2, 5, 0), a)
      yield* CudaStream.use(Kernel.launch(kernels.slowCopy, one, data, copy, 2, 30), b)
      yield* CudaStream.use(Kernel.launch(kernels.increment, Kernel.cover(2), data, 2), c)
      expect(yield* CudaStream.query(c)).toBe(false)
      yield* resume
      expect([yield* read(data), yield* read(copy)]).toEqual([
        [6, 6],
        [5, 5]
      ])
    }))

  test("let readers of a buffer pass each other", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const [slow, quick] = [yield* CudaStream.current, yield* CudaStream.make()]
      const [shared, first, second] = yield* Effect.all([
        DeviceBuffer.from(Int32Array.of(4)),
        DeviceBuffer.zeros("i32", 1),
        DeviceBuffer.zeros("i32", 1)
      ])
      yield* Effect.all([read(shared), CudaStream.use(read(second), quick)])
      const resume = yield* stall(kernels, slow)
      yield* Kernel.launch(kernels.slowCopy, one, shared, first, 1, 0)
      expect(
        yield* CudaStream.use(
          Effect.andThen(Kernel.launch(kernels.slowCopy, one, shared, second, 1, 0), read(second)),
          quick
        )
      ).toEqual([4])
      expect(yield* CudaStream.query(slow)).toBe(false)
      yield* resume
      expect(yield* read(first)).toEqual([4])
    }))

  test("free nothing early when a wait times out", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const [slow, other] = [yield* CudaStream.make(), yield* CudaStream.make()]
      yield* Effect.scoped(Effect.flatMap(DeviceBuffer.zeros("i32", 64), read))
      const resume = yield* stall(kernels, slow)
      const doomed = Effect.gen(function* () {
        const buffer = yield* DeviceBuffer.make("i32", 64)
        yield* CudaStream.use(Kernel.launch(kernels.slowFill, one, buffer, 64, 666, 0), slow)
        yield* CudaStream.use(read(buffer), slow)
      })
      expect(yield* Effect.timeoutOption(Effect.scoped(doomed), 40)).toEqual(Option.none())
      expect(yield* CudaStream.query(slow)).toBe(false)
      const successors = yield* CudaStream.use(Effect.replicateEffect(DeviceBuffer.zeros("i32", 64), 4), other)
      yield* resume
      yield* CudaStream.synchronize(slow)
      for (const buffer of successors) expect(new Set(yield* read(buffer))).toEqual(new Set([0]))
    }))

  test("keep a module, a stream and a buffer with two readers until their work is done", () =>
    Effect.gen(function* () {
      const outer = yield* loadKernels
      const [first, second] = [yield* DeviceBuffer.zeros("i32", 1), yield* DeviceBuffer.zeros("i32", 1)]
      const scope = yield* Effect.scope
      const resume = yield* Effect.scoped(
        Effect.gen(function* () {
          const { slowCopy } = yield* loadKernels
          const [a, b, source] = yield* Effect.all([
            CudaStream.make(),
            CudaStream.make(),
            DeviceBuffer.from(Int32Array.of(3))
          ])
          const resume = yield* inScope(stall(outer, a), scope)
          yield* CudaStream.use(Kernel.launch(slowCopy, one, source, first, 1, 0), a)
          yield* CudaStream.use(Kernel.launch(slowCopy, one, source, second, 1, 0), b)
          return resume
        })
      )
      yield* DeviceBuffer.zeros("i32", 1)
      yield* resume
      expect([yield* read(first), yield* read(second)]).toEqual([[3], [3]])
    }))

  test("serve 1,000 fibers that wait at once", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const data = yield* DeviceBuffer.zeros("i32", 1)
      const resume = yield* stall(kernels, yield* CudaStream.current)
      yield* DeviceBuffer.fill(data, 9)
      const waiters = yield* forkAll(
        range(1000).map((index) => (index % 2 === 0 ? read(data) : Effect.as(CudaStream.synchronize(), [9])))
      )
      yield* Effect.sleep(20)
      yield* resume
      expect(yield* Fiber.join(waiters)).toEqual(range(1000).map(() => [9]))
    }))

  test("queue 100,000 launches behind a slow kernel, while timers still fire", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const data = yield* DeviceBuffer.zeros("i32", 1)
      const stream = yield* CudaStream.current
      const resume = yield* stall(kernels, stream)
      let queued = 0
      const launching = yield* fork(
        Effect.gen(function* () {
          for (; queued < 100_000; queued++) yield* Kernel.launch(kernels.increment, one, data, 1)
        })
      )
      const blockedAt = yield* untilBlocked(() => queued)
      expect(blockedAt).toBeGreaterThan(512)
      expect(blockedAt).toBeLessThan(1022)
      expect(yield* CudaStream.query(stream)).toBe(false)
      yield* resume
      yield* Fiber.join(launching)
      expect(yield* read(data)).toEqual([100_000])
    }))

  test("queue less each when many are stuck at once, since they share the hardware's queues", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const streams = yield* Effect.replicateEffect(CudaStream.make(), 24)
      const resumes = yield* Effect.forEach(streams, (stream) => stall(kernels, stream))
      let queued = 0
      const launches = Effect.replicateEffect(
        Effect.map(Kernel.launch(kernels.noop, one), () => queued++),
        500
      )
      const fibers = yield* forkAll(streams.map((stream) => CudaStream.use(launches, stream)))
      const blockedAt = yield* untilBlocked(() => queued)
      expect(blockedAt).toBeGreaterThanOrEqual(24)
      expect(blockedAt).toBeLessThan(8 * 1022)
      expect(yield* Effect.forEach(streams, CudaStream.query)).not.toContain(true)
      yield* Effect.all(resumes)
      yield* Fiber.join(fibers)
      expect(queued).toBe(24 * 500)
    }))

  test("can be borrowed, the default stream too, and take another library's work", () =>
    Effect.gen(function* () {
      const { api } = yield* Effect.flatMap(Driver.Driver, ({ backend }) => Effect.promise(() => backend.load()))
      const { increment } = yield* loadKernels
      const owned = yield* CudaStream.make({ priority: -1 })
      const data = yield* DeviceBuffer.zeros("i32", 1)
      const address = Number(yield* DeviceBuffer.unsafeAddress(data))
      for (const [handle, priority] of [
        [owned.handle, -1],
        [0n, 0]
      ] as const) {
        yield* Effect.scoped(
          Effect.gen(function* () {
            const borrowed = yield* CudaStream.unsafeBorrow(handle)
            expect(borrowed.priority).toBe(priority)
            const foreign = CudaStream.unsafeSubmit({ writes: [data] }, (stream) => {
              expect([stream, api.cuMemsetD32Async(address, 20 + priority, 1, Number(stream))]).toEqual([handle, 0])
            })
            yield* CudaStream.use(Effect.andThen(foreign, Kernel.launch(increment, one, data, 1)), borrowed)
          })
        )
        expect(yield* read(data)).toEqual([21 + priority])
      }
      expect(yield* CudaStream.query(owned)).toBe(true)
      const other = yield* Effect.flatMap(Device.get(0), CudaContext.make)
      yield* refuses(CudaContext.use(CudaStream.unsafeBorrow(owned.handle), other), "handle")
    }))

  test("wait for work that other native code queued through their handle", () =>
    Effect.gen(function* () {
      const { api } = yield* Effect.flatMap(Driver.Driver, ({ backend }) => Effect.promise(() => backend.load()))
      const kernels = yield* loadKernels
      const [gate, opened] = [yield* CudaStream.make(), yield* CudaEvent.make()]
      for (const stream of [yield* CudaStream.make(), yield* CudaStream.current]) {
        yield* CudaStream.synchronize(stream)
        const resume = yield* stall(kernels, gate)
        yield* CudaStream.use(CudaEvent.record(opened), gate)
        expect(api.cuStreamWaitEvent(Number(stream.handle), Number(opened.handle), 0)).toBe(0)
        expect(yield* Effect.timeoutOption(CudaStream.synchronize(stream), 10)).toEqual(Option.none())
        yield* resume
        yield* CudaStream.synchronize(stream)
      }
    }))

  test("cover other native code's work for a fiber that joins a wait, and not the work queued after it", () =>
    Effect.gen(function* () {
      const { api } = yield* Effect.flatMap(Driver.Driver, ({ backend }) => Effect.promise(() => backend.load()))
      const kernels = yield* loadKernels
      const [stream, opened] = [yield* CudaStream.make(), yield* CudaEvent.make()]
      const behindGate = (wait: Effect.Effect<unknown, unknown>) =>
        Effect.gen(function* () {
          const gate = yield* CudaStream.make()
          const resume = yield* stall(kernels, gate)
          yield* CudaStream.use(CudaEvent.record(opened), gate)
          yield* wait
          return resume
        })
      const startWaiting = Effect.tap(fork(CudaStream.synchronize(stream)), () => Effect.replicateEffect(nextTurn, 5))
      const waitInNativeCode = Effect.sync(() => api.cuStreamWaitEvent(Number(stream.handle), Number(opened.handle), 0))

      const endEarlier = yield* stall(kernels, stream)
      const first = yield* startWaiting
      const endForeign = yield* behindGate(waitInNativeCode)
      const second = yield* startWaiting
      const endLater = yield* behindGate(CudaStream.waitEvent(stream, opened))

      yield* Effect.andThen(endEarlier, Fiber.join(first))
      expect(yield* Effect.timeoutOption(Fiber.join(second), 10)).toEqual(Option.none())
      yield* Effect.andThen(endForeign, Fiber.join(second))
      expect(yield* CudaStream.query(stream)).toBe(false)
      yield* endLater
    }))

  test("take more work however many fibers wait for them", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const stream = yield* CudaStream.make()
      const resume = yield* stall(kernels, stream)
      let started = 0
      const wait = Effect.suspend(() => {
        started++
        return CudaStream.synchronize(stream)
      })
      // This is more than the driver's queue holds, so they cannot have an event each.
      const waiters = yield* forkAll(range(1500).map(() => wait))
      yield* untilBlocked(() => started)
      yield* CudaStream.use(Kernel.launch(kernels.noop, one), stream)
      expect(yield* CudaStream.query(stream)).toBe(false)
      yield* Effect.andThen(resume, Fiber.join(waiters))
    }))

  itScoped("are waited for under TestClock", () =>
    Effect.gen(function* () {
      const { slowFill } = yield* loadKernels
      const data = yield* DeviceBuffer.zeros("i32", 1)
      yield* Kernel.launch(slowFill, one, data, 1, 2, 20)
      yield* CudaContext.synchronize(data.context)
      expect([yield* CudaStream.query(yield* CudaStream.current), yield* read(data)]).toEqual([true, [2]])
    }).pipe(Effect.provide(Layer.provide(Cuda.layer(), driver.layer)))
  )
})

conformance("events", ({ test }) => {
  test("happen when their stream reaches them, and hold other streams until then", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const [slow, follower, event] = yield* Effect.all([
        CudaStream.make(),
        CudaStream.make(),
        CudaEvent.make({ timing: false })
      ])
      expect(yield* CudaEvent.query(event)).toBe(true)
      const resume = yield* stall(kernels, slow)
      yield* CudaStream.use(CudaEvent.record(event), slow)
      yield* CudaStream.waitEvent(follower, event)
      yield* CudaStream.use(Kernel.launch(kernels.noop, one), follower)
      expect(yield* Effect.timeoutOption(CudaEvent.synchronize(event), 10)).toEqual(Option.none())
      expect([yield* CudaEvent.query(event), yield* CudaStream.query(follower)]).toEqual([false, false])
      yield* resume
      yield* CudaStream.synchronize(follower)
      expect(yield* CudaEvent.query(event)).toBe(true)
    }))

  test("are recorded and waited for on a whole context", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const context = yield* CudaContext.CudaContext
      const other = yield* Effect.flatMap(Device.get(0), CudaContext.make)
      const [otherStream, marker] = yield* CudaContext.use(
        Effect.all([CudaStream.current, DeviceBuffer.zeros("i32", 1)]),
        other
      )
      const [slow, event] = [yield* CudaStream.make(), yield* CudaEvent.make()]
      const resume = yield* stall(kernels, slow)
      yield* CudaContext.recordEvent(context, event)
      yield* refuses(CudaContext.recordEvent(other, event), "event")
      yield* CudaContext.waitEvent(other, event)
      yield* DeviceBuffer.fill(marker, 1)
      expect(yield* Effect.timeoutOption(CudaContext.synchronize(context), 10)).toEqual(Option.none())
      expect([yield* CudaEvent.query(event), yield* CudaStream.query(otherStream)]).toEqual([false, false])
      yield* resume
      yield* CudaEvent.synchronize(event)
      expect([yield* CudaStream.query(slow), yield* read(marker)]).toEqual([true, [1]])
    }))

  test("measure the GPU's time", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      const [duration, buffer] = yield* CudaEvent.timed(
        Effect.andThen(Kernel.launch(noop, one), DeviceBuffer.zeros("i32", 1))
      )
      expect([Duration.toMillis(duration) > 0, yield* read(buffer)]).toEqual([true, [0]])
      const [fresh, untimed] = [yield* CudaEvent.make(), yield* CudaEvent.make({ timing: false })]
      yield* refuses(CudaEvent.elapsed(fresh, fresh), "start")
      yield* Effect.all([CudaEvent.record(fresh), CudaEvent.record(untimed)])
      yield* refuses(CudaEvent.elapsed(fresh, untimed), "end")
      expect(yield* CudaEvent.elapsed(fresh, fresh)).toEqual(Duration.zero)
    }))
})

conformance("pipelines", ({ test }) => {
  test("keep results in order, with items of any length up to the limit", () =>
    Effect.gen(function* () {
      const { slowCopy } = yield* loadKernels
      const items = range(12).map((index) => new Int32Array(index % 5).fill(index))
      const stage = Pipeline.map({
        input: "i32",
        output: "i32",
        maxLength: 4,
        outputLength: (length) => Math.min(length, 3),
        compute: (input, output) => Kernel.launch(slowCopy, one, input, output, output.length, 10 - 2 * input.length)
      })
      expect([...(yield* Stream.runCollect(stage(Stream.fromIterable(items))))]).toEqual(
        items.map((item) => item.slice(0, 3))
      )
      yield* refuses(Stream.runDrain(stage(Stream.make(new Int32Array(5)))), "item")
    }))

  test("refuse bad options by name", () =>
    Effect.gen(function* () {
      const good = { input: "u8", output: "u8", maxLength: 1, compute: () => Effect.void }
      for (const [name, value] of Object.entries({
        input: "byte",
        maxLength: -1,
        outputLength: 3,
        depth: 0,
        compute: null
      })) {
        yield* refuses(
          Stream.runDrain(Pipeline.map<"u8", "u8", never, never>(untyped({ ...good, [name]: value }))(Stream.empty)),
          name
        )
      }
      yield* refuses(
        Stream.runDrain(Pipeline.ring<1, 1, 1, never, never, never, never>(untyped(null))(Stream.empty)),
        "options"
      )
      yield* refuses(Pipeline.distribute<1, 1, 1, never, never, never, never>(untyped(null), untyped({})), "items")
      yield* refuses(DeviceBuffer.withTemporary<"u8", 1, never, never>("u8", 1, untyped(undefined)), "use")
    }))

  test("take only a bounded lead on a slow consumer, and stop an endless source", () =>
    Effect.gen(function* () {
      let produced = 0
      const leads = yield* repeatForever(Effect.sync(() => Int32Array.of(produced++))).pipe(
        Pipeline.map({
          input: "i32",
          output: "i32",
          maxLength: 1,
          depth: 2,
          compute: (from, to) => DeviceBuffer.copy({ from, to })
        }),
        Stream.mapEffect((result) => Effect.map(Effect.sleep(3), () => produced - result[0]!)),
        Stream.take(30),
        Stream.runCollect
      )
      expect(Math.max(...leads)).toBeLessThanOrEqual(8)
    }))
})

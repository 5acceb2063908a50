/** Work that dies with another device, or with another context, must never pass for done. */
import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import {
  CudaContext,
  CudaEvent,
  CudaGraph,
  CudaStream,
  Device,
  DeviceBuffer,
  Kernel,
  PinnedBuffer,
  PrimaryContext
} from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { fails, loadKernels, manualScope, one, onMock, read } from "../support/conformance.js"
import { nextTurn, withoutLogs } from "../support/effect.js"

const tools = onMock({ devices: [{}, {}] })

/** The releases on a faulted device fail, and are logged. */
const test: typeof tools.test = (title, body) => tools.test(title, () => withoutLogs(Effect.scoped(body())))

/** Device 1 is about to write 42, and copies of that to device 0 and to the host are queued behind it. */
const setup = Effect.gen(function* () {
  const [pinned, copy] = [yield* PinnedBuffer.make("i32", 1), yield* DeviceBuffer.zeros("i32", 1)]
  const second = yield* manualScope
  const context = yield* second.run(Effect.flatMap(Device.get(1), PrimaryContext.retain))
  const there = <A, E, R>(effect: Effect.Effect<A, E, R>) => second.run(CudaContext.use(effect, context))
  const source = yield* there(DeviceBuffer.from(Int32Array.of(1)))
  yield* there(CudaStream.synchronize())
  const stream = yield* there(CudaStream.make())
  const hold = yield* MockDriver.hold(stream)
  yield* CudaStream.use(
    Effect.all([DeviceBuffer.fill(source, 42), DeviceBuffer.copy({ from: source, to: pinned })]),
    stream
  )
  yield* DeviceBuffer.copy({ from: source, to: copy })
  return { pinned, copy, hold, stream, there, close: second.close }
})

describe.for([
  ["while its context is open", false],
  ["once its context has closed", true]
] as const)("after device 1 faults, %s,", ([, closes]) => {
  const fault = (close: Effect.Effect<void>) =>
    Effect.all([
      MockDriver.injectFault({ device: 1 }),
      closes ? close : Effect.void,
      Effect.replicateEffect(nextTurn, 5)
    ])

  test("a large upload that is cut short does not make a spoiled buffer good", () =>
    Effect.gen(function* () {
      const { close, copy } = yield* setup
      const large = yield* DeviceBuffer.zeros("i32", 2 ** 19)
      yield* DeviceBuffer.copy({ from: copy, to: yield* DeviceBuffer.slice(large, 2 ** 19 - 1) })
      yield* fault(close)
      const upload = DeviceBuffer.upload(large, new Int32Array(2 ** 19))
      yield* MockDriver.fail({ call: "cuMemcpyHtoDAsync", code: "UNKNOWN", nth: 2 })
      yield* fails(upload, "DriverRuntimeFailure")
      yield* fails(DeviceBuffer.download(large), "DeviceFault")
      yield* upload
      expect((yield* DeviceBuffer.download(large)).at(-1)).toBe(0)
    }))

  test("every read of its results fails, however they were passed on", () =>
    Effect.gen(function* () {
      const { increment, slowCopy } = yield* loadKernels
      const { close, copy, pinned } = yield* setup
      const [launched, replayed, uploaded] = yield* Effect.replicateEffect(DeviceBuffer.zeros("i32", 1), 3)
      const landing = yield* PinnedBuffer.make("i32", 1)
      yield* CudaStream.use(Kernel.launch(slowCopy, one, copy, launched!, 1, 0), yield* CudaStream.make())
      yield* CudaGraph.launch(yield* CudaGraph.capture(DeviceBuffer.copy({ from: launched!, to: replayed! })))
      yield* Kernel.launch(increment, one, replayed!, 1)
      yield* DeviceBuffer.copy({ from: pinned, to: uploaded! })
      yield* DeviceBuffer.copy({ from: replayed!, to: landing })
      yield* fault(close)

      for (const buffer of [copy, launched!, replayed!, uploaded!, copy]) yield* fails(read(buffer), "DeviceFault")
      yield* fails(PinnedBuffer.synchronize(pinned), "DeviceFault")
      yield* fails(PinnedBuffer.synchronize(landing), "DeviceFault")
      yield* fails(DeviceBuffer.download(copy, landing), "DeviceFault")
    }))

  for (const wait of ["stream", "context", "event"] as const) {
    test(`a wait for the ${wait} that needed them fails`, () =>
      Effect.gen(function* () {
        const [context, event] = [yield* CudaContext.CudaContext, yield* CudaEvent.make()]
        const { close } = yield* setup
        yield* CudaEvent.record(event)
        yield* fault(close)
        const waits = {
          stream: CudaStream.synchronize(),
          context: CudaContext.synchronize(context),
          event: CudaEvent.synchronize(event)
        }
        yield* fails(waits[wait], "DeviceFault")
      }))
  }

  test("a stream that waited for its event fails", () =>
    Effect.gen(function* () {
      const { close, stream, there } = yield* setup
      const event = yield* there(CudaEvent.make())
      const waiters = []
      for (const record of [
        CudaStream.use(CudaEvent.record(event), stream),
        CudaContext.recordEvent(event.context, event)
      ]) {
        const waiter = yield* CudaStream.make()
        yield* Effect.andThen(record, CudaStream.waitEvent(waiter, event))
        waiters.push(waiter)
      }
      yield* fault(close)
      for (const waiter of waiters) yield* fails(CudaStream.synchronize(waiter), "DeviceFault")
    }))

  test("every wait and query fails for as long as a pinned buffer holds its results", () =>
    Effect.gen(function* () {
      const [{ close, copy }, context, stream] = [
        yield* setup,
        yield* CudaContext.CudaContext,
        yield* CudaStream.current
      ]
      const [landing, side] = [yield* manualScope, yield* manualScope]
      const [first, second] = yield* landing.run(Effect.replicateEffect(PinnedBuffer.make("i32", 1), 2))
      const event = yield* CudaEvent.make()
      yield* DeviceBuffer.copy({ from: copy, to: first! })
      yield* CudaStream.use(DeviceBuffer.copy({ from: copy, to: second! }), yield* side.run(CudaStream.make()))
      yield* Effect.all([CudaEvent.record(event), side.close, fault(close), MockDriver.leaks])

      for (const wait of [
        CudaStream.synchronize(),
        CudaStream.synchronize(),
        CudaStream.query(stream),
        CudaEvent.query(event)
      ]) {
        yield* fails(Effect.asVoid<unknown, unknown, CudaContext.CudaContext>(wait), "DeviceFault")
      }
      yield* fails(PinnedBuffer.synchronize(first!), "DeviceFault")
      yield* CudaStream.synchronize()
      yield* fails(CudaContext.synchronize(context), "DeviceFault")
      yield* landing.close
      yield* CudaContext.synchronize(context)
    }))

  test("a buffer that it only read stays good", () =>
    Effect.gen(function* () {
      const { close, stream, there } = yield* setup
      const own = yield* CudaStream.make()
      const input = yield* CudaStream.use(DeviceBuffer.from(Int32Array.of(1)), own)
      yield* CudaStream.use(DeviceBuffer.copy({ from: input, to: yield* there(DeviceBuffer.make("i32", 1)) }), stream)
      yield* fault(close)
      yield* DeviceBuffer.fill(input, 2)
      expect(yield* read(input)).toEqual([2])
    }))

  test("a pinned buffer can be filled by the host after a failed download into it", () =>
    Effect.gen(function* () {
      const [{ close, copy }, landing] = [yield* setup, yield* PinnedBuffer.make("i32", 1)]
      yield* fault(close)
      yield* fails(DeviceBuffer.download(copy, landing), "DeviceFault")
      landing.array[0] = 8
      yield* DeviceBuffer.upload(copy, landing)
      expect(yield* read(copy)).toEqual([8])
    }))

  test("device 0 goes on working, and a buffer is good again once it is overwritten whole", () =>
    Effect.gen(function* () {
      const { close, copy, pinned } = yield* setup
      const [pair, unrelated] = [yield* DeviceBuffer.zeros("i32", 2), yield* DeviceBuffer.from(Int32Array.of(7))]
      yield* DeviceBuffer.copy({ from: copy, to: yield* DeviceBuffer.slice(pair, 0, 1) })
      yield* fault(close)
      expect(yield* read(unrelated)).toEqual([7])
      yield* fails(CudaStream.synchronize(), "DeviceFault")
      yield* CudaStream.synchronize()

      yield* DeviceBuffer.fill(yield* DeviceBuffer.slice(pair, 1), 5)
      yield* fails(read(pair), "DeviceFault")
      yield* DeviceBuffer.upload(pair, Int32Array.of(3, 4))
      expect(yield* read(pair)).toEqual([3, 4])

      yield* fails(PinnedBuffer.synchronize(pinned), "DeviceFault")
      pinned.array[0] = 9
      yield* DeviceBuffer.upload(copy, pinned)
      expect(yield* read(copy)).toEqual([9])
    }))

  test("results that had already arrived stay good", () =>
    Effect.gen(function* () {
      const { close, copy, hold, pinned } = yield* setup
      yield* hold.release
      yield* Effect.all([CudaStream.synchronize(), PinnedBuffer.synchronize(pinned)])
      yield* fault(close)
      yield* PinnedBuffer.synchronize(pinned)
      expect([yield* read(copy), pinned.array[0]]).toEqual([[42], 42])
    }))
})

describe("a graph", () => {
  test("copies between devices only while there is peer access", () =>
    Effect.gen(function* () {
      const [context, peer] = [
        yield* CudaContext.CudaContext,
        yield* Effect.flatMap(Device.get(1), PrimaryContext.retain)
      ]
      const [from, to] = [
        yield* CudaContext.use(DeviceBuffer.from(Int32Array.of(3)), peer),
        yield* DeviceBuffer.make("i32", 1)
      ]
      const capture = CudaGraph.capture(DeviceBuffer.copy({ from, to }))
      const refusal = { message: expect.stringContaining("CudaContext.enablePeerAccess") }
      yield* fails(capture, "UnsupportedOperation", refusal)

      const access = yield* manualScope
      yield* access.run(CudaContext.enablePeerAccess(context, peer))
      const graph = yield* capture
      yield* CudaGraph.launch(graph)
      expect(yield* read(to)).toEqual([3])
      yield* access.close
      yield* fails(CudaGraph.launch(graph), "UnsupportedOperation", refusal)
    }))
})

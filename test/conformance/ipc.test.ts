import { writeFileSync } from "node:fs"
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import {
  CudaContext,
  CudaEvent,
  CudaGraph,
  CudaMetrics,
  CudaStream,
  DeviceBuffer,
  GrowableBuffer,
  Ipc,
  Kernel,
  Safetensors
} from "effect-cuda"
import { SLOW_MS } from "../ipc/commands.js"
import { startPeer } from "../ipc/peer.js"
import { conformance, fails, loadKernels, manualScope, one, onGpu, read, refuses } from "../support/conformance.js"
import { gaugeOf } from "../support/held.js"
import { scratch } from "../support/nvrtc.js"
import { safetensors } from "../support/safetensors.js"

const shared = (...values: Array<number>) => Ipc.shareable(DeviceBuffer.from(Int32Array.from(values)))

const saying = (words: string) => ({ message: expect.stringContaining(words) })

conformance("a buffer shared between processes", ({ driver, test }) => {
  test("is the same memory in both, once the work before its export is done", () =>
    Effect.gen(function* () {
      const { slowFill } = yield* loadKernels
      const buffer = yield* shared(1, 2, 3)
      const peer = yield* startPeer(driver)
      yield* CudaStream.use(Kernel.launch(slowFill, one, buffer, 2, 7, SLOW_MS), yield* CudaStream.make())
      const handle = yield* Ipc.exportBuffer(buffer)
      expect(handle).toEqual({ _tag: "BufferHandle", version: 1, type: "i32", length: 3, data: expect.any(String) })
      expect(JSON.stringify(handle).length).toBeLessThan(400)

      yield* peer.ask("importBuffer", handle)
      expect(yield* peer.ask("read")).toEqual([7, 7, 3])
      yield* peer.ask("fillSlowly", 9, SLOW_MS)
      yield* peer.ask("releaseAll")
      expect(yield* read(buffer)).toEqual([9, 9, 9])
    }))

  test("can be a slice, empty, a temporary, a tensor of a checkpoint, or a copy of any other buffer", () =>
    Effect.gen(function* () {
      const peer = yield* startPeer(driver)
      const seenByPeer = (buffer: DeviceBuffer.DeviceBuffer) =>
        Effect.flatMap(Ipc.exportBuffer(buffer), (handle) => peer.ask("readOnce", handle))
      expect(yield* seenByPeer(yield* DeviceBuffer.slice(yield* shared(1, 2, 3, 4), 1, 3))).toEqual([2, 3])
      expect(yield* seenByPeer(yield* shared())).toEqual([])
      expect(yield* seenByPeer(yield* Ipc.shareable(DeviceBuffer.zeros("i32", 2)))).toEqual([0, 0])
      const temporary = DeviceBuffer.withTemporary("i32", 1, (buffer) =>
        Effect.andThen(DeviceBuffer.fill(buffer, 5), seenByPeer(buffer))
      )
      expect(yield* Ipc.shareable(temporary)).toEqual([5])

      const path = scratch()("model.safetensors")
      const tensor = (value: number) => ({ dtype: "I32", shape: [1], data: Int32Array.of(value) })
      writeFileSync(path, safetensors({ a: tensor(11), b: tensor(22) }))
      const tensors = yield* Ipc.shareable(Safetensors.load(path))
      expect(yield* Effect.forEach(["a", "b"], (name) => seenByPeer(tensors.get(name)!.buffer))).toEqual([[11], [22]])

      const growable = yield* Ipc.shareable(GrowableBuffer.make("i32", { maxLength: 2, length: 2 }))
      const to = yield* Ipc.shareable(DeviceBuffer.make("i32", 2))
      for (const from of [yield* DeviceBuffer.make("i32", 2), growable.buffer]) {
        yield* fails(Ipc.exportBuffer(from), "InvalidArgument", { argument: "buffer", ...saying("Ipc.shareable") })
        yield* DeviceBuffer.fill(from, 6)
        yield* DeviceBuffer.copy({ from, to })
        expect(yield* seenByPeer(to)).toEqual([6, 6])
      }
    }))

  test("can be imported twice and in slices, which are ordered together and released apart", () =>
    Effect.gen(function* () {
      const { increment, slowFill } = yield* loadKernels
      const peer = yield* startPeer(driver)
      const neighbour = yield* peer.ask("makeBuffer", [8])
      const handle = yield* peer.ask("makeBuffer", [1, 2, 3, 4])
      const before = yield* gaugeOf(CudaMetrics.deviceBytes)
      const scope = yield* manualScope
      const first = yield* scope.run(Ipc.importBuffer(handle))
      const second = yield* Ipc.importBuffer(handle)
      const head = yield* Ipc.importBuffer(yield* peer.ask("exportSlice", 0, 2))
      const middle = yield* Ipc.importBuffer(yield* peer.ask("exportSlice", 1, 3))
      const other = yield* Ipc.importBuffer(neighbour)
      expect([first.type, first.length, middle.length]).toEqual(["i32", 4, 2])
      expect(yield* Effect.forEach([second, head, middle, other], read)).toEqual([[1, 2, 3, 4], [1, 2], [2, 3], [8]])
      expect(yield* gaugeOf(CudaMetrics.deviceBytes)).toBe(before)

      const [older, newer] = [yield* CudaStream.make(), yield* CudaStream.make()]
      yield* CudaStream.use(Kernel.launch(slowFill, one, first, 4, 7, SLOW_MS), older)
      yield* CudaStream.use(Kernel.launch(increment, Kernel.cover(2), middle, 2), newer)
      expect(yield* read(second)).toEqual([7, 8, 8, 7])
      yield* refuses(DeviceBuffer.copy({ from: head, to: middle }), "to")
      yield* fails(Ipc.exportBuffer(first), "InvalidArgument", saying("Pass on the handle"))

      yield* scope.close
      yield* fails(read(first), "ResourceReleased")
      yield* CudaGraph.launch(yield* CudaGraph.capture(Kernel.launch(increment, Kernel.cover(2), head, 2)))
      expect(yield* read(second)).toEqual([8, 9, 8, 7])
    }))

  test("has the importer's work done when the import's scope has closed", () =>
    Effect.gen(function* () {
      const { slowFill } = yield* loadKernels
      const peer = yield* startPeer(driver)
      const handle = yield* peer.ask("makeBuffer", [1])
      yield* Effect.scoped(
        Effect.flatMap(Ipc.importBuffer(handle), (buffer) => Kernel.launch(slowFill, one, buffer, 1, 2, SLOW_MS))
      )
      expect(yield* peer.ask("read")).toEqual([2])
    }))

  test("is imported by only one context of a device", () =>
    Effect.gen(function* () {
      const peer = yield* startPeer(driver)
      const handle = yield* peer.ask("makeBuffer", [1, 2])
      const from = yield* Ipc.importBuffer(handle)
      const rival = yield* CudaContext.make(from.context.device)
      yield* fails(CudaContext.use(Ipc.importBuffer(handle), rival), "UnsupportedOperation", saying("only one"))
      const to = yield* CudaContext.use(DeviceBuffer.make("i32", 2), rival)
      yield* DeviceBuffer.copy({ from, to })
      expect(yield* read(to)).toEqual([1, 2])
    }))

  test("outlasts an importer that faults", () =>
    Effect.gen(function* () {
      const buffer = yield* shared(1, 2)
      const handle = yield* Ipc.exportBuffer(buffer)
      const faulty = yield* startPeer(driver)
      yield* faulty.ask("importBuffer", handle)
      yield* fails(faulty.ask("fault"), "DeviceFault")
      yield* faulty.kill
      expect(yield* read(buffer)).toEqual([1, 2])
      expect(yield* (yield* startPeer(driver)).ask("readOnce", handle)).toEqual([1, 2])
    }))
})

conformance("an event shared between processes", ({ driver, test }) => {
  test("orders the importer's streams and fibers after the exporter's work", () =>
    Effect.gen(function* () {
      const peer = yield* startPeer(driver)
      const buffer = yield* Ipc.importBuffer(yield* peer.ask("makeBuffer", [1]))
      const event = yield* Ipc.importEvent(yield* peer.ask("makeEvent"))
      const stream = yield* CudaStream.make()
      expect([event.timing, yield* CudaEvent.query(event)]).toEqual([false, true])

      yield* Effect.andThen(peer.ask("fillSlowly", 2, SLOW_MS), peer.ask("record"))
      yield* CudaStream.waitEvent(stream, event)
      expect(yield* CudaStream.use(read(buffer), stream)).toEqual([2])
      yield* Effect.andThen(peer.ask("fillSlowly", 3, SLOW_MS), peer.ask("record"))
      yield* CudaEvent.synchronize(event)
      expect(yield* read(buffer)).toEqual([3])
      yield* fails(Ipc.exportEvent(event), "InvalidArgument", saying("Pass on the handle"))
    }))

  test("orders the exporter after the importer's work", () =>
    Effect.gen(function* () {
      const [buffer, event] = [yield* shared(1), yield* Ipc.shareable(CudaEvent.make())]
      const peer = yield* startPeer(driver)
      yield* peer.ask("importBuffer", yield* Ipc.exportBuffer(buffer))
      yield* peer.ask("importEvent", yield* Ipc.exportEvent(event))
      yield* CudaEvent.record(event)
      yield* peer.ask("awaitEvent")
      yield* Effect.andThen(peer.ask("fillSlowly", 2, SLOW_MS), peer.ask("record"))
      yield* CudaEvent.synchronize(event)
      expect(yield* read(buffer)).toEqual([2])
    }))

  test("must be made inside `shareable`, where timing still works", () =>
    Effect.gen(function* () {
      const withTiming = yield* Ipc.shareable(CudaEvent.make({ timing: true }))
      for (const event of [yield* CudaEvent.make({ timing: false }), withTiming]) {
        yield* fails(Ipc.exportEvent(event), "InvalidArgument", saying("Ipc.shareable(CudaEvent.make())"))
      }
      expect((yield* Ipc.shareable(CudaEvent.timed(Effect.succeed(1))))[1]).toBe(1)
    }))
})

conformance("an import is refused", ({ driver, test }) => {
  test("by the exporter, whose handles another process can import", () =>
    Effect.gen(function* () {
      const buffer = yield* Ipc.exportBuffer(yield* shared(1))
      const event = yield* Ipc.exportEvent(yield* Ipc.shareable(CudaEvent.make()))
      const refusal = { argument: "handle", ...saying("exported by this process") }
      yield* fails(Ipc.importBuffer(buffer), "InvalidArgument", refusal)
      yield* fails(Ipc.importEvent(event), "InvalidArgument", refusal)
      const peer = yield* startPeer(driver)
      expect(yield* peer.ask("readOnce", buffer)).toEqual([1])
      yield* peer.ask("importEvent", event)
    }))

  test("once the exporter has released, even if something new has taken the place", () =>
    Effect.gen(function* () {
      const peer = yield* startPeer(driver)
      // The driver gives small allocations and large ones their memory in different ways.
      for (const length of [1, 2 ** 19]) {
        const buffer = yield* peer.ask("makeBuffer", Array<number>(length).fill(1))
        const event = yield* peer.ask("makeEvent")
        const areRefused = Effect.andThen(
          fails(Ipc.importBuffer(buffer), "ResourceReleased", { resource: "device buffer", ...saying("released it") }),
          fails(Ipc.importEvent(event), "ResourceReleased", { resource: "event", ...saying("released it") })
        )
        yield* peer.ask("releaseAll")
        yield* areRefused
        const renewed = yield* peer.ask("makeBuffer", Array<number>(length).fill(2))
        yield* peer.ask("makeEvent")
        yield* areRefused
        const first = Effect.flatMap(Ipc.importBuffer(renewed), (imported) => DeviceBuffer.get(imported, 0))
        expect(yield* Effect.scoped(first)).toBe(2)
      }
    }))

  test("once the exporter is dead, even while an earlier import is open", () =>
    Effect.gen(function* () {
      const peer = yield* startPeer(driver)
      const [opened, unopened] = [yield* peer.ask("makeBuffer", [1]), yield* peer.ask("makeBuffer", [2])]
      const event = yield* peer.ask("makeEvent")
      yield* Ipc.importBuffer(opened)
      yield* peer.kill
      yield* fails(Ipc.importBuffer(opened), "ResourceReleased", saying("has ended"))
      yield* fails(Ipc.importBuffer(unopened), "ResourceReleased", saying("has ended"))
      yield* fails(Ipc.importEvent(event), "ResourceReleased", saying("has ended"))
    }))

  test("for a damaged handle, and the whole one then works", () =>
    Effect.gen(function* () {
      const peer = yield* startPeer(driver)
      const handle = yield* peer.ask("makeBuffer", [1, 2])
      const flipped = handle.data.replace(/(?<=^.{80})./, (letter) => (letter === "A" ? "B" : "A"))
      for (const change of [{ data: flipped }, { length: 2 ** 30 }, { type: "f64" }, { version: 2 }]) {
        yield* refuses(Ipc.importBuffer({ ...handle, ...change }), "handle")
      }
      yield* refuses(Ipc.importBuffer(handle, "f32"), "type")
      expect(yield* read(yield* Ipc.importBuffer(JSON.parse(JSON.stringify(handle)) as unknown, "i32"))).toEqual([1, 2])
    }))
})

onGpu("an exporter that is killed before its event happens", ({ test }) => {
  test("fails the wait for it, which the driver would never end", () =>
    Effect.gen(function* () {
      const peer = yield* startPeer({ name: "native" })
      yield* peer.ask("makeBuffer", [1])
      const event = yield* Ipc.importEvent(yield* peer.ask("makeEvent"))
      yield* Effect.andThen(peer.ask("fillSlowly", 2, 5 * SLOW_MS), peer.ask("record"))
      const waiting = fails(CudaEvent.synchronize(event), "ResourceReleased", saying("ended before it happened"))
      yield* Effect.timeout(Effect.all([waiting, peer.kill], { concurrency: 2 }), "30 seconds")
    }))
})

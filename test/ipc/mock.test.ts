/** What needs work held still, calls made to fail, or handles that no exporter would write. */
import { spawn } from "node:child_process"
import { once } from "node:events"
import { describe, expect } from "@effect/vitest"
import { Effect, Fiber, Layer } from "effect"
import { Cuda, CudaContext, CudaEvent, CudaGraph, CudaStream, Device, DeviceBuffer, Ipc } from "effect-cuda"
import { Driver, PrimaryContext } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { vi } from "vitest"
import { readBufferHandle, readEventHandle, writeBufferHandle, writeEventHandle } from "../../src/engine/ipc/handles.js"
import { fails, manualScope, onMock, read, refuses } from "../support/conformance.js"
import { fork, interrupt, isRunning, itScopedLive, nextTurn } from "../support/effect.js"
import { mockProcess } from "./peer.js"

const { test } = onMock()

const shared = Ipc.shareable(DeviceBuffer.from(Int32Array.of(1, 2)))
const sharedEvent = Ipc.shareable(CudaEvent.make())
const exported = Effect.flatMap(shared, Ipc.exportBuffer)

const severalTurns = Effect.replicateEffect(nextTurn, 30)

const callsNamed = (part: string) =>
  Effect.map(MockDriver.calls, (all) => all.filter(({ name }) => name.includes(part)))

describe("a damaged handle", () => {
  test("never reaches the driver, whichever character or field has changed", () =>
    Effect.gen(function* () {
      const other = yield* mockProcess
      const buffer = yield* other.run(exported)
      const event = yield* other.run(Effect.flatMap(sharedEvent, Ipc.exportEvent))
      const cases = [
        [buffer, event, (handle: unknown) => Effect.asVoid(Ipc.importBuffer(handle))],
        [event, buffer, (handle: unknown) => Effect.asVoid(Ipc.importEvent(handle))]
      ] as const
      for (const [handle, wrongKind, importing] of cases) {
        const { data } = handle
        const flipped = Array.from(
          data,
          (letter, at) => data.slice(0, at) + (letter === "1" ? "2" : "1") + data.slice(at + 1)
        )
        const damaged = [
          ...[undefined, null, 1, [], {}, JSON.stringify(handle), wrongKind, { ...handle, data: wrongKind.data }],
          ...[...flipped, "", data.slice(0, -1), `${data}.`].map((changed) => ({ ...handle, data: changed })),
          ...Object.keys(handle).flatMap((key) =>
            [undefined, null, -1, 1.5, 3, "u32", {}].map((value) => ({ ...handle, [key]: value }))
          )
        ]
        for (const value of damaged) yield* refuses(importing(value), "handle")
      }
      expect(yield* callsNamed("cuIpc")).toEqual([])
    }))

  test("is refused even with a right checksum, if it reaches outside the allocation or the table", () =>
    Effect.gen(function* () {
      const range = readBufferHandle(yield* (yield* mockProcess).run(exported))
      const origins = [{ slot: 2 ** 19 }, { driverHandle: new Uint8Array(63) }, { token: -1 }]
      const changes = [{ length: 3 }, { offset: 4 }, { offset: 1, length: 1 }]
      for (const change of [...changes, ...origins.map((origin) => ({ origin: { ...range.origin, ...origin } }))]) {
        yield* refuses(Ipc.importBuffer(writeBufferHandle({ ...range, ...change })), "handle")
      }
      expect(yield* read(yield* Ipc.importBuffer(writeBufferHandle(range), "i32"))).toEqual([1, 2])
    }))
})

describe("an import", () => {
  test("fails, and leaves nothing open, if the exporter releases the buffer just as it is opened", () =>
    Effect.gen(function* () {
      const [other, scope] = [yield* mockProcess, yield* manualScope]
      const handle = yield* other.run(scope.run(exported))
      const { backend } = yield* Driver.Driver
      const offload = backend.offload.bind(backend)
      let opened = 0
      vi.spyOn(backend, "offload").mockImplementation(async (context, name, ...args) => {
        const status = await offload(context, name, ...args)
        // The first to be opened is the table of exports.
        if (name === "cuIpcOpenMemHandle_v2" && ++opened === 2) await Effect.runPromise(scope.close)
        return status
      })
      yield* fails(Ipc.importBuffer(handle), "ResourceReleased", {
        message: expect.stringContaining("has released it")
      })
      expect(yield* callsNamed("cuIpcCloseMemHandle")).toHaveLength(2)
      // The exporter has broken its rule, and so does not end clean.
      yield* other.kill
    }))
})

describe("an export", () => {
  test("of a buffer waits for its work, and that of an event does not", () =>
    Effect.gen(function* () {
      const [buffer, event, stream] = [yield* shared, yield* sharedEvent, yield* CudaStream.make()]
      const hold = yield* MockDriver.hold(stream)
      yield* CudaStream.use(Effect.andThen(DeviceBuffer.fill(buffer, 3), CudaEvent.record(event)), stream)
      const exporting = yield* fork(Ipc.exportBuffer(buffer))
      yield* Ipc.exportEvent(event)
      yield* severalTurns
      expect(isRunning(exporting)).toBe(true)
      yield* hold.release
      yield* Fiber.join(exporting)
    }))

  test("fails if the buffer is released during that wait", () =>
    Effect.gen(function* () {
      const scope = yield* manualScope
      const buffer = yield* scope.run(shared)
      const hold = yield* MockDriver.hold()
      yield* DeviceBuffer.fill(buffer, 3)
      const exporting = yield* fork(Ipc.exportBuffer(buffer))
      yield* Effect.all([nextTurn, scope.close, hold.release])
      yield* fails(Fiber.join(exporting), "ResourceReleased")
    }))

  test("fails if the work on the buffer died", () =>
    Effect.gen(function* () {
      const buffer = yield* shared
      yield* MockDriver.injectFault()
      yield* fails(Ipc.exportBuffer(buffer), "DeviceFault")
    }))

  test("cannot be captured, nor can an import", () =>
    Effect.gen(function* () {
      const [buffer, event] = [yield* shared, yield* sharedEvent]
      const steps = [Ipc.exportBuffer(buffer), Ipc.exportEvent(event), Ipc.importBuffer({}), Ipc.importEvent({})]
      for (const step of steps) {
        yield* fails(CudaGraph.capture(Effect.asVoid<unknown, unknown, never>(step as never)), "UnsupportedOperation")
      }
    }))
})

describe("nothing leaks", () => {
  test("when a call fails, and the next try works", () =>
    Effect.gen(function* () {
      const other = yield* mockProcess
      const handle = yield* other.run(exported)
      // The first call of each name is for the table of exports.
      for (const nth of [1, 2]) {
        yield* MockDriver.fail({ call: "cuIpcGetMemHandle", code: "NOT_SUPPORTED", nth })
        yield* fails(shared, "UnsupportedOperation", { message: expect.stringContaining("Ipc.shareable") })
        yield* MockDriver.fail({ call: "cuIpcOpenMemHandle", code: "OUT_OF_MEMORY", nth })
        yield* fails(Ipc.importBuffer(handle), "OutOfMemory")
      }
      yield* MockDriver.fail({ call: "cuIpcGetEventHandle", code: "NOT_SUPPORTED" })
      yield* fails(sharedEvent, "UnsupportedOperation")
      yield* fails(Ipc.shareable(DeviceBuffer.make("u8", 2 ** 40)), "OutOfMemory")
      yield* Effect.all([exported, sharedEvent, Ipc.importBuffer(handle)])
    }))

  test("whenever an acquisition is interrupted", () =>
    Effect.gen(function* () {
      const other = yield* mockProcess
      const buffer = yield* other.run(exported)
      const event = yield* other.run(Effect.flatMap(sharedEvent, Ipc.exportEvent))
      const all = Effect.scoped(Effect.all([Ipc.importBuffer(buffer), Ipc.importEvent(event), exported, sharedEvent]))
      for (let turns = 0, isDone = false; !isDone; turns++) {
        const fiber = yield* fork(all)
        yield* Effect.replicateEffect(nextTurn, turns)
        isDone = (yield* interrupt(fiber))._tag === "Success"
        yield* MockDriver.settle
        expect((yield* MockDriver.leaks).filter(({ description }) => description.includes("import"))).toEqual([])
      }
    }))

  test("when the context closes before the scope, and its handles then fail", () =>
    Effect.gen(function* () {
      const other = yield* mockProcess
      const theirs = yield* other.run(exported)
      const scope = yield* manualScope
      const context = yield* scope.run(CudaContext.make(yield* Device.get(0)))
      const [imported, ours] = yield* CudaContext.use(Effect.all([Ipc.importBuffer(theirs), exported]), context)
      yield* scope.close
      yield* fails(read(imported), "ResourceReleased")
      yield* fails(other.run(Ipc.importBuffer(ours)), "ResourceReleased")
    }))
})

describe("the mock", () => {
  test("lists an open import as a leak", () =>
    Effect.gen(function* () {
      yield* Ipc.importBuffer(yield* (yield* mockProcess).run(exported))
      const leak = { kind: "memory", description: expect.stringContaining("8-byte import") }
      expect(yield* MockDriver.leaks).toContainEqual(leak)
    }))

  itScopedLive("reports an exporter that releases what is still imported", () =>
    Effect.gen(function* () {
      const importer = yield* mockProcess
      yield* Effect.scoped(Effect.flatMap(exported, (handle) => importer.run(Ipc.importBuffer(handle))))
      yield* MockDriver.settle
      expect(yield* MockDriver.violations).toEqual([
        { kind: "released while in use", description: expect.stringContaining("another process imports it") }
      ])
    }).pipe(Effect.provide(Layer.provideMerge(Cuda.layer(), MockDriver.layer())))
  )

  test("holds a stream until another Layer's stream reaches the event", () =>
    Effect.gen(function* () {
      const other = yield* mockProcess
      const theirs = yield* other.run(sharedEvent)
      const event = yield* Ipc.importEvent(yield* other.run(Ipc.exportEvent(theirs)))
      const stream = yield* CudaStream.make()
      const hold = yield* other.run(Effect.tap(MockDriver.hold(), () => CudaEvent.record(theirs)))
      yield* CudaStream.waitEvent(stream, event)
      const waiting = yield* fork(CudaStream.synchronize(stream))
      yield* severalTurns
      expect([isRunning(waiting), yield* CudaEvent.query(event)]).toEqual([true, false])
      yield* hold.release
      yield* Fiber.join(waiting)
    }))
})

test("a wait for an event fails once its exporter's process has ended", () =>
  Effect.gen(function* () {
    // Layers share one process id, so a real process lends its own to the handle.
    const standIn = spawn(process.execPath, ["-e", "process.stdin.resume()"])
    const other = yield* mockProcess
    const theirs = yield* other.run(sharedEvent)
    const origin = readEventHandle(yield* other.run(Ipc.exportEvent(theirs)))
    const event = yield* Ipc.importEvent(writeEventHandle({ ...origin, pid: standIn.pid! }))
    const hold = yield* other.run(Effect.tap(MockDriver.hold(), () => CudaEvent.record(theirs)))
    const waiting = yield* fork(CudaEvent.synchronize(event))
    yield* severalTurns
    expect(isRunning(waiting)).toBe(true)

    yield* Effect.promise(() => (standIn.stdin.end(), once(standIn, "exit")))
    yield* fails(Fiber.join(waiting), "ResourceReleased", { resource: "event" })
    yield* fails(CudaEvent.query(event), "ResourceReleased")
    yield* fails(CudaStream.waitEvent(yield* CudaStream.make(), event), "ResourceReleased")
    // An event that did happen is no failure, whatever became of its exporter.
    yield* Effect.andThen(hold.release, other.run(MockDriver.settle))
    yield* CudaEvent.synchronize(event)
  }))

onMock({ devices: [{}, {}] }).test("a handle is imported on its own device, which the error names", () =>
  Effect.gen(function* () {
    const handle = yield* (yield* mockProcess).run(exported)
    const { uuid } = yield* Device.get(0)
    const second = yield* PrimaryContext.retain(yield* Device.get(1))
    const refusal = { argument: "handle", message: expect.stringContaining(`is for the device ${uuid}`) }
    yield* fails(CudaContext.use(Ipc.importBuffer(handle), second), "InvalidArgument", refusal)
    expect(yield* read(yield* Ipc.importBuffer(handle))).toEqual([1, 2])
  })
)

/** A communicator of one rank, which is all that one process can have on one GPU. test/communicator has several ranks. */
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { Communicator, CudaContext, CudaGraph, CudaStream, DeviceBuffer, Nccl } from "effect-cuda"
import { sharingOneGpu } from "../../examples/support/sharingOneGpu.js"
import { runScenario, scenarios } from "../communicator/scenarios.js"
import { conformance, fails, manualScope, read, refuses, untyped } from "../support/conformance.js"
import { fork, interrupt, isRunning, wasInterrupted } from "../support/effect.js"
import { bufferOf } from "../support/numbers.js"

Object.assign(process.env, sharingOneGpu(0))

const withNccl = Effect.provide(Nccl.layer())

const alone = Effect.flatMap(CudaContext.CudaContext, (context) =>
  withNccl(Effect.map(Communicator.makeAll([context]), ([self]) => self))
)

const firstOfTwo = (options?: Communicator.Options) =>
  withNccl(Effect.flatMap(Communicator.makeId, (id) => Communicator.make({ ...options, id, rank: 0, size: 2 })))

conformance("a communicator", ({ test }) => {
  test("of one rank does what every rank must", () =>
    Effect.flatMap(alone, (self) =>
      Effect.forEach(Object.values(scenarios), (scenario) => runScenario(self, scenario))
    ))

  test("leaves the thread's binding alone", () =>
    Effect.gen(function* () {
      const self = yield* alone
      const to = yield* bufferOf("f32", [1])
      yield* Communicator.broadcast(self, { to, root: 0 })
      expect(yield* CudaContext.hasCurrent).toBe(false)
      expect(self.toJSON()).toEqual({ _id: "Communicator", rank: 0, size: 1, aborted: false, released: false })
    }))

  test("works in a context that is not primary", () =>
    Effect.gen(function* () {
      const context = yield* CudaContext.make((yield* CudaContext.CudaContext).device)
      const passOn = Effect.gen(function* () {
        const self = yield* alone
        const [from, to] = [yield* bufferOf("f32", [4, 5]), yield* DeviceBuffer.zeros("f32", 2)]
        yield* Communicator.group([
          Communicator.send(self, { from, peer: 0 }),
          Communicator.receive(self, { to, peer: 0 })
        ])
        return yield* read(to)
      })
      expect(yield* CudaContext.use(Effect.scoped(passOn), context)).toEqual([4, 5])
    }))

  test("gives up on a rank that never joins, and the device works meanwhile", () =>
    Effect.gen(function* () {
      const message = expect.stringContaining("Rank 0 waited 1 s for all 2 ranks to join")
      const joining = yield* fork(fails(firstOfTwo({ timeout: "1 second" }), "DeviceUnavailable", { message }))
      let requests = 0
      for (; isRunning(joining); requests++)
        expect(yield* Effect.scoped(Effect.flatMap(bufferOf("i32", [7]), read))).toEqual([7])
      expect(requests).toBeGreaterThan(1)
      expect(yield* interrupt(joining)).toMatchObject({ _tag: "Success" })
    }))

  test("can be interrupted at any point of joining", () =>
    Effect.forEach([0, 1, 5, 100, 1000], (milliseconds) =>
      Effect.gen(function* () {
        const joining = yield* fork(firstOfTwo({ timeout: Infinity }))
        yield* Effect.sleep(milliseconds)
        expect(wasInterrupted(yield* interrupt(joining))).toBe(true)
      })
    ))

  test("closes while a graph of its calls is still open, and then refuses both", () =>
    Effect.gen(function* () {
      const scope = yield* manualScope
      const self = yield* scope.run(alone)
      const [from, to] = [yield* bufferOf("f32", [4]), yield* DeviceBuffer.zeros("f32", 1)]
      const call = Communicator.group([
        Communicator.send(self, { from, peer: 0 }),
        Communicator.receive(self, { to, peer: 0 })
      ])
      const graph = yield* CudaGraph.capture(call)
      yield* CudaGraph.launch(graph)
      yield* scope.close
      expect(yield* read(to)).toEqual([4])
      yield* fails(call, "ResourceReleased", { resource: "communicator" })
      yield* fails(CudaGraph.launch(graph), "ResourceReleased", {
        message: expect.stringContaining("its communicator was closed")
      })
    }))

  test("refuses bad options before it loads anything", () =>
    Effect.gen(function* () {
      const good = { id: new Uint8Array(128), rank: 0, size: 2 }
      const bad = [
        { id: new Uint8Array(127) },
        { id: [...good.id] },
        { rank: 2 },
        { size: 0 },
        { timeout: 0 },
        { timeout: "soon" }
      ]
      for (const change of bad)
        yield* refuses(Communicator.make(untyped({ ...good, ...change })), Object.keys(change)[0])
      yield* refuses(Communicator.makeAll([]), "contexts")
    }).pipe(Effect.provide(Nccl.layer({ library: "/absent" }))))

  test("refuses a bad call, and goes on working", () =>
    Effect.gen(function* () {
      const self = yield* alone
      const [from, to] = [yield* bufferOf("f32", [1, 2, 3]), yield* DeviceBuffer.zeros("f32", 3)]
      const [start, end] = [yield* DeviceBuffer.slice(from, 0, 2), yield* DeviceBuffer.slice(from, 1, 3)]
      const [integers, shorts] = [yield* DeviceBuffer.zeros("i32", 3), yield* DeviceBuffer.zeros("i16", 3)]
      const good = Communicator.allReduce(self, { from, to, op: "sum" })
      yield* refuses(Communicator.allReduce(self, { from, to: untyped(integers), op: "sum" }), "to")
      yield* refuses(Communicator.allReduce(self, { from: start, to, op: "sum" }), "to")
      yield* refuses(Communicator.allReduce(self, { from: start, to: end, op: "sum" }), "to")
      yield* refuses(Communicator.allReduce(self, { from, to, op: untyped("avg") }), "op")
      yield* refuses(Communicator.allReduce(self, untyped({ from: shorts, to: shorts, op: "sum" })), "from")
      yield* refuses(Communicator.reduce(self, { from, op: "sum", root: 0 }), "to")
      yield* refuses(Communicator.broadcast(self, { to, root: 1 }), "root")
      yield* refuses(Communicator.send(self, { from, peer: -1 }), "peer")
      yield* refuses(Communicator.group([good, untyped(CudaStream.synchronize())]), "calls[1]")
      yield* refuses(Communicator.group([good, Communicator.broadcast(self, { to, root: 0 })]), "calls")
      yield* good
      expect(yield* read(to)).toEqual([1, 2, 3])
    }))
})

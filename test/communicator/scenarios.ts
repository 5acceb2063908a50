/**
 * What one rank does and must see, for any number of ranks. Every rank runs every scenario in this order, whether the ranks
 * are fibers or processes, and on the mock or on a GPU. They also run outside vitest, so they use Node's assertions.
 */
import { deepStrictEqual } from "node:assert"
import { Effect, type Scope } from "effect"
import {
  Communicator,
  CudaContext,
  CudaEvent,
  CudaGraph,
  CudaStream,
  DeviceBuffer,
  Kernel,
  PinnedBuffer
} from "effect-cuda"
import { DataType, type NumberType } from "../../src/native/nccl/constants.js"
import { loadKernels, one } from "../process/programs/support.js"
import { bufferOf, elementTypes, numbersOf } from "../support/numbers.js"

type Self = Communicator.Communicator

type Scenario = (self: Self) => Effect.Effect<unknown, unknown, CudaContext.CudaContext | Scope.Scope>

const holds = (buffer: DeviceBuffer.DeviceBuffer, expected: ReadonlyArray<number>, what?: string) =>
  Effect.map(numbersOf(buffer), (values) => deepStrictEqual({ what, values }, { what, values: expected }))

const ranksOf = ({ size }: Self) => Array.from({ length: size }, (_, rank) => rank)

const sum = (values: ReadonlyArray<number>) => values.reduce((total, value) => total + value, 0)

/** 1 + 2 + ... + size. */
const triangle = ({ size }: Self) => (size * (size + 1)) / 2

const ring = (self: Self, from: DeviceBuffer.DeviceBuffer, to: DeviceBuffer.DeviceBuffer) =>
  Communicator.group([
    Communicator.send(self, { from, peer: (self.rank + 1) % self.size }),
    Communicator.receive(self, { to, peer: (self.rank + self.size - 1) % self.size })
  ])

const combine: Record<Communicator.Op, (values: Array<number>) => number> = {
  sum,
  product: (values) => values.reduce((total, value) => total * value),
  min: (values) => Math.min(...values),
  max: (values) => Math.max(...values),
  mean: (values) => sum(values) / values.length
}

export const scenarios: Readonly<Record<string, Scenario>> = {
  "all-reduces every type with every operation": Effect.fnUntraced(function* (self) {
    // These are small enough for i8, and their means are whole, for up to three ranks.
    const valuesOf = (rank: number) => [2 * rank + 1, rank === 1 ? 1 + self.size : 1, 2]
    for (const type of Object.keys(DataType) as Array<NumberType>) {
      const [from, to] = [yield* bufferOf(type, valuesOf(self.rank)), yield* DeviceBuffer.zeros(type, 3)]
      for (const op of Object.keys(combine) as Array<Communicator.Op>) {
        yield* Communicator.allReduce(self, { from, to, op })
        const expected = [0, 1, 2].map((index) => combine[op](ranksOf(self).map((rank) => valuesOf(rank)[index]!)))
        // For a mean of floats, NCCL scales each by 1 / size first, which rounds.
        const values = (yield* numbersOf(to)).map((value) => (op === "mean" ? Math.round(value * 16) / 16 : value))
        deepStrictEqual({ type, op, values }, { type, op, values: expected })
      }
      yield* holds(from, valuesOf(self.rank))
    }
  }),

  "all-reduces in place, a slice, and nothing": Effect.fnUntraced(function* (self) {
    const buffer = yield* bufferOf("i32", [7, -self.rank - 1, self.rank + 1, 9])
    const middle = yield* DeviceBuffer.slice(buffer, 1, 3)
    const empty = yield* DeviceBuffer.make("i32", 0)
    yield* Communicator.allReduce(self, { from: empty, to: empty, op: "sum" })
    yield* Communicator.allReduce(self, { from: middle, to: middle, op: "sum" })
    yield* holds(buffer, [7, -triangle(self), triangle(self), 9])
  }),

  "reduces to each root, and leaves the others' buffers alone": Effect.fnUntraced(function* (self) {
    const from = yield* bufferOf("f32", [self.rank + 1])
    for (const root of ranksOf(self)) {
      const to = yield* bufferOf("f32", [-1])
      yield* Communicator.reduce(self, { from, to, op: "sum", root })
      yield* holds(to, [root === self.rank ? triangle(self) : -1])
      yield* Communicator.reduce(self, { from, to: root === self.rank ? to : undefined, op: "max", root })
      yield* holds(to, [root === self.rank ? self.size : -1])
    }
  }),

  "broadcasts from each root, in place or not": Effect.fnUntraced(function* (self) {
    for (const root of ranksOf(self)) {
      const [from, to] = [yield* bufferOf("u16", [self.rank, 300]), yield* DeviceBuffer.zeros("u16", 2)]
      yield* Communicator.broadcast(self, { from, to, root })
      yield* holds(to, [root, 300])
      yield* holds(from, [self.rank, 300])
      yield* Communicator.broadcast(self, { to: from, root })
      yield* holds(from, [root, 300])
    }
  }),

  "all-gathers every type, in place too": Effect.fnUntraced(function* (self) {
    const shareOf = (rank: number) => [rank % 2, 1, 0]
    for (const type of elementTypes) {
      const to = yield* DeviceBuffer.zeros(type, 3 * self.size)
      yield* Communicator.allGather(self, { from: yield* bufferOf(type, shareOf(self.rank)), to })
      yield* holds(to, ranksOf(self).flatMap(shareOf), type)
    }
    const all = yield* DeviceBuffer.zeros("i32", self.size)
    const own = yield* DeviceBuffer.slice(all, self.rank, self.rank + 1)
    yield* DeviceBuffer.fill(own, self.rank)
    yield* Communicator.allGather(self, { from: own, to: all })
    yield* holds(all, ranksOf(self))
  }),

  "reduce-scatters, in place too": Effect.fnUntraced(function* (self) {
    const from = yield* bufferOf(
      "f64",
      ranksOf(self).flatMap((share) => [self.rank + 1, share])
    )
    const apart = yield* DeviceBuffer.make("f64", 2)
    for (const to of [apart, yield* DeviceBuffer.slice(from, 2 * self.rank, 2 * self.rank + 2)]) {
      yield* Communicator.reduceScatter(self, { from, to, op: "sum" })
      yield* holds(to, [triangle(self), self.size * self.rank])
    }
  }),

  "passes a message down the ranks": Effect.fnUntraced(function* (self) {
    const message = yield* bufferOf("i16", [self.rank - 500, 3])
    if (self.rank > 0) yield* Communicator.receive(self, { to: message, peer: self.rank - 1 })
    if (self.rank < self.size - 1) yield* Communicator.send(self, { from: message, peer: self.rank + 1 })
    yield* holds(message, [-500, 3])
  }),

  "groups a ring of messages with a collective": Effect.fnUntraced(function* (self) {
    const [from, to] = [yield* bufferOf("u64", [self.rank]), yield* DeviceBuffer.make("u64", 1)]
    const count = yield* bufferOf("i32", [1])
    yield* Communicator.group([])
    yield* Communicator.group([
      ring(self, from, to),
      Communicator.allReduce(self, { from: count, to: count, op: "sum" })
    ])
    yield* holds(to, [(self.rank + self.size - 1) % self.size])
    yield* holds(count, [self.size])
  }),

  "follows a slow kernel on another stream, and is followed by a copy on a third": Effect.fnUntraced(function* (self) {
    const { slowFill } = yield* loadKernels
    const [first, third] = [yield* CudaStream.make(), yield* CudaStream.make()]
    const [from, to, copy] = yield* Effect.replicateEffect(DeviceBuffer.zeros("i32", 4), 3)
    yield* CudaStream.use(Kernel.launch(slowFill, one, from, 4, self.rank + 1, 20), first)
    yield* Communicator.allReduce(self, { from, to, op: "sum" })
    yield* CudaStream.use(DeviceBuffer.fill(from, 0), first)
    yield* CudaStream.use(DeviceBuffer.copy({ from: to, to: copy }), third)
    yield* holds(copy, Array(4).fill(triangle(self)))
  }),

  "is covered by a wait for the fiber's stream, or for an event on it": Effect.fnUntraced(function* (self) {
    const pinned = yield* PinnedBuffer.make("i32", 1)
    const [from, to] = [yield* bufferOf("i32", [self.rank + 1]), yield* PinnedBuffer.onDevice(pinned)]
    const event = yield* CudaEvent.make()
    for (const wait of [
      CudaStream.synchronize(),
      Effect.andThen(CudaEvent.record(event), CudaEvent.synchronize(event))
    ]) {
      pinned.array[0] = 0
      yield* CudaStream.isolated(Effect.andThen(Communicator.allReduce(self, { from, to, op: "sum" }), wait))
      deepStrictEqual(pinned.array[0], triangle(self))
    }
  }),

  "outlasts buffers whose scope closes at once": Effect.fnUntraced(function* (self) {
    const total = yield* DeviceBuffer.make("i32", 1000)
    for (let round = 1; round <= 5; round++) {
      const from = DeviceBuffer.from(new Int32Array(1000).fill(round))
      yield* Effect.scoped(Effect.flatMap(from, (from) => Communicator.allReduce(self, { from, to: total, op: "sum" })))
      yield* Effect.scoped(DeviceBuffer.zeros("i32", 1000))
    }
    yield* holds(total, Array(1000).fill(5 * self.size))
  }),

  "is captured, replayed between plain calls, nested and updated": Effect.fnUntraced(function* (self) {
    const [value, passed] = [yield* bufferOf("i32", [1]), yield* DeviceBuffer.zeros("i32", 1)]
    const multiply = Communicator.allReduce(self, { from: value, to: value, op: "sum" })
    const graph = yield* CudaGraph.capture(Effect.andThen(multiply, ring(self, value, passed)))
    yield* holds(value, [1], "a capture runs nothing")
    yield* CudaGraph.launch(graph)
    yield* multiply
    yield* CudaStream.isolated(CudaGraph.launch(graph))
    yield* holds(passed, [self.size ** 3])

    const twice = yield* CudaGraph.capture(Effect.replicateEffect(CudaGraph.launch(graph), 2), { parallel: true })
    yield* CudaGraph.launch(twice)
    yield* holds(passed, [self.size ** 5])

    yield* CudaGraph.update(graph, Effect.andThen(DeviceBuffer.fill(value, 10), multiply))
    yield* CudaGraph.launch(graph)
    yield* holds(value, [10 * self.size])
  }),

  "queues more calls than the driver's queue holds": Effect.fnUntraced(function* (self) {
    const [from, to] = [yield* bufferOf("i32", [1]), yield* DeviceBuffer.zeros("i32", 1)]
    yield* Effect.replicateEffect(Communicator.allReduce(self, { from, to, op: "sum" }), 400)
    yield* holds(to, [self.size])
  })
}

export const runScenario = (self: Self, scenario: Scenario) =>
  CudaContext.use(Effect.scoped(scenario(self)), self.context)

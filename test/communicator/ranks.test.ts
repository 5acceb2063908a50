/** Several ranks on the mock. processes.test.ts runs the same scenarios on a GPU. */
import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { Communicator, CudaContext, CudaGraph, CudaModule, Device, DeviceBuffer } from "effect-cuda"
import * as fc from "fast-check"
import { fails, ptx, read, refuses } from "../support/conformance.js"
import { fork, isRunning, nextTurn, yieldingEvery } from "../support/effect.js"
import { bufferOf } from "../support/numbers.js"
import { allRanks, asProcesses, contexts, inEach, inOwnProcess, onDevices, withNccl } from "./helpers.js"
import { runScenario, scenarios } from "./scenarios.js"

for (const size of [2, 3]) {
  const { bare } = onDevices(size)

  describe(`each of ${size} fibers`, () => {
    for (const [title, scenario] of Object.entries(scenarios)) {
      bare(title, () => Effect.flatMap(allRanks(), (ranks) => inEach(ranks, (self) => runScenario(self, scenario))))
    }
  })

  describe(`each of ${size} simulated processes`, () => {
    for (const [title, scenario] of Object.entries(scenarios)) {
      bare(title, () => asProcesses(Array(size).fill((self: Communicator.Communicator) => runScenario(self, scenario))))
    }
  })
}

const addUp = (self: Communicator.Communicator) =>
  Effect.gen(function* () {
    const value = yield* bufferOf("i32", [self.rank + 1])
    yield* Communicator.allReduce(self, { from: value, to: value, op: "sum" })
    return (yield* read(value))[0]
  })

describe("ranks of one thread", () => {
  const { bare } = onDevices(3)

  bare("are in the order of their contexts", () =>
    Effect.gen(function* () {
      const reversed = (yield* contexts).toReversed()
      const ranks = yield* withNccl(Communicator.makeAll(reversed))
      expect(ranks.map(({ context, rank, size }) => [context.device.ordinal, rank, size])).toEqual([
        [2, 0, 3],
        [1, 1, 3],
        [0, 2, 3]
      ])
    })
  )

  bare("work in contexts that are not primary, though not in graphs", () =>
    Effect.gen(function* () {
      const own = yield* Effect.forEach(yield* Device.list, (device) => CudaContext.make(device))
      const ranks = yield* withNccl(Communicator.makeAll(own))
      expect(yield* inEach(ranks, addUp)).toEqual([6, 6, 6])
      yield* inEach(ranks, (self) =>
        Effect.flatMap(bufferOf("i32", [1]), (to) =>
          fails(CudaGraph.capture(Communicator.broadcast(self, { to, root: 0 })), "UnsupportedOperation")
        )
      )
    })
  )

  bare("can be driven by one fiber, with a group", () =>
    Effect.gen(function* () {
      const ranks = yield* allRanks()
      const values = yield* inEach(ranks, ({ rank }) => bufferOf("i32", [rank + 1]))
      yield* Communicator.group(
        ranks.map((self) =>
          Communicator.allReduce(self, { from: values[self.rank], to: values[self.rank], op: "product" })
        )
      )
      expect(yield* Effect.forEach(values, read)).toEqual([[6], [6], [6]])
    })
  )

  bare("queue nothing until the last has arrived, so the others can still load and free", () =>
    Effect.gen(function* () {
      const [first, ...rest] = yield* allRanks()
      const early = yield* fork(inEach([first], addUp))
      yield* Effect.replicateEffect(nextTurn, 50)
      // Each of these waits for the device's running kernels.
      yield* CudaContext.use(Effect.scoped(CudaModule.load(ptx)), first.context)
      yield* CudaContext.synchronize(first.context)
      expect(isRunning(early)).toBe(true)
      expect(yield* inEach(rest, addUp)).toEqual([6, 6])
    })
  )

  bare("join by an id, beside a rank of another process", () =>
    Effect.gen(function* () {
      const id = yield* Communicator.makeId
      const takePart = (rank: number) => Effect.flatMap(Communicator.make({ id, rank, size: 4 }), addUp)
      const here = (yield* contexts).map((context, rank) => CudaContext.use(takePart(rank), context))
      const sums = yield* Effect.all([inOwnProcess(takePart(3)), ...here], { concurrency: "unbounded" })
      expect(sums).toEqual([10, 10, 10, 10])
    }).pipe(withNccl)
  )

  bare("can belong to two communicators, used in one group", () =>
    Effect.gen(function* () {
      const [first, second] = [yield* allRanks(), yield* allRanks()]
      const results = yield* inEach(first, (self) =>
        Effect.gen(function* () {
          const [a, b] = [yield* bufferOf("i32", [self.rank]), yield* bufferOf("i32", [self.rank])]
          yield* Communicator.group([
            Communicator.allReduce(self, { from: a, to: a, op: "max" }),
            Communicator.broadcast(second[self.rank], { to: b, root: 1 })
          ])
          return [...(yield* read(a)), ...(yield* read(b))]
        })
      )
      expect(results).toEqual(Array(3).fill([2, 1]))
    })
  )

  bare("need a device and a rank each, and buffers of their own context", () =>
    Effect.gen(function* () {
      const [first, second] = yield* contexts
      yield* refuses(Communicator.makeAll([first, second, yield* CudaContext.make(first.device)]), "contexts")

      const id = yield* Communicator.makeId
      const make = (context: CudaContext.CudaContext, rank: number, size: number) =>
        CudaContext.use(Communicator.make({ id, rank, size }), context)
      const waiting = yield* fork(make(first, 0, 2))
      yield* Effect.replicateEffect(nextTurn, 50)
      yield* refuses(make(second, 0, 2), "rank")
      yield* refuses(make(second, 1, 3), "size")
      yield* refuses(make(first, 1, 2), "context")
      expect(isRunning(waiting)).toBe(true)

      const self = yield* make(second, 1, 2)
      const elsewhere = yield* CudaContext.use(DeviceBuffer.zeros("f32", 1), first)
      yield* refuses(Communicator.send(self, { from: elsewhere, peer: 0 }), "from")
    }).pipe(withNccl)
  )

  bare("check the lengths of shares, and where a share lies", () =>
    Effect.gen(function* () {
      const [, self] = yield* allRanks()
      const whole = yield* CudaContext.use(DeviceBuffer.zeros("f32", 6), self.context)
      const [othersShare, short] = [yield* DeviceBuffer.slice(whole, 0, 2), yield* DeviceBuffer.slice(whole, 2, 3)]
      yield* fails(Communicator.allGather(self, { from: short, to: whole }), "InvalidArgument", {
        message: "to must be 3 elements long: the 1 of from for each of 3 ranks, but got 6."
      })
      yield* refuses(Communicator.reduceScatter(self, { from: whole, to: short, op: "sum" }), "from")
      yield* fails(Communicator.allGather(self, { from: othersShare, to: whole }), "InvalidArgument", {
        message: "from must be this rank's own share of to (elements 2 to 4), or not overlap it."
      })
      yield* refuses(Communicator.reduceScatter(self, { from: whole, to: othersShare, op: "sum" }), "to")
    })
  )
})

describe("whatever order they arrive in", () => {
  const steps = fc.array(
    fc.record({
      kind: fc.constantFrom("allReduce", "broadcast", "message", "graph"),
      root: fc.nat(2),
      turns: fc.array(fc.nat(6), { minLength: 3, maxLength: 3 }),
      loader: fc.nat(5)
    }),
    { minLength: 4, maxLength: 10 }
  )

  const programs = fc.sample(steps, { seed: 16, numRuns: 25 })

  programs.forEach((program, index) =>
    onDevices(3).bare(`three fibers finish program ${index}`, () =>
      Effect.gen(function* () {
        let expected = [1, 2, 3]
        for (const { kind, root } of program) {
          if (kind === "message") expected[(root + 1) % 3] = expected[root]
          else expected = Array(3).fill(kind === "broadcast" ? expected[root] : expected[0] + expected[1] + expected[2])
        }
        const results = yield* inEach(yield* allRanks(), (self) =>
          Effect.gen(function* () {
            const value = yield* bufferOf("i32", [self.rank + 1])
            const add = Communicator.allReduce(self, { from: value, to: value, op: "sum" })
            const graph = yield* CudaGraph.capture(add)
            for (const { kind, loader, root, turns } of program) {
              const next = (root + 1) % 3
              yield* Effect.replicateEffect(nextTurn, turns[self.rank]!)
              if (loader === self.rank) yield* Effect.scoped(CudaModule.load(ptx))
              if (kind === "allReduce") yield* add
              else if (kind === "graph") yield* CudaGraph.launch(graph)
              else if (kind === "broadcast") yield* Communicator.broadcast(self, { to: value, root })
              else if (self.rank === root) yield* Communicator.send(self, { from: value, peer: next })
              else if (self.rank === next) yield* Communicator.receive(self, { to: value, peer: root })
            }
            return (yield* read(value))[0]
          })
        )
        expect(results).toEqual(expected)
      }).pipe(yieldingEvery(16 + index))
    )
  )
})

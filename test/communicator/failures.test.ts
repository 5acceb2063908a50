/** Ranks that disagree, leave, fault or never come. Every test also requires that nothing leaks. */
import { describe, expect } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer } from "effect"
import {
  Communicator,
  Cuda,
  CudaContext,
  CudaEvent,
  CudaGraph,
  CudaStream,
  DeviceBuffer,
  Kernel,
  Nccl,
  Partition,
  PinnedBuffer,
  PrimaryContext
} from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { fails, loadKernels, manualScope, one, read, warningsOf } from "../support/conformance.js"
import { fork, interrupt, isRunning, wasInterrupted } from "../support/effect.js"
import {
  add,
  allRanks,
  asProcesses,
  aWhile,
  contexts,
  inEach,
  inOwnProcess,
  onDevices,
  ones,
  saying,
  withNccl
} from "./helpers.js"

type Self = Communicator.Communicator

const { bare } = onDevices(2)

type Make = (self: Self, buffer: DeviceBuffer.DeviceBuffer<"i32">) => Effect.Effect<unknown, unknown>

const mismatches: Record<string, readonly [Make, string, Make, string]> = {
  lengths: [
    add,
    "allReduce (sum) of 4 i32",
    (self, buffer) => Effect.flatMap(DeviceBuffer.slice(buffer, 0, 3), (part) => add(self, part)),
    "allReduce (sum) of 3 i32"
  ],
  types: [
    add,
    "allReduce (sum) of 4 i32",
    (self, buffer) =>
      Effect.flatMap(DeviceBuffer.reinterpret(buffer, "f32"), (to) =>
        Communicator.allReduce(self, { from: to, to, op: "sum" })
      ),
    "allReduce (sum) of 4 f32"
  ],
  operations: [add, "(sum)", (self, to) => Communicator.allReduce(self, { from: to, to, op: "max" }), "(max)"],
  roots: [
    (self, to) => Communicator.broadcast(self, { to, root: 0 }),
    "broadcast of 4 i32 with root 0",
    (self, to) => Communicator.broadcast(self, { to, root: 1 }),
    "broadcast of 4 i32 with root 1"
  ],
  "a collective and a message": [
    add,
    "allReduce",
    (self, to) => Communicator.receive(self, { to, peer: 0 }),
    "receive of 4 i32 from rank 0"
  ],
  "two sends": [
    (self, from) => Communicator.send(self, { from, peer: 1 }),
    "send of 4 i32 to rank 1",
    (self, from) => Communicator.send(self, { from, peer: 0 }),
    "send of 4 i32 to rank 0"
  ]
}

describe("calls that do not match are an error that names both", () => {
  for (const [title, [first, firstWords, second, secondWords]] of Object.entries(mismatches)) {
    const takePart = (self: Self) =>
      Effect.gen(function* () {
        const buffer = yield* ones()
        const calling = Effect.andThen([first, second][self.rank](self, buffer), CudaStream.synchronize())
        yield* fails(calling, "InvalidArgument", saying("rank 0 called", firstWords, "rank 1 called", secondWords))
      })
    bare(`${title}, among fibers`, () => Effect.flatMap(allRanks(), (ranks) => inEach(ranks, takePart)))
    bare(`${title}, among processes`, () => asProcesses([takePart, takePart]))
  }

  bare("a message to oneself, outside a group", () =>
    Effect.gen(function* () {
      const [self] = yield* allRanks()
      const from = yield* CudaContext.use(ones(), self.context)
      yield* fails(Communicator.send(self, { from, peer: 0 }), "InvalidArgument", saying("no other end"))
    })
  )
})

describe("a rank of another process", () => {
  /** Runs `survivor` as rank 0. Rank 1 joins, makes no call, and closes when `leave` is run. */
  const besideIdleRank = <A, E, R>(
    survivor: (self: Self, leave: Effect.Effect<unknown>) => Effect.Effect<A, E, R>,
    options?: Communicator.Options
  ) =>
    Effect.flatMap(Deferred.make<void>(), (leaving) => {
      const leave = Deferred.succeed(leaving, undefined)
      return asProcesses<unknown, E, R>(
        [(self) => Effect.ensuring(survivor(self, leave), leave), () => Deferred.await(leaving)],
        options
      )
    })

  const died = saying("Rank 0 failed with ncclRemoteError", "has died")

  bare("that dies fails every wait for the result, or for anything made from it", () =>
    besideIdleRank((self, leave) =>
      Effect.gen(function* () {
        const { increment } = yield* loadKernels
        const [result, derived, unrelated] = [yield* ones(), yield* ones(), yield* ones()]
        const [pinned, event, side] = [
          yield* PinnedBuffer.make("i32", 4),
          yield* CudaEvent.make(),
          yield* CudaStream.make()
        ]
        yield* add(self, result)
        yield* CudaEvent.record(event)
        yield* CudaStream.use(DeviceBuffer.copy({ from: result, to: derived }), side)
        yield* CudaStream.use(Kernel.launch(increment, one, derived, 4), side)
        yield* DeviceBuffer.copy({ from: derived, to: pinned })
        const waits: Array<Effect.Effect<unknown, unknown, CudaContext.CudaContext>> = [
          read(result),
          read(derived),
          PinnedBuffer.synchronize(pinned),
          CudaEvent.synchronize(event),
          CudaStream.synchronize(),
          CudaStream.synchronize(side),
          CudaContext.synchronize(self.context)
        ]
        const waiters = yield* Effect.forEach(waits, (wait) => fork(fails(wait, "DeviceUnavailable", died)))
        yield* aWhile
        expect(waiters.every(isRunning)).toBe(true)
        yield* leave
        expect(new Set(yield* Effect.forEach(waiters, Fiber.join)).size).toBe(1)

        yield* fails(read(derived), "DeviceUnavailable", died)
        yield* fails(add(self, unrelated), "DeviceUnavailable", died)
        // The device is unharmed, and a buffer that is written afresh is good again.
        expect(yield* read(unrelated)).toEqual([1, 1, 1, 1])
        yield* DeviceBuffer.fill(result, 5)
        expect(yield* read(result)).toEqual([5, 5, 5, 5])
        yield* CudaStream.synchronize()
      })
    )
  )

  bare("that dies fails a replay and later launches, though the graph's scope stays open", () =>
    besideIdleRank((self, leave) =>
      Effect.gen(function* () {
        const result = yield* ones()
        const graph = yield* CudaGraph.capture(add(self, result))
        yield* CudaGraph.launch(graph)
        yield* leave
        yield* fails(read(result), "DeviceUnavailable", died)
        yield* fails(CudaGraph.launch(graph), "DeviceUnavailable", died)
      })
    )
  )

  bare("that dies does not spoil what was done before", () =>
    asProcesses([
      (self) =>
        Effect.gen(function* () {
          const [before, after] = [yield* ones(1), yield* ones(1)]
          yield* add(self, before)
          yield* fails(Effect.andThen(add(self, after), read(after)), "DeviceUnavailable")
          expect(yield* read(before)).toEqual([2])
        }),
      (self) => Effect.flatMap(ones(1), (buffer) => add(self, buffer))
    ])
  )

  bare("that never calls is given up on", () =>
    besideIdleRank(
      (self) =>
        Effect.flatMap(ones(), (buffer) =>
          fails(
            Effect.andThen(add(self, buffer), read(buffer)),
            "DeviceUnavailable",
            saying("waited 1 s in allReduce (sum) of 4 i32")
          )
        ),
      { timeout: "1 second" }
    )
  )

  bare("that never calls does not hold up a scope that fails", () =>
    Effect.gen(function* () {
      const id = yield* withNccl(Communicator.makeId)
      const join = (rank: number) => Communicator.make({ id, rank, size: 2, timeout: Infinity })
      yield* Effect.forkScoped(inOwnProcess(Effect.andThen(join(1), Effect.never)))
      const failing = Effect.gen(function* () {
        yield* add(yield* join(0), yield* ones())
        return yield* Effect.fail("unrelated")
      })
      expect(yield* inOwnProcess(Effect.flip(Effect.scoped(failing)))).toBe("unrelated")
    })
  )

  bare("that never receives is logged by a sender that closes without a wait", () =>
    Effect.gen(function* () {
      const sending = (self: Self) => Effect.flatMap(ones(), (from) => Communicator.send(self, { from, peer: 1 }))
      expect(yield* warningsOf(asProcesses([sending, () => Effect.void]))).toEqual([
        expect.stringMatching(/rank 0 closed with calls that never finished.*has died/)
      ])
    })
  )

  bare("that died leaves nothing behind that fails a new communicator", () =>
    Effect.gen(function* () {
      const withPeer = <A, E, R>(peer: Make, body: (self: Self) => Effect.Effect<A, E, R>) =>
        Effect.flatMap(Communicator.makeId, (id) => {
          const join = (rank: number) => Communicator.make({ id, rank, size: 2 })
          const theirs = inOwnProcess(
            Effect.flatMap(join(1), (self) => Effect.flatMap(ones(1), (buffer) => peer(self, buffer)))
          )
          return Effect.all([Effect.scoped(Effect.flatMap(join(0), body)), theirs], { concurrency: 2 })
        })
      const total = (self: Self) => Effect.flatMap(ones(1), (buffer) => Effect.andThen(add(self, buffer), read(buffer)))
      yield* withPeer(
        () => Effect.void,
        (self) => fails(total(self), "DeviceUnavailable")
      )
      const [[, result]] = yield* withPeer(add, (self) => CudaEvent.timed(total(self)))
      expect(result).toEqual([2])
      yield* CudaStream.synchronize()
    }).pipe(Effect.provide(Layer.provideMerge(Nccl.layer(), Cuda.layer())))
  )

  bare("that has another size is an error for both", () =>
    Effect.gen(function* () {
      const id = yield* withNccl(Communicator.makeId)
      const join = (rank: number) =>
        inOwnProcess(fails(Communicator.make({ id, rank, size: 2 + rank }), "InvalidArgument", saying("has size")))
      yield* Effect.all([join(0), join(1)], { concurrency: 2 })
    })
  )
})

describe("a rank of the same thread", () => {
  bare("that one fiber calls after the other times out, and the error's cure works", () =>
    Effect.gen(function* () {
      const calls = Effect.flatMap(allRanks({ timeout: "1 second" }), (ranks) =>
        inEach(ranks, (self) => Effect.map(ones(), (buffer) => ({ buffer, call: add(self, buffer) })))
      )
      const [first, second] = yield* calls
      yield* fails(first.call, "DeviceUnavailable", saying("for rank 1", "Communicator.group"))
      yield* fails(second.call, "DeviceUnavailable", saying("for rank 1"))
      const fresh = yield* calls
      yield* Communicator.group(fresh.map(({ call }) => call))
      expect(yield* read(fresh[1].buffer)).toEqual([2, 2, 2, 2])
    })
  )

  bare("is not timed while its own earlier work runs", () =>
    Effect.gen(function* () {
      const ranks = yield* allRanks({ timeout: "1 second" })
      const buffers = yield* inEach(ranks, () => ones(1))
      const hold = yield* MockDriver.hold()
      yield* Communicator.group(ranks.map((self) => add(self, buffers[self.rank])))
      yield* Effect.sleep("1500 millis")
      yield* hold.release
      expect(yield* read(buffers[0])).toEqual([2])
    })
  )

  bare("that is interrupted while it waits takes its call back", () =>
    Effect.gen(function* () {
      const ranks = yield* allRanks()
      const buffers = yield* inEach(ranks, () => ones(1))
      const early = yield* fork(Communicator.broadcast(ranks[0], { to: buffers[0], root: 0 }))
      yield* aWhile
      expect(wasInterrupted(yield* interrupt(early))).toBe(true)
      yield* inEach(ranks, (self) => add(self, buffers[self.rank]))
      expect(yield* read(buffers[1])).toEqual([2])
    })
  )

  bare("that is interrupted while it waits to capture takes that back too", () =>
    Effect.gen(function* () {
      const ranks = yield* allRanks()
      const buffers = yield* inEach(ranks, () => ones(1))
      const early = yield* fork(CudaContext.use(CudaGraph.capture(add(ranks[0], buffers[0])), ranks[0].context))
      yield* aWhile
      yield* interrupt(early)
      yield* inEach(ranks, (self) => add(self, buffers[self.rank]))
      expect(yield* read(buffers[1])).toEqual([2])
    })
  )

  bare("that cannot start gives its own error, with no wait for the others", () =>
    Effect.gen(function* () {
      const all = yield* contexts
      yield* MockDriver.fail({ call: "cuStreamCreateWithPriority", code: "OUT_OF_MEMORY", nth: 2 })
      yield* fails(withNccl(Communicator.makeAll(all, { timeout: Infinity })), "OutOfMemory")
    })
  )

  for (const how of ["a call", "a graph"]) {
    bare(`that passes on a lost result in ${how} fails the others' results too`, () =>
      Effect.gen(function* () {
        const [lost, sound] = [yield* allRanks(), yield* allRanks()]
        const [buffers, copies] = [yield* inEach(lost, () => ones(1)), yield* inEach(lost, () => ones(1))]
        const passOn = yield* inEach(sound, (self) => {
          const call = Communicator.broadcast(self, { from: buffers[self.rank], to: copies[self.rank], root: 0 })
          return how === "a call" ? Effect.succeed(call) : Effect.map(CudaGraph.capture(call), CudaGraph.launch)
        })
        const hold = yield* MockDriver.hold()
        yield* inEach(lost, (self) => add(self, buffers[self.rank]))
        yield* fails(Communicator.send(lost[0], { from: buffers[0], peer: 0 }), "InvalidArgument")
        yield* hold.release
        yield* Effect.all(passOn, { concurrency: 2 })
        yield* fails(read(copies[1]), "InvalidArgument", saying("do not match"))
      })
    )
  }

  bare("that closes fails those that wait for it, and its own waiting call", () =>
    Effect.gen(function* () {
      const id = yield* Communicator.makeId
      const scopes = [yield* manualScope, yield* manualScope]
      const ranks = yield* Effect.forEach(
        yield* contexts,
        (context, rank) => CudaContext.use(scopes[rank].run(Communicator.make({ id, rank, size: 2 })), context),
        { concurrency: 2 }
      )
      const buffers = yield* inEach(ranks, () => ones(1))
      const waiting = yield* fork(fails(add(ranks[0], buffers[0]), "DeviceUnavailable", saying("Rank 1 is gone")))
      yield* aWhile
      yield* scopes[1].close
      yield* Fiber.join(waiting)
      yield* fails(add(ranks[1], buffers[1]), "ResourceReleased", { resource: "communicator" })
    }).pipe(withNccl)
  )

  bare("whose device faults fails the others, whose devices go on working", () =>
    Effect.gen(function* () {
      const ranks = yield* allRanks()
      const buffers = yield* inEach(ranks, () => ones(1))
      const hold = yield* MockDriver.hold()
      yield* inEach(ranks, (self) => add(self, buffers[self.rank]))
      yield* MockDriver.injectFault({ device: 1 })
      yield* hold.release
      yield* fails(read(buffers[0]), "DeviceUnavailable", saying("Rank 1 is gone", "faulted"))
      yield* fails(read(buffers[1]), "DeviceFault")
      expect(yield* CudaContext.use(Effect.flatMap(ones(1), read), ranks[0].context)).toEqual([1])
    })
  )

  bare("whose context is reset is released with it", () =>
    Effect.gen(function* () {
      const ranks = yield* allRanks()
      const buffers = yield* inEach(ranks, () => ones(1))
      yield* inEach(ranks, (self) => Effect.flatMap(CudaGraph.capture(add(self, buffers[self.rank])), CudaGraph.launch))
      yield* PrimaryContext.unsafeReset(ranks[1].context.device)
      expect(yield* read(buffers[0])).toEqual([2])
      yield* fails(add(ranks[0], buffers[0]), "DeviceUnavailable", saying("Rank 1 is gone"))
    })
  )

  bare("that captures alone is given up on, and a wait for its context meanwhile spoils nothing", () =>
    Effect.gen(function* () {
      const [self] = yield* allRanks({ timeout: "1 second" })
      const capturing = Effect.flatMap(ones(), (buffer) => CudaGraph.capture(add(self, buffer)))
      const fiber = yield* fork(
        fails(
          CudaContext.use(capturing, self.context),
          "DeviceUnavailable",
          saying("for rank 1 to answer allReduce (sum) of 4 i32 in a capture", "a fiber each. If")
        )
      )
      yield* aWhile
      yield* CudaContext.synchronize(self.context)
      yield* Fiber.join(fiber)
    })
  )

  bare("cannot replay its collectives in a partition", () =>
    Effect.flatMap(allRanks(), (ranks) =>
      inEach(ranks, (self) =>
        Effect.gen(function* () {
          const graph = yield* CudaGraph.capture(add(self, yield* ones()))
          const { reserved } = yield* Partition.reserve(16)
          yield* fails(CudaStream.isolated(CudaGraph.launch(graph), { partition: reserved }), "UnsupportedOperation")
          yield* CudaStream.isolated(CudaGraph.launch(graph))
        })
      )
    )
  )
})

describe("the mock's leaks", () => {
  bare("list a communicator that is open", () =>
    Effect.gen(function* () {
      yield* allRanks()
      expect(yield* MockDriver.leaks).toContainEqual({
        kind: "library",
        description: "the communicator of rank 1 on device 1"
      })
    })
  )
})

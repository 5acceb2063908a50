/** A collective's place among other work, and what stays alive while NCCL's own thread queues it. */
import { describe, expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Communicator, CudaContext, CudaGraph, CudaModule, CudaStream, DeviceBuffer } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { fails, ptx, read } from "../support/conformance.js"
import { fork, interrupt, isRunning } from "../support/effect.js"
import { add, allRanks, aWhile, holdNcclThread, inEach, inOwnProcess, onDevices, ones, withNccl } from "./helpers.js"

const { bare, test } = onDevices(2)

const alone = Effect.flatMap(CudaContext.CudaContext, (context) =>
  Effect.map(withNccl(Communicator.makeAll([context])), ([self]) => self)
)

/** Whether work on this buffer is still held up, once everything that can run has run. */
const isHeldUp = (buffer: DeviceBuffer.DeviceBuffer<"i32">) =>
  Effect.flatMap(fork(CudaStream.isolated(read(buffer))), (fiber) => Effect.map(aWhile, () => isRunning(fiber)))

describe("a collective", () => {
  test("follows earlier work on the fiber's stream, though that shares no buffer with it", () =>
    Effect.gen(function* () {
      const [self, unrelated, buffer, stream] = [yield* alone, yield* ones(), yield* ones(), yield* CudaStream.make()]
      yield* MockDriver.hold(stream)
      yield* CudaStream.use(Effect.andThen(DeviceBuffer.fill(unrelated, 0), add(self, buffer)), stream)
      expect(yield* isHeldUp(buffer)).toBe(true)
    }))

  for (const later of ["a fill on the fiber's stream", "a replay of the same rank on another"]) {
    test(`is followed by ${later}, though that shares no buffer with it`, () =>
      Effect.gen(function* () {
        const [self, unrelated, buffer, slow] = [yield* alone, yield* ones(), yield* ones(), yield* CudaStream.make()]
        const [graph, another] = [yield* CudaGraph.capture(add(self, unrelated)), yield* CudaStream.make()]
        yield* CudaStream.synchronize()
        yield* MockDriver.hold(slow)
        yield* CudaStream.use(DeviceBuffer.fill(buffer, 2), slow)
        yield* add(self, buffer)
        const stream = later.includes("fill") ? yield* CudaStream.current : another
        yield* CudaStream.use(
          later.includes("fill") ? DeviceBuffer.fill(unrelated, 0) : CudaGraph.launch(graph),
          stream
        )
        yield* aWhile
        expect(yield* CudaStream.query(stream)).toBe(false)
      }))
  }

  bare("does not hold up another communicator's, if each fiber has a stream of its own", () =>
    Effect.gen(function* () {
      const ids = yield* withNccl(Effect.replicateEffect(Communicator.makeId, 2))
      const takePart = (rank: number) =>
        Effect.gen(function* () {
          const both = yield* Effect.forEach(ids, (id) => Communicator.make({ id, rank, size: 2 }))
          const total = (self: Communicator.Communicator) =>
            CudaStream.isolated(Effect.flatMap(ones(1), (buffer) => Effect.andThen(add(self, buffer), read(buffer))))
          // The two processes call in opposite orders.
          const first = yield* fork(total(both[rank]))
          yield* aWhile
          return [yield* total(both[1 - rank]), yield* Fiber.join(first)]
        })
      expect(yield* Effect.forEach([0, 1], (rank) => inOwnProcess(takePart(rank)), { concurrency: 2 })).toEqual(
        Array(2).fill([[2], [2]])
      )
    })
  )

  bare("in a graph that is updated while its launch waits is refused", () =>
    Effect.gen(function* () {
      const ranks = yield* allRanks()
      const buffers = yield* inEach(ranks, () => ones(1))
      const graphs = yield* inEach(ranks, (self) => CudaGraph.capture(add(self, buffers[self.rank])))
      const early = yield* fork(fails(CudaGraph.launch(graphs[0]), "UnsupportedOperation"))
      yield* aWhile
      yield* CudaGraph.update(graphs[0], DeviceBuffer.fill(buffers[0], 9))
      yield* fails(CudaGraph.launch(graphs[1]), "UnsupportedOperation")
      yield* Fiber.join(early)
      expect(yield* Effect.forEach(buffers, read)).toEqual([[1], [1]])
    })
  )
})

describe("while NCCL's thread has yet to queue a call", () => {
  bare("its buffers and stream can close, and the other rank's call still succeeds", () =>
    Effect.gen(function* () {
      const [first, second] = yield* allRanks()
      const theirs = yield* CudaContext.use(ones(1), second.context)
      const thread = yield* holdNcclThread
      const staying = yield* fork(add(second, theirs))
      const call = Effect.flatMap(Effect.all([ones(1), CudaStream.make()]), ([mine, stream]) =>
        CudaStream.use(add(first, mine), stream)
      )
      const leaving = yield* fork(CudaContext.use(Effect.scoped(call), first.context))
      yield* thread.untilBusy
      yield* interrupt(leaving)
      yield* thread.release
      yield* Fiber.join(staying)
      expect(yield* read(theirs)).toEqual([2])
    })
  )

  bare("for several ranks, no slow call can come between their kernels", () =>
    Effect.gen(function* () {
      const ranks = yield* allRanks()
      const buffers = yield* inEach(ranks, () => ones(1))
      const thread = yield* holdNcclThread
      yield* fork(Communicator.group(ranks.map((self) => add(self, buffers[self.rank]))))
      yield* thread.untilBusy
      const loading = yield* fork(CudaContext.use(CudaModule.load(ptx), ranks[0].context))
      yield* MockDriver.clearCalls
      yield* aWhile
      expect((yield* MockDriver.calls).filter((call) => call.thread !== "main")).toEqual([])
      yield* thread.release
      yield* Fiber.join(loading)
    })
  )

  for (const how of ["queued", "captured"]) {
    for (const isAborted of [false, true]) {
      test(`that is being ${how}, an interruption${isAborted ? " that aborts" : ""} releases nothing that it uses`, () =>
        Effect.gen(function* () {
          const outer = yield* alone
          const thread = yield* holdNcclThread
          const calling = Effect.gen(function* () {
            const call = add(isAborted ? yield* alone : outer, yield* ones(1))
            yield* how === "queued" ? call : CudaGraph.capture(call)
          })
          const fiber = yield* fork(Effect.scoped(calling))
          yield* thread.untilBusy
          const interrupting = yield* fork(interrupt(fiber))
          yield* aWhile
          yield* thread.release
          yield* Fiber.join(interrupting)
          yield* aWhile
          expect(yield* MockDriver.violations).toEqual([])
        }))
    }
  }
})

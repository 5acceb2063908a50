import type { ChildProcess } from "node:child_process"
import { describe, expect } from "@effect/vitest"
import { Effect, Fiber, Layer, Queue } from "effect"
import { Cuda, CudaError, DeviceBuffer } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { forkChild, inProcessOfItsOwn, onMock as inLayer, type StartChild } from "../../examples/supervised/children.js"
import type { ParentsEnd } from "../../examples/supervised/protocol.js"
import * as Supervisor from "../../examples/supervised/Supervisor.js"
import * as Weights from "../../examples/supervised/weights.js"
import { spawn } from "../../examples/support/worker.js"
import { conformance, manualScope, onMock, warningsOf } from "../support/conformance.js"
import { adjustClock, fork, interrupt, itScoped, nextTurn } from "../support/effect.js"

const weights = Weights.load(64, 4)

/** The first value of the answer, or the error's tag. */
const outcomeOf = ({ embed }: Supervisor.Supervisor, tokens: ReadonlyArray<number>) =>
  Effect.match(embed(tokens), { onSuccess: ([first]) => first, onFailure: ({ _tag }) => _tag })

const outcomesOf = (supervisor: Supervisor.Supervisor, requests: ReadonlyArray<ReadonlyArray<number>>) =>
  Effect.forEach(requests, (tokens) => outcomeOf(supervisor, tokens), { concurrency: "unbounded" })

const untilStatus = ({ status }: Supervisor.Supervisor, expected: { ready: number; started: number }) =>
  Effect.gen(function* () {
    while (JSON.stringify(yield* status) !== JSON.stringify(expected)) yield* Effect.sleep(5)
  }).pipe(Effect.timeout("100 seconds"))

const BAD = [Weights.BAD_TOKEN]

conformance("the supervised example", ({ driver, test }) => {
  const startChild = driver.name === "native" ? inProcessOfItsOwn : inLayer

  for (const spares of [0, 1]) {
    test(`fails only the requests that fault, and serves the rest from the same weights, with ${spares} spare`, () =>
      Effect.gen(function* () {
        const loaded = yield* weights
        const supervisor = yield* Supervisor.make({ weights: loaded, startChild, spares })
        expect(yield* supervisor.embed([1, 3])).toEqual([2, 2, 2, 2])
        // Only a child that reads the parent's own memory can see this.
        const firstRow = yield* DeviceBuffer.slice(loaded.table, 0, 4)
        yield* Effect.andThen(DeviceBuffer.fill(firstRow, 100), DeviceBuffer.download(firstRow))

        const outcomes = yield* outcomesOf(supervisor, [[5], BAD, [0], BAD, [0, 2], []])
        expect(outcomes).toEqual([5, "DeviceFault", 100, "DeviceFault", 51, 0])
        const fault = yield* Effect.flip(supervisor.embed(BAD))
        expect(fault).toBeInstanceOf(CudaError.DeviceFault)
        expect(fault).toMatchObject({ codeName: expect.stringContaining("CUDA_ERROR_") })
        yield* untilStatus(supervisor, { ready: 1 + spares, started: 4 + spares })
      }))
  }
})

describe("the supervisor", () => {
  const { test } = onMock()

  /** Children that pass each request through `intercept`, which says whether they get it. */
  const intercepted = (intercept: (tokens: ReadonlyArray<number>) => Effect.Effect<boolean>): StartChild =>
    Effect.map(inLayer, (port): ParentsEnd => ({
      ...port,
      send: (message) =>
        Effect.flatMap(message._tag === "Embed" ? intercept(message.tokens) : Effect.succeed(true), (isPassed) =>
          isPassed ? port.send(message) : Effect.void
        )
    }))

  test("asks nothing of the parent's device over 20 faults", () =>
    Effect.gen(function* () {
      const supervisor = yield* Supervisor.make({ weights: yield* weights, startChild: inLayer })
      yield* MockDriver.clearCalls
      for (let fault = 0; fault < 20; fault++) {
        expect(yield* outcomesOf(supervisor, [BAD, [fault]])).toEqual(["DeviceFault", fault])
      }
      yield* untilStatus(supervisor, { ready: 2, started: 22 })
      expect(yield* MockDriver.calls).toEqual([])
    }))

  itScoped("replaces a child that does not answer", () =>
    Effect.gen(function* () {
      const seen = yield* Queue.unbounded<number>()
      const startChild = intercepted(([first]) => Effect.as(Queue.offer(seen, first!), first !== 13))
      const supervisor = yield* Supervisor.make({ weights: yield* weights, startChild, spares: 0 })
      const answers = yield* fork(outcomesOf(supervisor, [[13], [1]]))
      yield* Effect.all([Queue.take(seen), nextTurn, adjustClock("30 seconds")])
      expect(yield* Fiber.join(answers)).toEqual(["ChildLost", 1])
      expect(yield* supervisor.status).toEqual({ ready: 1, started: 2 })
    }).pipe(Effect.scoped, Effect.provide(Layer.provide(Cuda.layer(), MockDriver.layer())))
  )

  test("keeps answers apart when callers leave, and fails those that still wait when it closes", () =>
    Effect.gen(function* () {
      const [seen, gate] = [yield* Queue.unbounded<number>(), yield* Queue.unbounded<boolean>()]
      const startChild = intercepted(([first]) => Effect.andThen(Queue.offer(seen, first!), Queue.take(gate)))
      const loaded = yield* weights
      const scope = yield* manualScope
      const supervisor = yield* scope.run(Supervisor.make({ weights: loaded, startChild, spares: 0 }))
      const [running, waiting, kept, last] = yield* Effect.forEach([1, 2, 3, 4], (token) =>
        Effect.tap(fork(outcomeOf(supervisor, [token])), () => nextTurn)
      )
      yield* Effect.all([interrupt(running!), interrupt(waiting!), Queue.offerAll(gate, [true, true])])
      expect(yield* Fiber.join(kept!)).toBe(3)
      expect(yield* Effect.replicateEffect(Queue.take(seen), 3)).toEqual([1, 3, 4])
      yield* scope.close
      expect([yield* Fiber.join(last!), yield* outcomeOf(supervisor, [5])]).toEqual(["ChildLost", "ChildLost"])
    }))

  test("fails if a first child cannot start, and tries again if a replacement cannot", () =>
    Effect.gen(function* () {
      let starts = 0
      const startChild = Effect.map(inLayer, (port): ParentsEnd => {
        const isSpoilt = ++starts % 2 === 1
        return {
          ...port,
          send: (message) =>
            port.send(
              isSpoilt && message._tag === "Start" ? { ...message, table: { ...message.table, data: "" } } : message
            )
        }
      })
      const options = { weights: yield* weights, startChild, spares: 0 }
      const error = yield* Effect.flip(Effect.scoped(Supervisor.make(options)))
      expect(error).toMatchObject({ _tag: "ChildFailed", reason: "InvalidArgument" })
      const warnings = yield* Effect.gen(function* () {
        expect(yield* outcomesOf(yield* Supervisor.make(options), [BAD, [1]])).toEqual(["DeviceFault", 1])
      }).pipe(warningsOf)
      expect(warnings).toEqual([expect.stringContaining("A child did not start: handle is damaged")])
    }))

  test("replaces real processes that fault or are killed, and leaves none behind", () =>
    Effect.gen(function* () {
      const processes: Array<ChildProcess> = []
      const startChild: StartChild = spawn(() => {
        processes.push(forkChild(new URL("supervisedChild.ts", import.meta.url)))
        return processes.at(-1)!
      })
      const loaded = yield* weights
      const scope = yield* manualScope
      const options = { weights: loaded, startChild, spares: 0, timeoutMs: 100_000 }
      const supervisor = yield* scope.run(Supervisor.make(options))
      expect(yield* outcomesOf(supervisor, [[1], BAD, [2]])).toEqual([1, "DeviceFault", 2])
      // A stopped process cannot answer, so it dies with the request in hand.
      processes[1]!.kill("SIGSTOP")
      const answers = yield* fork(outcomesOf(supervisor, [[3], [4]]))
      yield* Effect.replicateEffect(nextTurn, 10)
      processes[1]!.kill("SIGKILL")
      expect(yield* Fiber.join(answers)).toEqual(["ChildLost", 4])
      yield* scope.close
      expect(processes.map(({ exitCode, signalCode }) => (exitCode ?? signalCode) !== null)).toEqual([true, true, true])
    }))
})

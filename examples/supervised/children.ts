/** The two ways to start a child. Either ends when its scope closes. */
import { type ChildProcess, fork } from "node:child_process"
import { Effect, Fiber, Queue, type Scope } from "effect"
import { MockDriver } from "effect-cuda/testing"
import { spawn } from "../support/worker.js"
import * as Child from "./Child.js"
import type { Embed, ParentsEnd, Reply, Start } from "./protocol.js"

export type StartChild = Effect.Effect<ParentsEnd, never, Scope.Scope>

export const forkChild = (entry = new URL("childMain.ts", import.meta.url)): ChildProcess =>
  fork(entry, { execArgv: ["--import", "tsx"] })

/** A process of its own, on the GPU. A worker thread would not do: a fault spoils the device for the whole process. */
export const inProcessOfItsOwn: StartChild = spawn(forkChild)

/** A fiber with a `MockDriver` Layer of its own. The mock takes each Layer for a process, and faults them apart. */
export const onMock: StartChild = Effect.gen(function* () {
  const requests = yield* Queue.unbounded<Start | Embed>()
  const replies = yield* Queue.unbounded<Reply>()
  const child = yield* Child.serve({
    send: (reply) => Effect.asVoid(Queue.offer(replies, reply)),
    receive: Queue.take(requests),
    closed: Effect.never
  }).pipe(Effect.provide(MockDriver.layer()), Effect.forkScoped)
  return {
    send: (request) => Effect.asVoid(Queue.offer(requests, request)),
    receive: Queue.take(replies),
    closed: Effect.asVoid(Fiber.await(child))
  }
})

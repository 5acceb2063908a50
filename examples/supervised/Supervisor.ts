/**
 * Gives requests to a child one at a time, so that a fault is always that of the request in hand. A child that faults,
 * dies or hangs is replaced, and a spare that has already started takes over meanwhile.
 */
import { Data, Deferred, Effect, Exit, Queue } from "effect"
import { CudaError, Ipc } from "effect-cuda"
import type { StartChild } from "./children.js"
import type { Embed, Failed, ParentsEnd, Start } from "./protocol.js"
import type { Weights } from "./weights.js"

/** The child died or did not answer in time, or the supervisor was closed. */
export class ChildLost extends Data.TaggedError("ChildLost")<{ readonly message: string }> {}

/** The child reported an error that does not spoil its device. `reason` is the tag of that `CudaError`. */
export class ChildFailed extends Data.TaggedError("ChildFailed")<{
  readonly reason: CudaError.CudaError["_tag"]
  readonly message: string
}> {}

export type RequestError = CudaError.DeviceFault | ChildLost | ChildFailed

export interface Options {
  readonly weights: Weights
  readonly startChild: StartChild
  /** Children that wait to take over; 1 by default. With none, requests wait for a new child to start. */
  readonly spares?: number
  /** How long a child may take to start, or to answer a request; 30 seconds by default. */
  readonly timeoutMs?: number
}

export interface Supervisor {
  /** The mean of these rows of the table. */
  readonly embed: (tokens: ReadonlyArray<number>) => Effect.Effect<ReadonlyArray<number>, RequestError>
  /** `ready` counts the children that can take a request now, and `started` all that ever could. */
  readonly status: Effect.Effect<{ readonly ready: number; readonly started: number }>
}

interface Job {
  readonly tokens: ReadonlyArray<number>
  readonly result: Deferred.Deferred<ReadonlyArray<number>, RequestError>
}

interface Child {
  readonly port: ParentsEnd
  /** Completing it ends the child. */
  readonly retired: Deferred.Deferred<void>
}

/** The pause before another try, when a replacement fails to start. */
const RETRY_MS = 500

const errorOf = ({ details, tag }: Failed): RequestError =>
  tag === "DeviceFault"
    ? new CudaError.DeviceFault(details)
    : new ChildFailed({ reason: tag, message: details.message })

const lost = (message: string) => Effect.fail(new ChildLost({ message }))

const ask = Effect.fnUntraced(function* (port: ParentsEnd, message: Start | Embed, timeoutMs: number) {
  yield* port.send(message)
  const reply = yield* port.receive.pipe(
    Effect.raceFirst(Effect.andThen(port.closed, lost("the child ended before it answered"))),
    Effect.raceFirst(Effect.andThen(Effect.sleep(timeoutMs), lost(`the child gave no answer in ${timeoutMs} ms`)))
  )
  return reply._tag === "Done" ? reply.values : yield* errorOf(reply)
})

/**
 * Waits until every child is ready, and fails if one cannot start. The children end when the scope closes. So load the
 * weights before this, in the same scope or an outer one, and they outlive every import.
 */
export const make = Effect.fnUntraced(function* ({ spares = 1, startChild, timeoutMs = 30_000, weights }: Options) {
  const start: Start = { _tag: "Start", table: yield* Ipc.exportBuffer(weights.table), width: weights.width }
  const jobs = yield* Queue.unbounded<Job>()
  const closed = yield* Deferred.make<never, ChildLost>()
  /** The children that are ready, oldest first. The first takes the requests. */
  const ready = new Set<Child>()
  const arrivals = yield* Queue.sliding<void>(1)
  let started = 0

  const retire = (child: Child) =>
    Effect.suspend(() => {
      ready.delete(child)
      return Deferred.succeed(child.retired, undefined)
    })

  /** One child's life. It fails if the child does not start. */
  const runChild = Effect.fnUntraced(function* (onReady: Effect.Effect<unknown>) {
    const child: Child = { port: yield* startChild, retired: yield* Deferred.make<void>() }
    yield* ask(child.port, start, timeoutMs)
    started++
    ready.add(child)
    yield* Effect.andThen(Queue.offer(arrivals, undefined), onReady)
    yield* Effect.raceFirst(Deferred.await(child.retired), child.port.closed)
    yield* retire(child)
  }, Effect.scoped)

  const replaceChild = Effect.matchEffect(runChild(Effect.void), {
    onSuccess: () => Effect.void,
    onFailure: ({ message }) =>
      Effect.andThen(Effect.logWarning(`A child did not start: ${message}`), Effect.sleep(RETRY_MS))
  })

  /** Keeps one child going, and gives what says whether the first of them started. */
  const keepChild = Effect.gen(function* () {
    const first = yield* Deferred.make<void, RequestError>()
    yield* Effect.matchEffect(runChild(Deferred.succeed(first, undefined)), {
      onSuccess: () => Effect.forever(replaceChild),
      onFailure: (error) => Deferred.fail(first, error)
    }).pipe(Effect.forkScoped)
    return first
  })

  const oldestChild = Effect.gen(function* () {
    for (;;) {
      const [child] = ready
      if (child !== undefined) return child
      yield* Queue.take(arrivals)
    }
  })

  const serveNext = Effect.gen(function* () {
    const { result, tokens } = yield* Queue.take(jobs)
    const child = yield* oldestChild
    // Its caller may have stopped waiting.
    if (yield* Deferred.isDone(result)) return
    const exit = yield* ask(child.port, { _tag: "Embed", tokens }, timeoutMs).pipe(
      Effect.tapError((error) => (error._tag === "ChildFailed" ? Effect.void : retire(child))),
      Effect.exit
    )
    yield* Deferred.done(result, exit)
  })

  for (const first of yield* Effect.replicateEffect(keepChild, 1 + spares)) yield* Deferred.await(first)
  yield* Effect.forkScoped(Effect.forever(serveNext))
  yield* Effect.addFinalizer(() =>
    Deferred.done(closed, Exit.fail(new ChildLost({ message: "the supervisor was closed" })))
  )

  const supervisor: Supervisor = {
    embed: Effect.fnUntraced(function* (tokens) {
      const result = yield* Deferred.make<ReadonlyArray<number>, RequestError>()
      return yield* Queue.offer(jobs, { tokens, result }).pipe(
        Effect.andThen(Deferred.await(result)),
        Effect.raceFirst(Deferred.await(closed)),
        Effect.ensuring(Deferred.interrupt(result))
      )
    }),
    status: Effect.sync(() => ({ ready: ready.size, started }))
  }
  return supervisor
})

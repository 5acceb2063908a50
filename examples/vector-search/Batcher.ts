/** Gathers single requests into batches, and runs one batch at a time. */
import { Clock, Data, Deferred, Duration, Effect, Exit, Fiber, Queue, type Scope } from "effect"

export interface Options {
  /** A batch starts as soon as this many requests wait... */
  readonly maxBatch: number
  /** ...or the oldest has waited this long. */
  readonly maxDelay: Duration.Duration
  /** Requests that may wait, besides those of the running batch. */
  readonly capacity: number
}

export class Unavailable extends Data.TaggedError("Unavailable")<{ readonly message: string }> {}

export interface Stats {
  readonly waiting: number
  readonly running: number
  readonly batches: number
  readonly answered: number
  readonly failed: number
  readonly refused: number
  readonly cancelled: number
}

export interface Batcher<I, O, E> {
  /** Interrupting it gives up its place in the queue. A batch that nobody waits for any more is interrupted too. */
  readonly submit: (input: I) => Effect.Effect<O, E | Unavailable>
  /** Refuses new requests, and waits until the accepted ones are answered. Closing the scope does the same. */
  readonly drain: Effect.Effect<void>
  readonly stats: Effect.Effect<Stats>
}

interface Request<I, O, E> {
  readonly input: I
  /** On the `Clock`, in nanoseconds. */
  readonly due: bigint
  readonly answer: Deferred.Deferred<O, E>
}

/** `run` gives one output for each input, in order. */
export const make = <I, O, E>(
  run: (inputs: ReadonlyArray<I>) => Effect.Effect<ReadonlyArray<O>, E>,
  { capacity, maxBatch, maxDelay }: Options
): Effect.Effect<Batcher<I, O, E>, never, Scope.Scope> =>
  Effect.gen(function* () {
    if (![capacity, maxBatch].every((size) => Number.isInteger(size) && size >= 1)) {
      return yield* Effect.die(new RangeError("capacity and maxBatch must be integers of at least 1"))
    }
    const delay = BigInt(Math.round(Duration.toMillis(maxDelay) * 1e6))
    const waiting = new Set<Request<I, O, E>>()
    const running = new Set<Request<I, O, E>>()
    const counts = { batches: 0, answered: 0, failed: 0, refused: 0, cancelled: 0 }
    // It keeps one signal, so a change is not missed even if the worker has not begun to wait for it.
    const changes = yield* Queue.dropping<void>(1)
    const signalChange = Effect.asVoid(Queue.offer(changes, undefined))
    let abandonBatch = Effect.void
    let draining = false

    const isFull = () => waiting.size >= Math.min(maxBatch, capacity)

    const enter = (request: Request<I, O, E>) =>
      Effect.suspend((): Effect.Effect<void, Unavailable> => {
        if (draining || waiting.size >= capacity) {
          counts.refused++
          const message = draining ? "the server is shutting down" : "the queue is full. Try again shortly"
          return Effect.fail(new Unavailable({ message }))
        }
        waiting.add(request)
        return waiting.size === 1 || isFull() ? signalChange : Effect.void
      })

    /** A request that was answered is in neither set any more. */
    const leave = (request: Request<I, O, E>) =>
      Effect.suspend(() => {
        const wasRunning = running.delete(request)
        if (wasRunning || waiting.delete(request)) counts.cancelled++
        return wasRunning && running.size === 0 ? abandonBatch : Effect.void
      })

    const submit = Effect.fnUntraced(function* (input: I) {
      const request = { input, due: (yield* Clock.currentTimeNanos) + delay, answer: yield* Deferred.make<O, E>() }
      return yield* Effect.acquireUseRelease(
        enter(request),
        () => Deferred.await(request.answer),
        () => leave(request)
      )
    })

    const answer = (batch: ReadonlyArray<Request<I, O, E>>, exit: Exit.Exit<ReadonlyArray<O>, E>) =>
      Effect.forEach(batch, (request, index) => {
        if (running.delete(request)) counts[Exit.isSuccess(exit) ? "answered" : "failed"]++
        return Deferred.done(
          request.answer,
          Exit.map(exit, (outputs) => outputs[index]!)
        )
      })

    const runBatch = Effect.gen(function* () {
      const abandoned = yield* Deferred.make<void>()
      abandonBatch = Effect.asVoid(Deferred.succeed(abandoned, undefined))
      const batch = Array.from(waiting).slice(0, maxBatch)
      if (batch.length === 0) return
      for (const request of batch) {
        waiting.delete(request)
        running.add(request)
      }
      counts.batches++
      const outputs = Effect.suspend(() => run(batch.map((request) => request.input)))
      const answered = Effect.flatMap(Effect.exit(outputs), (exit) => answer(batch, exit))
      yield* Effect.raceFirst(answered, Deferred.await(abandoned))
    })

    const work = Effect.gen(function* () {
      while (!draining || waiting.size > 0) {
        const now = yield* Clock.currentTimeNanos
        const [oldest] = waiting
        if (oldest === undefined) yield* Queue.take(changes)
        else if (draining || isFull() || oldest.due <= now) yield* runBatch
        else yield* Effect.raceFirst(Queue.take(changes), Effect.sleep(Duration.nanos(oldest.due - now)))
      }
    })

    const worker = yield* work.pipe(Effect.interruptible, Effect.forkScoped)
    const drain = Effect.suspend(() => {
      draining = true
      return Effect.andThen(signalChange, Effect.asVoid(Fiber.await(worker)))
    })
    yield* Effect.addFinalizer(() => drain)

    const stats = Effect.sync(() => ({ waiting: waiting.size, running: running.size, ...counts }))
    return { submit, drain, stats }
  })

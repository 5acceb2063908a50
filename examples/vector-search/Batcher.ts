/** Gathers single requests into batches, and runs one batch at a time. */
import { Clock, Data, Duration, Effect, Exit, Fiber, type Scope } from "effect"

export interface Options {
  /** A batch starts as soon as this many requests wait... */
  readonly maxBatch: number
  /** ...or the oldest has waited this long. */
  readonly maxDelay: Duration.DurationInput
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
  readonly resume: (answer: Effect.Effect<O, E>) => void
}

/** `run` gives one output for each input, in order. */
export const make = <I, O, E>(
  run: (inputs: ReadonlyArray<I>) => Effect.Effect<ReadonlyArray<O>, E>,
  { capacity, maxBatch, maxDelay }: Options
): Effect.Effect<Batcher<I, O, E>, never, Scope.Scope> =>
  Effect.gen(function* () {
    if (![capacity, maxBatch].every((size) => Number.isInteger(size) && size >= 1)) {
      return yield* Effect.dieMessage("capacity and maxBatch must be integers of at least 1")
    }
    const clock = yield* Clock.clockWith(Effect.succeed)
    const delay = Duration.unsafeToNanos(maxDelay)
    const waiting = new Set<Request<I, O, E>>()
    const running = new Set<Request<I, O, E>>()
    const counts = { batches: 0, answered: 0, failed: 0, refused: 0, cancelled: 0 }
    const changed = yield* Effect.makeLatch()
    const abandoned = yield* Effect.makeLatch()
    let draining = false

    const isFull = () => waiting.size >= Math.min(maxBatch, capacity)

    const submit = (input: I) =>
      Effect.async<O, E | Unavailable>((resume) => {
        if (draining || waiting.size >= capacity) {
          counts.refused++
          const message = draining ? "the server is shutting down" : "the queue is full. Try again shortly"
          return resume(Effect.fail(new Unavailable({ message })))
        }
        const request = { input, due: clock.unsafeCurrentTimeNanos() + delay, resume }
        waiting.add(request)
        if (waiting.size === 1 || isFull()) changed.unsafeOpen()
        return Effect.sync(() => {
          const wasRunning = running.delete(request)
          if (wasRunning || waiting.delete(request)) counts.cancelled++
          if (wasRunning && running.size === 0) abandoned.unsafeOpen()
        })
      })

    const runBatch = Effect.suspend(() => {
      const batch = Array.from(waiting).slice(0, maxBatch)
      for (const request of batch) {
        waiting.delete(request)
        running.add(request)
      }
      counts.batches++
      abandoned.unsafeClose()
      const answer = (exit: Exit.Exit<ReadonlyArray<O>, E>) =>
        batch.forEach((request, index) => {
          if (!running.delete(request)) return
          counts[Exit.isSuccess(exit) ? "answered" : "failed"]++
          request.resume(Exit.map(exit, (outputs) => outputs[index]!))
        })
      const outputs = Effect.suspend(() => run(batch.map((request) => request.input)))
      return Effect.raceFirst(Effect.map(Effect.exit(outputs), answer), abandoned.await)
    })

    // It looks and decides in one synchronous step, so it cannot miss a change.
    const step = Effect.suspend(() => {
      changed.unsafeClose()
      const [oldest] = waiting
      if (oldest === undefined) return draining ? Effect.interrupt : changed.await
      const left = oldest.due - clock.unsafeCurrentTimeNanos()
      if (draining || isFull() || left <= 0n) return runBatch
      return Effect.raceFirst(changed.await, Effect.sleep(Duration.nanos(left)))
    })

    const worker = yield* Effect.forever(step).pipe(Effect.interruptible, Effect.forkScoped)
    const drain = Effect.suspend(() => {
      draining = true
      changed.unsafeOpen()
      return Effect.asVoid(Fiber.await(worker))
    })
    yield* Effect.addFinalizer(() => drain)

    const stats = Effect.sync(() => ({ waiting: waiting.size, running: running.size, ...counts }))
    return { submit, drain, stats }
  })

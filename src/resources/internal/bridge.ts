/** From the engine's tasks and thrown errors to effects and tagged errors. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { identity } from "effect/Function"
import { Job } from "../../engine/scheduling/Job.js"
import type { Task } from "../../engine/scheduling/task.js"
import { isCudaError, type ResourceError } from "../../errors/CudaError.js"
import { toTagged } from "../../errors/tagged.js"
import { callback, type Caller, withCaller } from "./adapter/index.js"

/** A device's fault is one object. Once a fiber or the log has had it, the releases that trip on it stay quiet. */
const reported = new WeakSet<object>()

/**
 * A failure for a plain error of ours, whose tag the caller's signature must list in `E`, and a defect for anything
 * else. An error that is already tagged came from a user's callback, and could have any tag, so it is a defect too.
 */
export const failure = <E>(thrown: unknown): Exit.Exit<never, E> => {
  const error = toTagged(thrown)
  if (error === thrown || !isCudaError(error)) return Exit.die(error)
  reported.add(error)
  return Exit.fail(error as E)
}

/** Whether a fiber or the log has had this plain error. */
export const isReported = (thrown: Error): boolean => reported.has(toTagged(thrown) as object)

export const logFailedRelease = (what: string, thrown: unknown): Effect.Effect<void> =>
  Effect.suspend(() => {
    const error = toTagged(thrown)
    if (isCudaError(error)) {
      if (reported.has(error)) return Effect.void
      reported.add(error)
    }
    const reason = error instanceof Error ? error.message : String(error)
    const article = what === "event" ? "an" : "a"
    return Effect.logWarning(`effect-cuda could not release ${article} ${what}, which may leak: ${reason}`)
  })

/** One synchronous step. */
export const attempt = <A, E = ResourceError>(step: () => A): Effect.Effect<A, E> =>
  Effect.suspend(() => {
    try {
      return Exit.succeed(step())
    } catch (thrown) {
      return failure<E>(thrown)
    }
  })

/** One synchronous step that sees the fiber, and gives the effect to go on with. What it throws is a failure. */
export const withChecks = <A, E, R>(step: (caller: Caller) => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  withCaller((caller) => {
    try {
      return step(caller)
    } catch (thrown) {
      return failure<E>(thrown)
    }
  })

const exitOf = <A, E>(job: Job<A>): Exit.Exit<A, E> =>
  job.state === "succeeded" ? Exit.succeed(job.value) : failure<E>(job.error)

const awaitJob = <A, E>(job: Job<A>): Effect.Effect<A, E> =>
  callback<A, E>((resume) =>
    job.onEnd(() => {
      if (job.state !== "cancelled") resume(exitOf(job))
    })
  )

/** What `Effect.uninterruptibleMask` gives: it makes an effect as interruptible as the caller was. */
export type Restore = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/**
 * Starts a job and waits for it. `abandon` gets the job if the wait is interrupted. Call this where interruption is
 * masked, so that it cannot land between starting the job and watching for it.
 */
export const supervise = <A, E>(
  restore: Restore,
  start: (caller: Caller) => Job<A>,
  abandon: (job: Job<A>) => Effect.Effect<void>
): Effect.Effect<A, E> =>
  withCaller<A, E>((caller) => {
    let job: Job<A>
    try {
      job = start(caller)
    } catch (thrown) {
      return failure<E>(thrown)
    }
    if (job.state !== "running") return exitOf(job)
    return Effect.onInterrupt(restore(awaitJob<A, E>(job)), () => abandon(job))
  })

const cancel = (job: Job<unknown>) => Effect.sync(() => job.cancel())

/** Runs a task. Interruption cancels it where it waits. */
export const run = <A, E = ResourceError>(task: (caller: Caller) => Task<A>): Effect.Effect<A, E> =>
  Effect.uninterruptibleMask((restore) => supervise<A, E>(restore, (caller) => new Job(task(caller)), cancel))

/**
 * A cheaper `run`, for a task that does no harm by going on unwatched. It has no mask, so an interruption that lands just
 * after the task has started does not cancel it.
 */
export const runUnmasked = <A, E = ResourceError>(task: (caller: Caller) => Task<A>): Effect.Effect<A, E> =>
  supervise<A, E>(identity, (caller) => new Job(task(caller)), cancel)

/** A span costs as much as six launches, so only slow operations get one. */
export const traced =
  (name: string, attributes?: Record<string, unknown>) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.withSpan(effect, name, { attributes, captureStackTrace: false })

/** From tasks and thrown errors to effects and tagged errors. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { RuntimeFiber } from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import type { Scope } from "effect/Scope"
import { classify, invalidArgument } from "../../errors/classify.js"
import { isCudaError, type ResourceError } from "../../errors/CudaError.js"
import { ArgumentError, CallError } from "../../errors/thrown.js"
import type { Releasable } from "../../engine/Resource.js"
import { Job, type Task } from "../../engine/scheduling/task.js"

export type Caller = Pick<RuntimeFiber<unknown, unknown>, "currentContext">

/** A device's fault is one object. Once a fiber or the log has had it, the releases that trip on it stay quiet. */
const reported = new WeakSet<object>()

const toTagged = (thrown: unknown): unknown => {
  if (thrown instanceof CallError) return classify(thrown)
  return thrown instanceof ArgumentError ? invalidArgument(thrown) : thrown
}

/** A failure for an error of ours, which the caller's signature must list as `E`, and a defect for anything else. */
export const failure = <E>(thrown: unknown): Exit.Exit<never, E> => {
  const error = toTagged(thrown)
  if (!isCudaError(error)) return Exit.die(error)
  reported.add(error)
  return Exit.fail(error as E)
}

/** One synchronous step. */
export const attempt = <A, E = ResourceError>(step: () => A): Effect.Effect<A, E> =>
  Effect.suspend(() => {
    try {
      return Exit.succeed(step())
    } catch (thrown) {
      return failure<E>(thrown)
    }
  })

const exitOf = <A, E>(job: Job<A>): Exit.Exit<A, E> =>
  job.state === "succeeded" ? Exit.succeed(job.value) : failure<E>(job.error)

const awaitJob = <A, E>(job: Job<A>): Effect.Effect<A, E> =>
  Effect.async<A, E>((resume) =>
    job.onEnd(() => {
      if (job.state !== "cancelled") resume(exitOf(job))
    })
  )

type Restore = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** Call where interruption is masked, so that it cannot land between starting a job and watching for it. */
const supervise = <A, E>(
  restore: Restore,
  start: (caller: Caller) => Job<A>,
  abandon: (job: Job<A>) => Effect.Effect<void>
): Effect.Effect<A, E> =>
  Effect.withFiberRuntime<A, E>((fiber) => {
    let job: Job<A>
    try {
      job = start(fiber)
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

export const logFailedRelease = (what: string, thrown: unknown): Effect.Effect<void> =>
  Effect.suspend(() => {
    const error = toTagged(thrown)
    if (isCudaError(error)) {
      if (reported.has(error)) return Effect.void
      reported.add(error)
    }
    const reason = error instanceof Error ? error.message : String(error)
    return Effect.logWarning(`effect-cuda could not release a ${what}, which may leak: ${reason}`)
  })

/** When a job ends, runs an effect with this fiber's logger and services, though the fiber may be long gone. */
const afterwards = (job: Job<unknown>, effect: Effect.Effect<void>): Effect.Effect<void> =>
  Effect.map(Effect.runtime(), (runtime) => job.onEnd(() => Runtime.runFork(runtime)(Effect.uninterruptible(effect))))

const report = (what: string, job: Job<unknown>): Effect.Effect<void> =>
  Effect.suspend(() => (job.state === "failed" ? logFailedRelease(what, job.error) : Effect.void))

/** Releases now, and returns what is left to do, if anything. */
const startRelease = (resource: Releasable): Effect.Effect<void> | undefined => {
  const inBackground = resource.ended === undefined && resource.wouldWait
  const job = resource.release()
  if (job === undefined || job.state === "succeeded") return undefined
  if (job.state === "running" && inBackground) return afterwards(job, report(resource.kind, job))
  return Effect.zipRight(
    run<void, never>(() => job.settled()),
    report(resource.kind, job)
  )
}

/** A scope never waits for the GPU: a release that would have to goes on in the background, and its context waits. */
const finalize = (resource: Releasable): Effect.Effect<void> =>
  Effect.suspend(() => startRelease(resource) ?? Effect.void)

/** An interrupted acquisition runs to its end, and what it made is released. */
const releaseOnArrival = (job: Job<Releasable>): Effect.Effect<void> =>
  afterwards(
    job,
    Effect.suspend(() => (job.state === "succeeded" ? finalize(job.value) : Effect.void))
  )

/** A scoped resource whose acquisition can be interrupted. */
export const acquire = <A extends Releasable, E = ResourceError>(
  start: (caller: Caller) => Job<A>
): Effect.Effect<A, E, Scope> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(supervise<A, E>(restore, start, releaseOnArrival), finalize)
  )

const useThenRelease = <S extends Releasable, A, E, R>(
  restore: Restore,
  resource: S,
  use: (resource: S) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => {
  const end = (exit: Exit.Exit<A, E>) => {
    const rest = startRelease(resource)
    return rest === undefined ? exit : Effect.zipRight(rest, exit)
  }
  let body: Effect.Effect<A, E, R>
  try {
    body = restore(use(resource))
  } catch (defect) {
    return end(Exit.die(defect))
  }
  return Effect.matchCauseEffect(body, {
    onFailure: (cause) => end(Exit.failCause(cause)),
    onSuccess: (value) => end(Exit.succeed(value))
  })
}

/** A resource for one effect, with no scope. `start` gives the resource, or the job that will. */
export const bracket = <S extends Releasable, A, E, R>(
  start: (caller: Caller) => S | Job<S>,
  use: (resource: S) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | ResourceError, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.withFiberRuntime<A, E | ResourceError, R>((fiber) => {
      let started: S | Job<S>
      try {
        started = start(fiber)
      } catch (thrown) {
        return failure(thrown)
      }
      if (!(started instanceof Job)) return useThenRelease(restore, started, use)
      const job = started
      return Effect.flatMap(
        supervise<S, ResourceError>(restore, () => job, releaseOnArrival),
        (resource) => useThenRelease(restore, resource, use)
      )
    })
  )

/** A span costs as much as six launches, so only slow operations get one. */
export const traced =
  (name: string, attributes?: Record<string, unknown>) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.withSpan(effect, name, { attributes, captureStackTrace: false })

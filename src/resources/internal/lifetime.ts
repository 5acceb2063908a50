/**
 * The two halves of a resource's `Effect.acquireRelease`. Acquiring can wait for the driver, so unlike most it can be
 * interrupted. That is why each resource wraps it in `Effect.uninterruptibleMask`, and passes `restore` in.
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import type { ContextImpl } from "../../engine/context/Context.js"
import type { Releasable } from "../../engine/Resource.js"
import { Job } from "../../engine/scheduling/Job.js"
import type { Task } from "../../engine/scheduling/task.js"
import type { ResourceError } from "../../errors/CudaError.js"
import type { CudaContext } from "../CudaContext.js"
import { type Caller, detachedRunner, withCaller } from "./adapter/index.js"
import { failure, logFailedRelease, type Restore, run, supervise } from "./bridge.js"
import { pauseAfterRelease } from "./releasePace.js"
import { contextIn } from "./services.js"

/** Runs an effect when a job ends, with this fiber's logger and services. */
const afterwards = (job: Job<unknown>, effect: Effect.Effect<void>): Effect.Effect<void> =>
  Effect.map(detachedRunner, (runDetached) => job.onEnd(() => runDetached(Effect.uninterruptible(effect))))

const logIfFailed = (what: string, job: Job<unknown>): Effect.Effect<void> =>
  Effect.suspend(() => (job.state === "failed" ? logFailedRelease(what, job.error) : Effect.void))

/** Releases now, and returns what is left to do, if anything. */
const startRelease = (resource: Releasable): Effect.Effect<void> | undefined => {
  const inBackground = resource.ended === undefined && resource.releasesInBackground()
  const job = resource.release()
  if (job === undefined || job.state === "succeeded") return undefined
  const report = logIfFailed(resource.kind, job)
  if (job.state === "running" && inBackground) return afterwards(job, report)
  const finished = run<void, never>(() => job.settled())
  return Effect.flatMap(finished, () => report)
}

/** Releases the resources, last first, and empties the list. */
export const releaseAll = (resources: Array<Releasable>): Effect.Effect<void> =>
  Effect.suspend(() => {
    for (let resource = resources.pop(); resource !== undefined; resource = resources.pop()) {
      const steps = [startRelease(resource), pauseAfterRelease()].filter((step) => step !== undefined)
      if (steps.length > 0) return Effect.flatMap(Effect.all(steps, { discard: true }), () => releaseAll(resources))
    }
    return Effect.void
  })

/** Ends the resource's use at once. If the GPU still uses it, it is freed in the background, and its context waits. */
export const release = (resource: Releasable): Effect.Effect<void> => releaseAll([resource])

/** An interrupted acquisition runs to its end, and what it made is released. */
const releaseOnArrival = (job: Job<Releasable>): Effect.Effect<void> =>
  afterwards(
    job,
    Effect.suspend(() => (job.state === "succeeded" ? release(job.value) : Effect.void))
  )

/** Acquires a resource that belongs to no context. */
export const acquire = <A extends Releasable, E>(
  restore: Restore,
  make: (caller: Caller) => Task<A>
): Effect.Effect<A, E> => supervise<A, E>(restore, (caller) => new Job(make(caller)), releaseOnArrival)

/** Acquires a resource of a given context. `start` must get its job from that context's `acquire`. */
export const acquireWith = <A extends Releasable>(
  restore: Restore,
  start: () => Job<A>
): Effect.Effect<A, ResourceError> => supervise<A, ResourceError>(restore, start, releaseOnArrival)

/** Acquires a resource of the `CudaContext` service. */
export const acquireInContext = <A extends Releasable, E = ResourceError>(
  restore: Restore,
  make: (context: ContextImpl, caller: Caller) => Task<A>
): Effect.Effect<A, E, CudaContext> => {
  const start = (caller: Caller) => {
    const context = contextIn(caller)
    return context.acquire(make(context, caller))
  }
  return supervise<A, E>(restore, start, releaseOnArrival)
}

export const logFailures = (failures: ReadonlyArray<unknown>): Effect.Effect<void> =>
  Effect.forEach(failures, (error) => logFailedRelease("context or something in it", error), { discard: true })

/** Waits for the context's work, releases its children and gives it up. It logs what fails. */
export const closeContext = (context: ContextImpl): Effect.Effect<void> =>
  run<Array<unknown>, never>(() => context.close()).pipe(Effect.flatMap(logFailures), Effect.uninterruptible)

/** Runs the effect so that what it acquires lives until `scope` closes. */
export const inScope = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  scope: Scope.Scope
): Effect.Effect<A, E, Exclude<R, Scope.Scope>> => Effect.provideService(effect, Scope.Scope, scope)

const useThenRelease = <S extends Releasable, A, E, R>(
  restore: Restore,
  resource: S,
  use: (resource: S) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => {
  const end = (exit: Exit.Exit<A, E>): Effect.Effect<A, E> => {
    const rest = startRelease(resource)
    return rest === undefined ? exit : Effect.flatMap(rest, () => exit)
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
    withCaller<A, E | ResourceError, R>((caller) => {
      let started: S | Job<S>
      try {
        started = start(caller)
      } catch (thrown) {
        return failure(thrown)
      }
      if (!(started instanceof Job)) return useThenRelease(restore, started, use)
      const job = started
      const acquired = acquireWith(restore, () => job)
      return Effect.flatMap(acquired, (resource) => useThenRelease(restore, resource, use))
    })
  )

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
import { type Caller, detachedRunner, forkScope } from "./adapter/index.js"
import { logFailedRelease, type Restore, run, supervise } from "./bridge.js"
import { pauseAfterRelease } from "./releasePace.js"
import { contextIn } from "./services.js"

/** Runs an effect when a job ends, with this fiber's logger and services. */
const afterwards = (job: Job<unknown>, effect: Effect.Effect<void>): Effect.Effect<void> =>
  Effect.map(detachedRunner, (runDetached) => job.onEnd(() => runDetached(Effect.uninterruptible(effect))))

const logIfFailed = (what: string, job: Job<unknown>): Effect.Effect<void> =>
  Effect.suspend(() => (job.state === "failed" ? logFailedRelease(what, job.error) : Effect.void))

/** Releases now, and returns what is left to do, if anything. */
export const startRelease = (resource: Releasable): Effect.Effect<void> | undefined => {
  const inBackground = resource.ended === undefined && resource.releasesInBackground()
  const job = resource.release()
  if (job === undefined || job.state === "succeeded") return undefined
  const report = logIfFailed(resource.kind, job)
  if (job.state === "running" && inBackground) return afterwards(job, report)
  const finished = run<void, never>(() => job.settled())
  return Effect.flatMap(finished, () => report)
}

/** Releases the resources now, last first, and empties the list. The effect that it gives does what takes a wait. */
export const releaseAllNow = (resources: Array<Releasable>): Effect.Effect<void> => {
  for (let resource = resources.pop(); resource !== undefined; resource = resources.pop()) {
    const rest = startRelease(resource)
    const pause = pauseAfterRelease()
    if (rest === undefined && pause === undefined) continue
    return Effect.flatMap(Effect.andThen(rest ?? Effect.void, pause ?? Effect.void), () => releaseAllNow(resources))
  }
  return Effect.void
}

/** Ends the resource's use at once. If the GPU still uses it, it is freed in the background, and its context waits. */
export const release = (resource: Releasable): Effect.Effect<void> => Effect.suspend(() => releaseAllNow([resource]))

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

/** Gives `use` a scope that lasts as long as the caller's, but closes at once if `use` fails or is interrupted. */
export const withScopeKeptOnSuccess = <A, E, R>(
  use: (scope: Scope.Scope) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R | Scope.Scope> =>
  Effect.gen(function* () {
    const scope = yield* forkScope(yield* Effect.scope)
    return yield* Effect.onError(use(scope), (cause) => Scope.close(scope, Exit.failCause(cause)))
  })

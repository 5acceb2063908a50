/** `Effect.acquireUseRelease` for a resource that lasts one effect. It needs no scope, and usually no wait. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Releasable } from "../../engine/Resource.js"
import { Job } from "../../engine/scheduling/Job.js"
import type { ResourceError } from "../../errors/CudaError.js"
import { type Caller, servicesOf, setServices, withCaller } from "./adapter/index.js"
import { failure, type Restore } from "./bridge.js"
import { acquireWith, startRelease } from "./lifetime.js"

/** Gives the resource, or the job that will. */
type Start<S> = (caller: Caller) => S | Job<S>

const useThenRelease = <S extends Releasable, A, E, R>(
  caller: Caller,
  restore: Restore,
  resource: S,
  use: (resource: S) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => {
  const services = servicesOf(caller)
  const end = (exit: Exit.Exit<A, E>): Effect.Effect<A, E> => {
    if (servicesOf(caller) !== services) setServices(caller, services)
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

/** `bracket`, where the running fiber is at hand. `use` may set the fiber's services, which are put back afterwards. */
export const bracketIn = <S extends Releasable, A, E, R>(
  caller: Caller,
  start: Start<S>,
  use: (resource: S) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | ResourceError, R> =>
  Effect.uninterruptibleMask((restore): Effect.Effect<A, E | ResourceError, R> => {
    let started: S | Job<S>
    try {
      started = start(caller)
    } catch (thrown) {
      return failure(thrown)
    }
    if (!(started instanceof Job)) return useThenRelease(caller, restore, started, use)
    const job = started
    const acquired = acquireWith(restore, () => job)
    return Effect.flatMap(acquired, (resource) => useThenRelease(caller, restore, resource, use))
  })

/** Acquires a resource, runs the effect that `use` gives, and releases the resource however that ends. */
export const bracket = <S extends Releasable, A, E, R>(
  start: Start<S>,
  use: (resource: S) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | ResourceError, R> => withCaller((caller) => bracketIn(caller, start, use))

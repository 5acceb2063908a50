/**
 * `Effect.acquireRelease` for the resources that programs make by the thousand. Those that a scope gets one after
 * another share one plain finalizer, because Effect 3 takes a snapshot of the fiber for each `acquireRelease`, and stalls
 * in closing a scope that has thousands. Any other finalizer in between starts a new group, so everything is still
 * released in the reverse of the order acquired.
 */
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { ContextImpl } from "../../engine/context/Context.js"
import type { Releasable } from "../../engine/Resource.js"
import type { Task } from "../../engine/scheduling/task.js"
import type { ResourceError } from "../../errors/CudaError.js"
import type { CudaContext } from "../CudaContext.js"
import { type Caller, withCaller } from "./adapter/index.js"
import { isCrowded, latestFinalizer, tryAddFinalizerNow } from "./adapter/scope.js"
import { failure } from "./bridge.js"
import { acquireInContext, releaseAllNow } from "./lifetime.js"
import { scopeIn } from "./services.js"
import { atStartOfRequest } from "./startOfRequest.js"

/** The resources that one finalizer releases. */
export type Group = Array<Releasable>

const GROUP = Symbol("effect-cuda/Group")

type Finalizer = (() => Effect.Effect<void>) & { [GROUP]?: Group }

const finalizerFor = (group: Group): Finalizer => {
  const finalizer: Finalizer = () => releaseAllNow(group)
  finalizer[GROUP] = group
  return finalizer
}

/** The group that a new resource may join, which is that of the scope's latest finalizer. */
const openGroupOf = (scope: Scope.Scope): Group | undefined =>
  (latestFinalizer(scope) as Finalizer | undefined)?.[GROUP]

const releaseWithScope = <A extends Releasable>(resource: A): Effect.Effect<A, never, Scope.Scope> =>
  withCaller((caller) => {
    const scope = scopeIn(caller)
    const group = openGroupOf(scope)
    if (group === undefined) return Effect.as(Scope.addFinalizerExit(scope, finalizerFor([resource])), resource)
    group.push(resource)
    return Effect.succeed(resource)
  })

/** Acquires a resource of the `CudaContext` service, and releases it when the scope closes. */
export const acquireInScope = <A extends Releasable>(
  make: (context: ContextImpl, caller: Caller) => Task<A>
): Effect.Effect<A, ResourceError, CudaContext | Scope.Scope> =>
  Effect.uninterruptibleMask((restore) => Effect.flatMap(acquireInContext(restore, make), releaseWithScope))

/**
 * For an acquisition that takes no wait. `step` makes the resource and adds it to the group at once, so no interruption
 * can come between the two. It gets no group if the scope has none to offer, and must then use `acquireInScope`.
 */
export const withGroup = <A, R>(
  step: (caller: Caller, group: Group | undefined) => Effect.Effect<A, ResourceError, R>
): Effect.Effect<A, ResourceError, R | Scope.Scope> => {
  const attemptStep = (caller: Caller, group: Group | undefined) => {
    try {
      return step(caller, group)
    } catch (thrown) {
      return failure<ResourceError>(thrown)
    }
  }
  return withCaller((caller) => {
    const scope = scopeIn(caller)
    const group = openGroupOf(scope)
    if (group !== undefined || isCrowded(scope)) return attemptStep(caller, group)
    return atStartOfRequest(caller, () => {
      const newGroup: Group = []
      const finalizer = finalizerFor(newGroup)
      if (tryAddFinalizerNow(scope, finalizer)) return attemptStep(caller, newGroup)
      // The fiber may yield here, and another may then close the scope or add to it, so the group is looked up again.
      return Effect.flatMap(Scope.addFinalizerExit(scope, finalizer), () => attemptStep(caller, openGroupOf(scope)))
    })
  })
}

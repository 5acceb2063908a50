/**
 * `Effect.acquireRelease` for the resources that programs make by the thousand. Those that a scope gets one after
 * another share one finalizer, because Effect 3 stalls for about 50 ms in closing a scope that has 30,000. Any other
 * finalizer in between starts a new group, so everything is still released in the reverse of the order acquired.
 */
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { ContextImpl } from "../../engine/context/Context.js"
import type { Releasable } from "../../engine/Resource.js"
import type { Task } from "../../engine/scheduling/task.js"
import type { ResourceError } from "../../errors/CudaError.js"
import type { CudaContext } from "../CudaContext.js"
import { type Caller, withCaller } from "./adapter/index.js"
import { latestFinalizer } from "./adapter/scope.js"
import { acquireInContext, releaseAll } from "./lifetime.js"
import { scopeIn } from "./services.js"

interface Group {
  readonly resources: Array<Releasable>
  readonly finalizer: () => Effect.Effect<void>
}

const latestGroups = new WeakMap<Scope.Scope, Group>()

const releaseWithScope = <A extends Releasable>(resource: A): Effect.Effect<A, never, Scope.Scope> =>
  withCaller((caller) => {
    const scope = scopeIn(caller)
    const latest = latestGroups.get(scope)
    if (latest !== undefined && latest.finalizer === latestFinalizer(scope)) {
      latest.resources.push(resource)
      return Effect.succeed(resource)
    }
    const resources = [resource]
    const finalizer = () => releaseAll(resources)
    latestGroups.set(scope, { resources, finalizer })
    return Effect.as(Scope.addFinalizerExit(scope, finalizer), resource)
  })

/** Acquires a resource of the `CudaContext` service, and releases it when the scope closes. */
export const acquireInScope = <A extends Releasable>(
  make: (context: ContextImpl, caller: Caller) => Task<A>
): Effect.Effect<A, ResourceError, CudaContext | Scope.Scope> =>
  Effect.uninterruptibleMask((restore) => Effect.flatMap(acquireInContext(restore, make), releaseWithScope))

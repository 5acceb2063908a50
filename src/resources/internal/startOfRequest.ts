import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { ContextImpl } from "../../engine/context/Context.js"
import { type Caller, callback, findService } from "./adapter/index.js"
import { ContextTag, routeOf } from "./services.js"

/**
 * Runs the first step of a request: at once, or on a busy thread after the requests that are under way. Inside
 * `CudaStream.isolated` the request has already started.
 */
export const atStartOfRequest = <A, E, R>(
  caller: Caller,
  step: () => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => {
  const context = findService(caller, ContextTag)
  // It is for the step to refuse a service that is not a context.
  if (!(context instanceof ContextImpl) || routeOf(caller)?.stream?.transient === true) return step()
  const { pacer } = context.core
  if (pacer.mayStartNow()) return step()
  const turn = callback<void>((resume) => Effect.sync(pacer.whenMayStart(() => resume(Exit.void))))
  return Effect.flatMap(turn, step)
}

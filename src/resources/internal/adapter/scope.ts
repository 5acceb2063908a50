/** The adapter's part that looks inside a `Scope`. */
import type { Effect } from "effect/Effect"
import type { Scope } from "effect/Scope"

/** An open scope's state. Effect 4 keeps a lone finalizer apart, and makes the map only for a second. */
interface State {
  readonly finalizer?: unknown
  readonly finalizers?: Map<object, unknown> | undefined
}

/** A map's last entry is found only by reading them all. */
const MAX_READ = 1024

const stateOf = (scope: Scope): State | undefined => (scope as { readonly state?: State }).state

/** Whether the scope has so many finalizers that `latestFinalizer` does not look. */
export const isCrowded = (scope: Scope): boolean => (stateOf(scope)?.finalizers?.size ?? 0) > MAX_READ

/** The finalizer that will run first. It is undefined if there is none, or if the scope is closed or crowded. */
export const latestFinalizer = (scope: Scope): unknown => {
  const state = stateOf(scope)
  if (state?.finalizers === undefined) return state?.finalizer
  let latest: unknown
  if (!isCrowded(scope)) for (const each of state.finalizers.values()) latest = each
  return latest
}

/** Does what `Scope.addFinalizer` does to an open scope that has a map, with no effect to run. Says whether it could. */
export const tryAddFinalizerNow = (scope: Scope, finalizer: () => Effect<void>): boolean => {
  const state = stateOf(scope)
  if (state?.finalizers === undefined || state.finalizer !== undefined) return false
  state.finalizers.set({}, finalizer)
  return true
}

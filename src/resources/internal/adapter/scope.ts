/** The adapter's part that looks inside a `Scope`. */
import type { Scope } from "effect/Scope"

/** An open scope's state. Effect 4 keeps a lone finalizer apart, and makes the map only for a second. */
interface State {
  readonly finalizer?: unknown
  readonly finalizers?: ReadonlyMap<unknown, unknown> | undefined
}

/** A map's last entry is found only by reading them all. */
const MAX_READ = 1024

/** The finalizer that will run first. It is undefined if the scope is closed, or if that cannot be told quickly. */
export const latestFinalizer = (scope: Scope): unknown => {
  const { finalizer, finalizers } = (scope as { readonly state?: State }).state ?? {}
  if (finalizers === undefined) return finalizer
  let latest: unknown
  if (finalizers.size <= MAX_READ) for (const each of finalizers.values()) latest = each
  return latest
}

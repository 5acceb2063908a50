/** What the functions that load buffers from files share. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { localPath } from "../../compiler/localPath.js"
import type { DeviceRange } from "../../engine/memory/ranges.js"
import type { ResourceError } from "../../errors/CudaError.js"
import { mustBe } from "../../errors/validate.js"
import { allocate, rangeOf } from "../buffer/allocate.js"
import type { CudaContext } from "../CudaContext.js"
import type { ElementType } from "../Element.js"
import { inScope, withScopeKeptOnSuccess } from "../internal/lifetime.js"
import { acquireInScope } from "../internal/sharedFinalizer.js"

export const checkPath = (path: unknown): string => {
  const checked = localPath(path)
  if (checked === undefined) throw mustBe("path", "a path or a file: URL", path)
  return checked
}

/** Makes a buffer that lives as long as the caller's scope, if the load succeeds. */
export type Allocate = (type: ElementType, length: number) => Effect.Effect<DeviceRange, ResourceError, CudaContext>

/**
 * Runs a load. What it acquires in its own scope, such as open files, is released when it ends. The buffers that it makes
 * with `allocate` are released at once too if it fails or is interrupted.
 */
export const allOrNothing = <A, E, R>(
  load: (allocate: Allocate) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, Exclude<R, Scope.Scope> | Scope.Scope> =>
  Effect.uninterruptibleMask((restore) =>
    withScopeKeptOnSuccess((buffers) => {
      const allocateInScope: Allocate = (type, length) =>
        inScope(
          Effect.map(
            acquireInScope((context, caller) => allocate(context, caller, type, length)),
            (allocation) => rangeOf(allocation, type, length)
          ),
          buffers
        )
      return restore(Effect.scoped(load(allocateInScope)))
    })
  )

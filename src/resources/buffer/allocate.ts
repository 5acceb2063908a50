/** Allocating in a given context, for `DeviceBuffer` and for the work that needs memory of its own. */
import type * as Effect from "effect/Effect"
import type { ContextImpl } from "../../engine/context/Context.js"
import { ShareableAllocation } from "../../engine/ipc/buffers.js"
import type { Allocation } from "../../engine/memory/Allocation.js"
import { byteLengthOf, DeviceRange } from "../../engine/memory/ranges.js"
import type { Task } from "../../engine/scheduling/task.js"
import type { ResourceError } from "../../errors/CudaError.js"
import type { ElementType } from "../Element.js"
import type { Caller } from "../internal/adapter/index.js"
import { bracket } from "../internal/bracket.js"
import { routeOf } from "../internal/services.js"
import { makesShareable } from "../internal/shareable.js"

type Allocating<A> = (context: ContextImpl, caller: Caller, type: ElementType, length: number) => A

const allocatePrivate: Allocating<Task<Allocation>> = (context, caller, type, length) =>
  context.core.allocator.allocate(context, routeOf(caller), byteLengthOf(type, length))

const allocatePrivateNow: Allocating<Allocation | undefined> = (context, caller, type, length) => {
  context.assertLive()
  return context.core.allocator.allocateNow(context, routeOf(caller), byteLengthOf(type, length))
}

/** Memory for a buffer that the program gets. Inside `Ipc.shareable`, it is of the kind that can be exported. */
export const allocate: Allocating<Task<Allocation>> = (context, caller, type, length) =>
  makesShareable(caller)
    ? ShareableAllocation.make(context, byteLengthOf(type, length))
    : allocatePrivate(context, caller, type, length)

/** The usual case of `allocate`, in one step. It gives nothing if there is anything to wait for. */
export const allocateNow: Allocating<Allocation | undefined> = (context, caller, type, length) =>
  makesShareable(caller) ? undefined : allocatePrivateNow(context, caller, type, length)

/** The allocation, or the job that will give it. */
export const startAllocation = (context: ContextImpl, caller: Caller, type: ElementType, length: number) =>
  allocateNow(context, caller, type, length) ?? context.acquire(allocate(context, caller, type, length))

export const rangeOf = (allocation: Allocation, type: ElementType, length: number): DeviceRange =>
  new DeviceRange(allocation.context, allocation, allocation.address, type, length)

/** `DeviceBuffer.withTemporary` for this package's own work: in any context, and never shareable. */
export const withTemporaryIn = <A, E, R>(
  context: ContextImpl,
  type: ElementType,
  length: number,
  use: (buffer: DeviceRange) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | ResourceError, R> =>
  bracket(
    (caller) =>
      allocatePrivateNow(context, caller, type, length) ??
      context.acquire(allocatePrivate(context, caller, type, length)),
    (allocation: Allocation) => use(rangeOf(allocation, type, length))
  )

/**
 * Host memory that is pinned, or page-locked, so that the system never moves it. The GPU copies to and from it at full
 * speed while the thread does other things.
 *
 * ```ts
 * const pinned = yield* PinnedBuffer.make("f32", y.length)
 * yield* DeviceBuffer.copy({ from: y, to: pinned })
 * yield* PinnedBuffer.synchronize(pinned)
 * console.log(pinned.array[0])
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { refuseInCapture } from "../engine/graph/Recording.js"
import { MappedRange } from "../engine/memory/mapped.js"
import { PinnedMemory, PinnedRange, pinnedRange } from "../engine/memory/pinned.js"
import { byteLengthOf } from "../engine/memory/ranges.js"
import type { InvalidArgument, ResourceError, ResourceReleased } from "../errors/CudaError.js"
import { callback } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType, OwnArray } from "./Element.js"
import { attempt, run, traced } from "./internal/bridge.js"
import { acquireInContext, release } from "./internal/lifetime.js"
import { withLoan } from "./internal/loans.js"
import { contextIn, routeOf } from "./internal/services.js"
import { typedBuffer as typedDeviceBuffer } from "./internal/typedBuffer.js"

/** Pinned memory for `length` elements of the type `T`. */
export interface PinnedBuffer<out T extends ElementType = ElementType> extends Pipeable, Inspectable {
  readonly _tag: "PinnedBuffer"
  /** The context that it belongs to. */
  readonly context: CudaContext
  /** The type of its elements. */
  readonly type: T
  /** In elements. */
  readonly length: number
  /** Its size in bytes. */
  readonly byteLength: number
  /** The memory itself, as a view into a larger `buffer`. If it is from `make`, it keeps its contents past its scope. */
  readonly array: OwnArray<T>
}

const typedBuffer = <T extends ElementType>(range: PinnedRange) => range as PinnedRange & PinnedBuffer<T>

/**
 * Allocates `length` elements, all zero. Locking pages is slow, so make these once, or use `withTemporary`.
 *
 * ```ts
 * const pinned = yield* PinnedBuffer.make("u8", width * height)
 * ```
 */
export const make = <T extends ElementType>(
  type: T,
  length: number
): Effect.Effect<PinnedBuffer<T>, ResourceError, CudaContext | Scope> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(
      acquireInContext(restore, (context) => PinnedMemory.allocate(context, byteLengthOf(type, length))),
      release
    )
  ).pipe(
    Effect.flatMap((memory) =>
      attempt(() => typedBuffer<T>(new PinnedRange(memory, memory.block.address, type, length)))
    ),
    traced("PinnedBuffer.make")
  )

/**
 * Lends a buffer for one effect, from memory that is already locked. Its elements are whatever the memory last held.
 *
 * When the effect succeeds, the array and every view of it are detached, and so are empty: copy what you keep with
 * `slice`. The memory then goes to another request. Copies that are queued on the GPU need no wait, but any use by a file,
 * a socket or other native code must have ended. So put a timeout or a race around the loan, and never inside it: after a
 * failure or an interruption the array is left as it is, and its memory is never lent again.
 *
 * ```ts
 * const first = yield* PinnedBuffer.withTemporary("f32", scores.length, (host) =>
 *   Effect.map(DeviceBuffer.download(scores, host), ({ array }) => array[0])
 * )
 * ```
 */
export const withTemporary = <T extends ElementType, A, E, R>(
  type: T,
  length: number,
  use: (buffer: PinnedBuffer<T>) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | ResourceError, R | CudaContext> =>
  withLoan(
    (caller) => {
      callback("use", use)
      return { context: contextIn(caller), type, length }
    },
    ({ range }, lend) => lend("use", () => use(typedBuffer<T>(range)))
  )

/**
 * The elements from `start` up to `end`, in the same memory. Work on any two slices of a buffer is ordered.
 *
 * ```ts
 * const firstTen = yield* PinnedBuffer.slice(pinned, 0, 10)
 * ```
 */
export const slice = <T extends ElementType>(
  buffer: PinnedBuffer<T>,
  start: number,
  end?: number
): Effect.Effect<PinnedBuffer<T>, InvalidArgument | ResourceReleased> =>
  attempt(() => typedBuffer<T>(pinnedRange(buffer).slice(start, end)))

/**
 * The same memory as a `DeviceBuffer`, which kernels read and write over the bus with no copy. That suits data which is
 * small, or is touched once. Call `synchronize` before the host touches the array.
 *
 * ```ts
 * const token = yield* PinnedBuffer.make("i32", 1)
 * yield* Reduction.argmax({ from: logits, to: yield* PinnedBuffer.onDevice(token) })
 * yield* PinnedBuffer.synchronize(token)
 * ```
 */
export const onDevice = <T extends ElementType>(
  buffer: PinnedBuffer<T>
): Effect.Effect<DeviceBuffer<T>, ResourceError> =>
  run(function* () {
    return typedDeviceBuffer<T>(yield* MappedRange.of(pinnedRange(buffer)))
  })

/**
 * Waits for every copy and kernel queued so far that uses the buffer. The array may then be read and written.
 *
 * ```ts
 * yield* PinnedBuffer.synchronize(pinned)
 * pinned.array.fill(0)
 * ```
 */
export const synchronize = (buffer: PinnedBuffer): Effect.Effect<void, ResourceError> =>
  run((caller) => {
    refuseInCapture(routeOf(caller), "PinnedBuffer.synchronize")
    return pinnedRange(buffer).synchronize()
  })

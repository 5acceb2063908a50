/**
 * Device memory that grows in place, for a cache whose final size is not known. Its address never changes, so nothing is
 * copied, and the graphs, tensor maps and slices that were made from it stay good.
 *
 * ```ts
 * const cache = yield* GrowableBuffer.make("bf16", { maxLength: 2 ** 30 })
 * const keys = yield* GrowableBuffer.grow(cache, 4096)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { GrowableImpl } from "../engine/memory/Growable.js"
import type { ResourceError } from "../errors/CudaError.js"
import { instance } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType } from "./Element.js"
import { run, traced } from "./internal/bridge.js"
import { acquireInContext, release } from "./internal/lifetime.js"
import { typedBuffer } from "./internal/typedBuffer.js"

/** Device memory that can be made longer. */
export interface GrowableBuffer<out T extends ElementType = ElementType> extends Pipeable, Inspectable {
  readonly _tag: "GrowableBuffer"
  /** The context that it belongs to. */
  readonly context: CudaContext
  /** The type of its elements. */
  readonly type: T
  /** How many elements it has now. */
  readonly length: number
  /** The most that it can grow to. */
  readonly maxLength: number
  /** All its elements so far. This buffer keeps its length, but a kernel that is given it may use later elements too. */
  readonly buffer: DeviceBuffer<T>
}

/** A growable buffer's sizes, in elements. */
export interface Options {
  /** The most that it can grow to. This takes only addresses, so it may be far more than the device's memory. */
  readonly maxLength: number
  /** The length to start with. The default is 0. */
  readonly length?: number | undefined
}

/**
 * Makes a buffer of `length` elements, whose values are whatever the memory last held.
 *
 * ```ts
 * const log = yield* GrowableBuffer.make("f32", { length: 1024, maxLength: 2 ** 28 })
 * ```
 */
export const make = <T extends ElementType>(
  type: T,
  options: Options
): Effect.Effect<GrowableBuffer<T>, ResourceError, CudaContext | Scope> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(
      acquireInContext(restore, (context) => GrowableImpl.reserve(context, type, options)),
      release
    )
  ).pipe(
    Effect.tap((self) =>
      Effect.onError(
        run(() => self.grow(options.length ?? 0)),
        () => release(self)
      )
    ),
    Effect.map((self) => self as GrowableImpl & GrowableBuffer<T>),
    traced("GrowableBuffer.make")
  )

/**
 * Makes it at least `length` elements long, and gives its `buffer`. It keeps its contents, and does not wait for the GPU.
 * Memory is taken 2 MiB at a time on most devices, so most small steps make no call. On failure it stays as it was.
 *
 * ```ts
 * const longer = yield* GrowableBuffer.grow(growable, growable.length + 1024)
 * ```
 */
export const grow = <T extends ElementType>(
  growable: GrowableBuffer<T>,
  length: number
): Effect.Effect<DeviceBuffer<T>, ResourceError> =>
  run(function* () {
    return typedBuffer<T>(yield* instance("growable", GrowableImpl, "a GrowableBuffer", growable).grow(length))
  })

/**
 * Images and volumes on the GPU. An array holds texels, which are pixels of one, two or four values, in a layout that
 * keeps neighbours close along every axis. Kernels reach them through a `Texture` or a `Surface`. Work on an array is
 * ordered across streams, as on a buffer.
 *
 * ```ts
 * const image = yield* CudaArray.from(rgba, { width, height, channels: 4 })
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { refuseInCapture } from "../engine/graph/Recording.js"
import { hostArray, impliedType } from "../engine/memory/elements.js"
import type { HalfArray } from "../engine/memory/types.js"
import { submit } from "../engine/stream/submit.js"
import { arrayCopyCommand } from "../engine/texture/arrayCopy.js"
import { arrayOf, CudaArrayImpl } from "../engine/texture/CudaArray.js"
import type { Channels, ChannelType, Point, Shape } from "../engine/texture/types.js"
import type { ResourceError } from "../errors/CudaError.js"
import { mustBe } from "../errors/validate.js"
import { withTemporaryIn } from "./buffer/allocate.js"
import * as Transfers from "./buffer/transfers.js"
import type { CudaContext } from "./CudaContext.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { HostArray, OwnArray, TypeOf } from "./Element.js"
import { run, traced, withChecks } from "./internal/bridge.js"
import { acquireInContext, release } from "./internal/lifetime.js"
import { routeOf } from "./internal/services.js"
import { typedBuffer } from "./internal/typedBuffer.js"
import type { PinnedBuffer } from "./PinnedBuffer.js"

export type { Channels, ChannelType, Point, Shape } from "../engine/texture/types.js"

/** Texels in one, two or three dimensions, whose values have the type `T`. */
export interface CudaArray<out T extends ChannelType = ChannelType> extends Pipeable, Inspectable {
  readonly _tag: "CudaArray"
  /** The context that it belongs to. */
  readonly context: CudaContext
  /** The type of each value. */
  readonly type: T
  /** How many values a texel has. */
  readonly channels: Channels
  /** In texels. */
  readonly width: number
  /** In texels. It is 1 for an array of one dimension. */
  readonly height: number
  /** In texels. It is 1 for an array of fewer than three dimensions. */
  readonly depth: number
  /** In elements, of which each texel has `channels`. */
  readonly length: number
}

/**
 * Allocates an array, whose values are whatever the memory last held. Once released, it is freed when the device is
 * idle.
 *
 * ```ts
 * const volume = yield* CudaArray.make("f32", { width: 64, height: 64, depth: 64 })
 * ```
 */
export const make = <T extends ChannelType>(
  type: T,
  shape: Shape
): Effect.Effect<CudaArray<T>, ResourceError, CudaContext | Scope> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(
      acquireInContext(restore, (context) => CudaArrayImpl.create(context, type, shape)),
      release
    )
  ).pipe(
    Effect.map((array) => array as CudaArrayImpl & CudaArray<T>),
    traced("CudaArray.make")
  )

/**
 * Allocates a copy of texels that lie row after row. Name the type for `f16` as bits in a `Uint16Array`.
 *
 * ```ts
 * const grey = yield* CudaArray.from(Uint8Array.of(0, 85, 170, 255), { width: 2, height: 2 })
 * ```
 *
 * @function
 */
export const from: {
  <A extends HostArray<ChannelType>>(
    texels: A,
    shape: Shape
  ): Effect.Effect<CudaArray<TypeOf<A> & ChannelType>, ResourceError, CudaContext | Scope>
  (texels: HalfArray<"f16">, shape: Shape): Effect.Effect<CudaArray<"f16">, ResourceError, CudaContext | Scope>
  <T extends ChannelType>(
    texels: HostArray<NoInfer<T>> | HalfArray<NoInfer<T>>,
    shape: Shape,
    type: T
  ): Effect.Effect<CudaArray<T>, ResourceError, CudaContext | Scope>
} = <T extends ChannelType>(
  texels: HostArray<T> | HalfArray<T>,
  shape: Shape,
  type?: T
): Effect.Effect<CudaArray<T>, ResourceError, CudaContext | Scope> =>
  withChecks(() =>
    Effect.tap(make(type ?? (impliedType("texels", texels) as T), shape), (array) =>
      Effect.onError(upload(array, texels), () => release(array as CudaArray<T> & CudaArrayImpl))
    )
  )

/**
 * A box of texels to copy. At least one end is an array. In a buffer, the box's rows follow one another, and then its
 * layers.
 */
export interface Copy<T extends ChannelType = ChannelType> {
  /** What is read. */
  readonly from: CudaArray<T> | DeviceBuffer<T> | PinnedBuffer<T>
  /** What is written. */
  readonly to: CudaArray<NoInfer<T>> | DeviceBuffer<NoInfer<T>> | PinnedBuffer<NoInfer<T>>
  /** Where the box starts in `from`, if that is an array. The default is its first texel. */
  readonly fromOrigin?: Point | undefined
  /** The same for `to`. */
  readonly toOrigin?: Point | undefined
  /** The size of the box. Along each axis, the default is as far as every array among the ends reaches. */
  readonly size?: Point | undefined
  /** From one row's start to the next in the buffer, in elements. The default leaves no gap. */
  readonly pitch?: number | undefined
}

/**
 * Queues a copy of a box of texels. It does not wait, so call `PinnedBuffer.synchronize` before touching a pinned array.
 *
 * ```ts
 * yield* CudaArray.copy({ from: pixels, to: image, toOrigin: [16, 16], size: [32, 32] })
 * ```
 */
export const copy = <T extends ChannelType>(options: Copy<T>): Effect.Effect<void, ResourceError> =>
  run((caller) => submit(routeOf(caller), arrayCopyCommand(options)))

/**
 * Fills the array from texels that lie row after row. Leave them alone until the effect ends.
 *
 * ```ts
 * yield* CudaArray.upload(image, rgba)
 * ```
 */
export const upload = <T extends ChannelType>(
  array: CudaArray<T>,
  texels: HostArray<NoInfer<T>> | HalfArray<NoInfer<T>>
): Effect.Effect<void, ResourceError> =>
  withChecks((caller) => {
    refuseInCapture(routeOf(caller), "CudaArray.upload")
    const { context, length, type } = arrayOf(array)
    const given = hostArray("texels", type, texels).length
    if (given !== length) throw mustBe("texels", `${length} elements long, for every channel of every texel`, given)
    return withTemporaryIn(context, type, length, (range) => {
      const buffer = typedBuffer<T>(range)
      return Effect.andThen(Transfers.upload(buffer, texels), copy({ from: buffer, to: array }))
    })
  })

/**
 * Waits for the work that writes the array, and gives its texels row after row.
 *
 * ```ts
 * const texels = yield* CudaArray.download(image)
 * ```
 */
export const download = <T extends ChannelType>(array: CudaArray<T>): Effect.Effect<OwnArray<T>, ResourceError> =>
  withChecks((caller) => {
    refuseInCapture(routeOf(caller), "CudaArray.download")
    const { context, length, type } = arrayOf(array)
    return withTemporaryIn(context, type, length, (range) => {
      const buffer = typedBuffer<T>(range)
      return Effect.andThen(copy({ from: array, to: buffer }), Transfers.download(buffer))
    })
  })

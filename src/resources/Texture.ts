/**
 * A read-only view of an image's texels, which are its pixels. As a kernel reads through it, the hardware blends
 * neighbours, converts types, and handles the edges.
 *
 * ```ts
 * const shrink = yield* Kernel.get(module, "shrink", [Param.texture, Param.ptr("u8")])
 * const smooth = yield* Texture.make(image, { filter: "linear", normalizedValues: true })
 * yield* Kernel.launch(shrink, Kernel.cover([width, height]), smooth, pixels)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { startTexture } from "../engine/texture/TexelView.js"
import type { BufferLayout, ChannelType, Sampling } from "../engine/texture/types.js"
import type { ResourceError } from "../errors/CudaError.js"
import type { CudaArray } from "./CudaArray.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import { acquireWith, release } from "./internal/lifetime.js"

export type { AddressMode, BufferLayout, Sampling } from "../engine/texture/types.js"

/** The argument for a `Param.texture`. A launch that is given one counts as a read of its array or buffer. */
export interface Texture extends Pipeable, Inspectable {
  readonly _tag: "Texture"
}

/**
 * Makes a texture of an array or a buffer. It copies nothing, so it shows what is written there later.
 *
 * ```ts
 * const smooth = yield* Texture.make(image, { filter: "linear", normalizedValues: true })
 * const rows = yield* Texture.make(pixels, { width, height, addressMode: "border" })
 * ```
 *
 * @function
 */
export const make: {
  (source: CudaArray, options?: Sampling): Effect.Effect<Texture, ResourceError, Scope>
  (source: DeviceBuffer<ChannelType>, options?: Sampling & BufferLayout): Effect.Effect<Texture, ResourceError, Scope>
} = (source: unknown, options: Sampling & BufferLayout = {}) =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(
      acquireWith(restore, () => startTexture(source, options)),
      release
    )
  )

/**
 * A view through which a kernel reads and writes the texels of a `CudaArray` as they are.
 *
 * ```ts
 * const paint = yield* Kernel.get(module, "paint", [Param.surface])
 * yield* Kernel.launch(paint, Kernel.cover([image.width, image.height]), yield* Surface.make(image))
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { startSurface } from "../engine/texture/TexelView.js"
import type { ResourceError } from "../errors/CudaError.js"
import type { CudaArray } from "./CudaArray.js"
import { acquireWith, release } from "./internal/lifetime.js"

/** The argument for a `Param.surface`. A launch that is given one counts as a write of its array. */
export interface Surface extends Pipeable, Inspectable {
  readonly _tag: "Surface"
}

/**
 * Makes a surface of an array. A kernel gives its x coordinate in bytes, as in `surf2Dwrite(value, surface, 4 * x, y)`.
 *
 * ```ts
 * const surface = yield* Surface.make(image)
 * ```
 */
export const make = (array: CudaArray): Effect.Effect<Surface, ResourceError, Scope> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(
      acquireWith(restore, () => startSurface(array)),
      release
    )
  )

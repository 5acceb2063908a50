/**
 * A tensor map describes a buffer as an array of several dimensions, cut into tiles. With one, a kernel has the GPU's
 * tensor memory accelerator (TMA) copy whole tiles between the buffer and a block's shared memory. It needs compute
 * capability 9.0.
 *
 * ```ts
 * const sumTiles = yield* Kernel.get(module, "sum_tiles", [Param.tensorMap])
 * const tiles = yield* TensorMap.make(x, { dimensions: [256, 256], box: [32, 32] })
 * yield* Kernel.launch(sumTiles, { grid: [8, 8], block: 128 }, tiles)
 * ```
 *
 * @module
 */
import type * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import { deviceRange } from "../engine/memory/ranges.js"
import { TensorMapImpl } from "../engine/tensorMap/TensorMap.js"
import type { Options } from "../engine/tensorMap/types.js"
import type { ResourceError } from "../errors/CudaError.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import { run } from "./internal/bridge.js"

export type { Options } from "../engine/tensorMap/types.js"

/** The argument for a `Param.tensorMap`. */
export interface TensorMap extends Pipeable, Inspectable {
  readonly _tag: "TensorMap"
  /** The size of each of the tensor's dimensions, innermost first. */
  readonly dimensions: ReadonlyArray<number>
  /** The size of a tile along each. */
  readonly box: ReadonlyArray<number>
}

/**
 * Describes a buffer as a tensor. Like a slice, the map lives as long as the buffer does, and a launch that is given the
 * map is ordered by the buffer.
 *
 * ```ts
 * // A row-major matrix, in tiles of 64 rows of 32.
 * const tiles = yield* TensorMap.make(x, { dimensions: [width, height], box: [32, 64], readOnly: true })
 * ```
 */
export const make = (buffer: DeviceBuffer, options: Options): Effect.Effect<TensorMap, ResourceError> =>
  run(() => TensorMapImpl.make(deviceRange(buffer), options))

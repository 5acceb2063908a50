/** The types about tensor maps that users see too. `TensorMap` exports them. */

/**
 * A tensor's shape and its tiles. Every list has the innermost dimension first, as the coordinates in a kernel do.
 * Sizes are in elements.
 */
export interface Options {
  /** The size of each of the tensor's 1 to 5 dimensions. A row-major matrix is `[columns, rows]`. */
  readonly dimensions: ReadonlyArray<number>
  /** The size of the tile that one instruction moves, from 1 to 256 along each dimension. */
  readonly box: ReadonlyArray<number>
  /** The distance between neighbours along each dimension but the first. The default leaves no gaps. */
  readonly strides?: ReadonlyArray<number> | undefined
  /** Takes only every so many elements along each dimension, from 1 to 8. The first counts only with `interleave`. */
  readonly elementStrides?: ReadonlyArray<number> | undefined
  /**
   * Shuffles 16-byte pieces within spans of this many bytes in shared memory, against bank conflicts. Without
   * `interleave`, each row of the box takes a whole span.
   */
  readonly swizzle?: 32 | 64 | 128 | undefined
  /**
   * For layouts such as NC/8HWC8, whose `dimensions` are `[W, H, C / 8, N]`. The first dimension then counts groups of
   * channels of this many bytes. A tile has one step along the last dimension but one, whatever `box` says.
   */
  readonly interleave?: 16 | 32 | undefined
  /** How many bytes the L2 cache fetches at once. */
  readonly l2Promotion?: 64 | 128 | 256 | undefined
  /** What a load gives outside the tensor. The default is `"zero"`, and `"nan"` needs a floating-point buffer. */
  readonly fill?: "zero" | "nan" | undefined
  /** Rounds `f32` elements to TF32 as they are loaded. */
  readonly tf32?: boolean | undefined
  /** Promises that kernels only load through the map, so that readers on different streams run side by side. */
  readonly readOnly?: boolean | undefined
}

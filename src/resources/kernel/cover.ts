/** The part of `Kernel` that sizes a launch. */

/** The default blocks. Each has 256 threads, and a warp runs along x, where neighbouring elements are in memory. */
const BLOCK_1D = 256
const BLOCK_2D = [32, 8] as const
const BLOCK_3D = [32, 4, 2] as const

const blocksFor = (count: unknown, block: unknown): number => {
  const isCount = typeof count === "number" && Number.isSafeInteger(count) && count >= 0
  const canDivide = isCount && typeof block !== "object" && typeof block !== "symbol"
  // A launch refuses NaN, and names the grid.
  return canDivide ? Math.max(1, Math.ceil(count / Number(block))) : NaN
}

const coverAxes = (counts: ReadonlyArray<unknown>, block: unknown = counts.length === 3 ? BLOCK_3D : BLOCK_2D) => {
  const sides: ReadonlyArray<unknown> = Array.isArray(block) && block.length === counts.length ? block : []
  return { grid: counts.map((count, axis) => blocksFor(count, sides[axis])), block }
}

/**
 * A launch with a thread for each element, in one, two or three dimensions. The last blocks have threads to spare, and so
 * has the one block that a count of 0 gets, so the kernel must check its index. The second argument is the block, so give an
 * image's width and height as one array.
 *
 * ```ts
 * Kernel.cover(1000) // { grid: 4, block: 256 }
 * Kernel.cover([1920, 1080]) // { grid: [60, 135], block: [32, 8] }
 * Kernel.cover([64, 64, 64], [8, 8, 8]) // { grid: [8, 8, 8], block: [8, 8, 8] }
 * ```
 *
 * @function
 */
export const cover = ((counts: unknown, block?: unknown) => {
  if (Array.isArray(counts)) return coverAxes(counts, block)
  const side = block === undefined ? BLOCK_1D : block
  return { grid: blocksFor(counts, side), block: side }
}) as {
  (
    counts: readonly [x: number, y: number],
    block?: readonly [x: number, y: number]
  ): { readonly grid: readonly [x: number, y: number]; readonly block: readonly [x: number, y: number] }
  (
    counts: readonly [x: number, y: number, z: number],
    block?: readonly [x: number, y: number, z: number]
  ): {
    readonly grid: readonly [x: number, y: number, z: number]
    readonly block: readonly [x: number, y: number, z: number]
  }
  (count: number, block?: number): { readonly grid: number; readonly block: number }
}

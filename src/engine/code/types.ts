/** The types about code and launches that users see too. `CudaModule` and `Kernel` export them. */

/** PTX as a string, or the bytes of PTX, a cubin or a fatbin. */
export type ImageInput = string | ArrayBuffer | ArrayBufferView

/** How the driver compiles PTX as it loads it, which is called just-in-time (JIT). Machine code is loaded as it is. */
export interface JitOptions {
  /** The most registers that a thread may use. With fewer, more threads can run at once. */
  readonly maxRegisters?: number | undefined
  /** From 0 to 4, the default. */
  readonly optimizationLevel?: number | undefined
  /** Adds information for a debugger. */
  readonly debugInfo?: boolean | undefined
  /** Keeps line numbers, for profilers. */
  readonly lineInfo?: boolean | undefined
  /** Asks for a fuller `log`, with each kernel's use of registers and memory. */
  readonly verbose?: boolean | undefined
}

/** Where one of a kernel's parameters lies among the rest. */
export interface ParameterLayout {
  /** In bytes, from the start of the first parameter. */
  readonly offset: number
  /** In bytes. */
  readonly size: number
}

/** A size along one, two or three axes. An axis that is left out has the size 1. */
export type Dimensions = number | readonly [x: number, y?: number, z?: number]

/**
 * How many threads run a kernel. They come in blocks of one size, and the blocks make up the grid. `Kernel.cover` works
 * both out from a count of elements.
 */
export interface LaunchConfig {
  /** How many blocks there are. The kernel sees it as `gridDim`. */
  readonly grid: Dimensions
  /** How many threads each block has, at most 1,024 in all. The kernel sees it as `blockDim`. */
  readonly block: Dimensions
  /**
   * The size of the kernel's `extern __shared__` array, which is fast memory that a block's threads use together. Past
   * 48 KiB, raise `maxDynamicSharedBytes` with `setAttribute` first.
   */
  readonly sharedBytes?: number | undefined
  /** Lets the whole grid synchronise. Every block must fit on the device at once. */
  readonly cooperative?: boolean | undefined
  /**
   * Groups the blocks into clusters, whose blocks run at once and can reach each other's shared memory. This size must
   * divide the grid. Needs compute capability 9.0.
   */
  readonly cluster?: Dimensions | undefined
  /** Takes the place of the stream's priority for this launch. A lower number runs sooner. It is clamped to the range. */
  readonly priority?: number | undefined
  /**
   * A programmatic dependent launch: the kernel may start before the one ahead of it in the stream has ended. It must call
   * `cudaGridDependencySynchronize()` before it touches any buffer. Needs compute capability 9.0.
   */
  readonly overlapPrevious?: boolean | undefined
}

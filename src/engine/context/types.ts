/** The types about contexts that users see too. `CudaContext` exports them. */
import type { Scheduling } from "../../native/cuda/constants.js"

export interface Flags {
  /** How the driver's own blocking calls wait. This package polls, so it matters only to other native code. */
  readonly scheduling: keyof typeof Scheduling
  readonly mapHost: boolean
  readonly localMemoryResizeToMax: boolean
}

export type Options = { readonly [K in keyof Flags]?: Flags[K] | undefined }

/** Every flag of a context. Those beyond `Flags` need a CUDA 12.1 driver. */
export interface AllFlags extends Flags {
  /** A kernel's fault writes a GPU core dump. */
  readonly coredump: boolean
  /** Writing to the driver's pipe triggers a GPU core dump. */
  readonly userCoredump: boolean
  /** The driver's synchronous copies and fills always wait for the GPU. It matters only to other native code. */
  readonly syncMemoryOperations: boolean
}

/** `Options` for every flag. */
export interface AllOptions extends Options {
  readonly coredump?: boolean | undefined
  readonly userCoredump?: boolean | undefined
  readonly syncMemoryOperations?: boolean | undefined
}

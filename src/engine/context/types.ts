/** The types about contexts that users see too. `CudaContext` exports them. */
import type { Scheduling } from "../../native/cuda/constants.js"

/** The settings that a context is made with. */
export interface Flags {
  /** How the driver's own blocking calls wait. This package polls, so it matters only to other native code. */
  readonly scheduling: keyof typeof Scheduling
  /** Whether kernels may reach page-locked host memory. It has no effect on current drivers. */
  readonly mapHost: boolean
  /** Keeps the memory for threads' stacks at its largest, so that it is not allocated again and again. */
  readonly localMemoryResizeToMax: boolean
}

/** The flags to set. The default is `auto` scheduling, with the rest off. */
export type Options = { readonly [K in keyof Flags]?: Flags[K] | undefined }

/** Every flag of a context. Those beyond `Flags` need a CUDA 12.1 driver. */
export interface AllFlags extends Flags {
  /** A kernel's fault writes a GPU core dump, for a debugger. */
  readonly coredump: boolean
  /** Writing to the driver's pipe triggers a GPU core dump. */
  readonly userCoredump: boolean
  /** The driver's synchronous copies and fills always wait for the GPU. It matters only to other native code. */
  readonly syncMemoryOperations: boolean
}

/** `Options` for every flag. */
export interface AllOptions extends Options {
  /** A kernel's fault writes a GPU core dump, for a debugger. */
  readonly coredump?: boolean | undefined
  /** Writing to the driver's pipe triggers a GPU core dump. */
  readonly userCoredump?: boolean | undefined
  /** The driver's synchronous copies and fills always wait for the GPU. It matters only to other native code. */
  readonly syncMemoryOperations?: boolean | undefined
}

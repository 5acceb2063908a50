/** The types about contexts that users see too. `CudaContext` exports them. */
import type { Scheduling } from "../../native/cuda/constants.js"

export interface Flags {
  /** How the driver's own blocking calls wait. This package polls, so it matters only to other native code. */
  readonly scheduling: keyof typeof Scheduling
  readonly mapHost: boolean
  readonly localMemoryResizeToMax: boolean
}

export type Options = { readonly [K in keyof Flags]?: Flags[K] | undefined }

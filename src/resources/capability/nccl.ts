import { configuredLocation } from "../internal/libraryLocation.js"

/** The only place to look for NCCL, or empty. */
export const ncclLocation = configuredLocation("EFFECT_CUDA_NCCL")

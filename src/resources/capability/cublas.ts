/** Which cuBLAS a product would use for the first device of a report. */
import type { CublasChoice } from "../../native/Backend.js"
import { architectureOf, newestMajorFor } from "../../native/cuda/architectures.js"
import type { DriverReport } from "../Capability.js"
import { configuredLocation } from "../internal/libraryLocation.js"

/** The only place to look for cuBLAS, or empty. */
export const cublasLocation = configuredLocation("EFFECT_CUDA_CUBLAS")

export const cublasChoiceOf = ({ devices: [device], driver }: DriverReport, location: string): CublasChoice => ({
  location,
  newestMajor: device && newestMajorFor(architectureOf(device.computeCapability), driver?.version)
})

import type { Library } from "../../src/native/Backend.js"
import type { DriverApi } from "../../src/native/cuda/signatures.js"

/** The library's calls, with the slow ones that its type hides. A test may block its own thread. */
export const allCalls = (library: Library) => library.api as DriverApi

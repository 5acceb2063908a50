/**
 * Runs GPU programs with no GPU and no CUDA toolkit.
 *
 * @module effect-cuda/testing
 */

export * as MockCompiler from "./layers/MockCompiler.js"
export * as MockDriver from "./layers/MockDriver.js"

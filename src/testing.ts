/** `effect-cuda/testing`: run GPU programs with no GPU. */
export * as MockCompiler from "./layers/MockCompiler.js"
export * as MockDriver from "./layers/MockDriver.js"

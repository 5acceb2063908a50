/** `effect-cuda/testing`: run GPU programs with no GPU. */
export * as MockDriver from "./layers/MockDriver.js"

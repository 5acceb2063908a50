/** The other runtimes, which `.ci/run` installs and names in the environment. */
import type { Found } from "../support/toolkit.js"

export const findRuntime = (variable: `EFFECT_CUDA_${"BUN" | "DENO" | "NEW_NODE"}`): Found => {
  const path = process.env[variable]
  return path ? { path } : { reason: `set ${variable} to the program, or source .ci/runtimes` }
}

/** What tasks.js needs beside the package. */
export const effect3 = ["effect@3", "@effect/platform@0.97", "@effect/platform-node@0.108"]
export const effect4 = ["effect@4", "@effect/platform-node@4"]

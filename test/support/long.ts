/** The sweeps that would take `npm test` past three minutes. `.ci/run` runs them. */
import type { TestContext } from "vitest"

export const isLongRun = process.env["EFFECT_CUDA_LONG_TESTS"] === "1"

export const skipUnlessLongRun = (context: TestContext): void => {
  if (!isLongRun) context.skip("it is slow on the mock; set EFFECT_CUDA_LONG_TESTS=1")
}

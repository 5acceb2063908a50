/** The tests of the packed package need the registry and a few minutes, so they are not part of `npm test`. */
import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    include: ["test/package/*.install.ts"],
    globalSetup: "test/package/pack.ts",
    maxWorkers: "100%",
    testTimeout: 300_000,
    hookTimeout: 900_000
  }
})

/** The install tests need the registry and a few minutes, so they are not part of `npm test`. */
import { defineConfig } from "vitest/config"

export default defineConfig({
  test: { include: ["test/package/*.install.ts"], testTimeout: 120_000, hookTimeout: 900_000 }
})

/** The type tests. The compiler judges them, and none of their code runs. */
import { defineConfig } from "vitest/config"

export default defineConfig({
  test: {
    typecheck: { enabled: true, only: true, include: ["test/types/*.test-d.ts"], tsconfig: "test/types/tsconfig.json" }
  }
})

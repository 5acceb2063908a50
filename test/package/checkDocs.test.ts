import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { fromSource } from "./process.js"

it("the docs check reports each bad block and link at its line, and no good one", async () => {
  const folder = mkdtempSync(join(tmpdir(), "effect-cuda-"))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  const block = (code: string, language = "ts") => [`\`\`\`${language}`, code, "```"]
  const page = [
    "# The `Title`, here",
    "[a](page.md#the-title-here) [b](#the-title-here) [c](https://example.com) `[d](code)`",
    "[bad](absent.md)",
    "[bad](#absent)",
    ...block('import { codes } from "effect-cuda/FallbackReason"; const first: string = codes[0]'),
    ...block("const first = 1"),
    ...block("const bad: string = 1"),
    ...block('import { bad } from "effect-cuda/native/Backend"'),
    ...block("[not a link](absent.md) or TypeScript", "text")
  ]
  writeFileSync(join(folder, "page.md"), page.join("\n"))

  const { status, stderr, stdout } = await fromSource("scripts/check-docs.ts", [join(folder, "page.md")])
  const reported = Array.from(stderr.matchAll(/page\.md:(\d+):/g), ([, line]) => Number(line))
  expect(reported).toEqual(page.flatMap((text, index) => (text.includes("bad") ? index + 1 : [])))
  expect(stdout).toContain("TypeScript blocks: 4")
  expect(status).toBe(1)
})

import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { fromSource, root } from "./process.js"

const temporaryFolder = () => {
  const folder = mkdtempSync(join(tmpdir(), "effect-cuda-"))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

it("the docs check reports each bad block and link at its line, and no good one", async () => {
  const folder = temporaryFolder()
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

it("the docs check reports each gap in a public comment and each bad example at its line, and nothing else", async () => {
  const folder = temporaryFolder()
  const comment = (...lines: Array<string>) => ["/**", ...lines.map((line) => ` * ${line}`), " */"]
  const example = (...lines: Array<string>) => comment("Words.", "```ts", ...lines, "```", "@module")
  const files = {
    "index.ts": ["Device", "Bare", "Plain"].map((name) => `export * as ${name} from "./${name}.js"`),
    // It has a real module's name, so that its examples compile.
    "Device.ts": [
      ...example("const { name } = yield* Device.get(0)", "yield* DeviceBuffer.fill(x, name) // BAD not assignable"),
      'export { moved } from "./part.js"',
      "/** It is in the module's example. */",
      "export const get = (options: {",
      "  inPlace: number // BAD Device.get.inPlace has no comment",
      "}) => options",
      "/** It is only named in a remark. */ // BAD Device.count is in no example",
      "export const count = () => 1",
      ...example("// Device.count", "console.log(nobodyMadeThis) // BAD Cannot find name"),
      "export interface Options {",
      "  _tag: string",
      "  /** Words. */",
      "  described: number",
      "  bare: number // BAD Device.Options.bare has no comment",
      "}",
      "export type Alias = number // BAD Device.Alias has no comment",
      "/** */ // BAD Device.empty has no comment",
      "export const empty = 1",
      "/** Words. ```js and so unchecked``` */ // BAD Device.other has a block that is not `ts`",
      "export const other = 1",
      "const unexported = 1",
      'import type { Effect } from "effect"',
      "type Answer = Effect.Effect<void>; type Failure = RangeError | TypeError; type Size = number",
      "/** Words. */ // BAD private alias Answer // BAD private alias Failure",
      "export declare const hidden: { answer: Answer; other: Effect.Effect<Size, Failure> }"
    ],
    "part.ts": ["export const moved = 1 // BAD Device.moved has no comment"],
    "Bare.ts": ["export {} // BAD Bare has no comment // BAD Bare has no example // BAD Bare has no `@module`"],
    "Plain.ts": ["/** Words alone. @module */ // BAD Plain has no example", "export {}"]
  }
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"), "junction")
  for (const [name, lines] of Object.entries(files)) writeFileSync(join(folder, name), lines.join("\n"))

  const { status, stderr, stdout } = await fromSource("scripts/check-docs.ts", [join(folder, "index.ts")])
  const expected = Object.entries(files).flatMap(([name, lines]) =>
    lines.flatMap((text, index) => {
      const [, ...problems] = text.split(" // BAD ")
      return problems.map((problem) => new RegExp(`\\b${name}:${index + 1}: .*${problem}`))
    })
  )
  for (const fault of expected) expect(stderr).toMatch(fault)
  expect(stdout).toContain(`Examples: 2.\nFaults: ${expected.length}.`)
  expect(status).toBe(1)
})

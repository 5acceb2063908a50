/**
 * The examples in public comments. The reader sees only the lines that matter, so the check adds the rest: an example is
 * the body of an `Effect.gen`, and can use the package's modules, some of Effect's, and the values of given.ts.
 */
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { root } from "./project.js"
import type { Item } from "./publicModules.js"
import type { Snippet } from "./typeFaults.js"

const namesIn = (file: string, pattern: RegExp): Array<string> =>
  Array.from(readFileSync(join(root, file), "utf8").matchAll(pattern), ([, name]) => name!)

const importable: Readonly<Record<string, ReadonlyArray<string>>> = {
  effect: ["Duration", "Effect", "Layer", "Metric", "Option", "Stream"],
  "effect-cuda": namesIn("src/index.ts", /^export \* as (\w+)/gm),
  "effect-cuda/testing": namesIn("src/testing.ts", /^export \* as (\w+)/gm),
  "./scripts/docs/given.js": namesIn("scripts/docs/given.ts", /^export declare const (\w+)/gm)
}

const importsFor = (text: string): string => {
  const words = new Set(["Effect", ...text.split(/\W+/)])
  return Object.entries(importable)
    .map(([from, names]) => `import { ${names.filter((name) => words.has(name)).join(", ")} } from "${from}";`)
    .join(" ")
}

/** The `ts` blocks of an item's comment, as the reader sees them. */
export const examplesOf = ({ comment = "", file, line }: Item): Array<Snippet> =>
  Array.from(comment.matchAll(/(?<=```ts\r?\n)[^]*?(?=^[ *]*```)/gm), ({ 0: text, index }) => ({
    file,
    firstLine: line + comment.slice(0, index).split("\n").length - 1,
    text: text.replace(/^ *\* ?/gm, "")
  }))

/** The example as a module. What is added shares its first line, so that no line moves. */
export const completed = (example: Snippet): Snippet => ({
  ...example,
  text: `${importsFor(example.text)} Effect.gen(function* () { ${example.text}})`
})

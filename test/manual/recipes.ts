/** The recipes' code, imported from the page's own text. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { root } from "../package/process.js"
import { blocksIn, pageText } from "./page.js"

export const recipes = pageText("docs/recipes.md")

/** The TypeScript blocks that no test has imported yet. */
export const untested = new Set(blocksIn(recipes).filter(({ language }) => language === "ts"))

/** The exports of the block that exports `name`. `check:docs` checks its types, and `A` is what the test uses of them. */
export const recipeWith = async <A>(name: keyof A & string): Promise<A> => {
  const block = [...untested].find(({ text }) => text.includes(`export const ${name} `))!
  untested.delete(block)
  // Inside the checkout, its imports give the same modules as the test's.
  mkdirSync(join(root, ".cache"), { recursive: true })
  const folder = mkdtempSync(join(root, ".cache/recipe-"))
  try {
    writeFileSync(join(folder, "recipe.ts"), block.text.replaceAll('from "./', 'from "../../'))
    return await import(join(folder, "recipe.ts"))
  } finally {
    rmSync(folder, { recursive: true })
  }
}

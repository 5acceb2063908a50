/** What a public module's comments and signatures must show. */
import { examplesOf } from "./examples.js"
import { at } from "./project.js"
import type { Item, PublicModule } from "./publicModules.js"

export const itemsOf = (module: PublicModule): Array<Item> => [module, ...module.exports, ...module.fields]

const fault = ({ file, line, name }: Item, problem: string) => at(file, line, `${name} ${problem}`)

/** An example alone does not count. */
const hasWords = ({ comment = "" }: Item): boolean => /\w/.test(comment.replace(/```[^]*?```/g, ""))

/** A block with no language, or a misspelt one, would escape the check of types. */
const hasUncheckedBlock = (item: Item): boolean =>
  (item.comment ?? "").split("```").length - 1 !== 2 * examplesOf(item).length

/** Functions that belong together, such as a getter and its setter, can share an example. */
const neverShown = (module: PublicModule): Array<Item> => {
  const code = itemsOf(module)
    .flatMap(examplesOf)
    .map(({ text }) => text.replace(/\/\/.*/g, ""))
  const shown = new Set(code.join("\n").match(/\b[A-Z]\w*\.\w+/g))
  return module.exports.filter(({ name }) => module.functions.includes(name) && !shown.has(name))
}

const NO_TAG = "has no `@module` at the end of its comment, so editors and the API reference would not show that"

export const commentFaults = (module: PublicModule): Array<string> => [
  ...itemsOf(module).flatMap((item) => (hasWords(item) ? [] : fault(item, "has no comment"))),
  ...itemsOf(module).flatMap((item) => (hasUncheckedBlock(item) ? fault(item, "has a block that is not `ts`") : [])),
  ...(examplesOf(module).length === 0 ? [fault(module, "has no example in the comment that starts its file")] : []),
  ...(/@module\s+\*\/$/.test(module.comment ?? "") ? [] : [fault(module, NO_TAG)]),
  ...neverShown(module).map((item) => fault(item, "is in no example of its module")),
  ...module.exports.flatMap((item) =>
    item.localAliases.map((alias) => fault(item, `hides its types behind the private alias ${alias}`))
  )
]

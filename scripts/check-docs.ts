/**
 * Checks README.md, docs/*.md and the comments of the public API, or else the pages and barrels named as arguments.
 *
 * In a page, each TypeScript block must compile as a module of its own against the package's exports, and each relative
 * link must lead to a file, and to a heading if it names one. In the API, every module, export and field needs a comment,
 * every module and function an example, and each example must compile. No signature may hide its errors or requirements
 * behind a private alias.
 */
import { existsSync, readdirSync } from "node:fs"
import { join, resolve } from "node:path"
import { commentFaults, itemsOf } from "./docs/commentFaults.js"
import { completed, examplesOf } from "./docs/examples.js"
import { blocksOf, linkFaults } from "./docs/pages.js"
import { at, root } from "./docs/project.js"
import { publicModules } from "./docs/publicModules.js"
import { typeFaults } from "./docs/typeFaults.js"

const named = process.argv.slice(2).map((file) => resolve(file))
const manual = () => readdirSync(join(root, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))
const everything = () =>
  ["README.md", "CHANGELOG.md", ...manual(), "src/index.ts", "src/testing.ts"].map((file) => join(root, file))
const files = named.length > 0 ? named : everything()
const present = files.filter((file) => existsSync(file))

const pages = present.filter((file) => !file.endsWith(".ts"))
const blocks = pages.flatMap(blocksOf)

const modules = publicModules(present.filter((file) => file.endsWith(".ts")))
const items = modules.flatMap(itemsOf)
const examples = items.flatMap(examplesOf)

const faults = [
  ...files.filter((file) => !present.includes(file)).map((file) => at(file, 1, "there is no such file")),
  ...pages.flatMap(linkFaults),
  ...modules.flatMap(commentFaults),
  ...typeFaults([...blocks, ...examples.map(completed)])
]
for (const fault of faults) console.error(fault)
console.log(`Pages: ${pages.length}. TypeScript blocks: ${blocks.length}.`)
console.log(`Modules: ${modules.length}. Comments: ${items.length}. Examples: ${examples.length}.`)
console.log(`Faults: ${faults.length}.`)
process.exitCode = faults.length === 0 ? 0 : 1

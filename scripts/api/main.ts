/**
 * Compares the built package with the committed report of its public API for the installed Effect. A line of the
 * report that no longer holds is a break, and always fails. `--write` records additions, and `--reports` names
 * another folder than api/.
 */
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import { parseArgs } from "node:util"
import { listApi } from "./listApi.js"

const root = join(import.meta.dirname, "../..")

const { values } = parseArgs({
  options: { write: { type: "boolean" }, reports: { type: "string", default: join(root, "api") } }
})

const { version } = createRequire(import.meta.url)("effect/package.json") as { version: string }
const name = `effect-${Number.parseInt(version)}.txt`
const report = join(values.reports, name)

const recorded = new Set(existsSync(report) ? readFileSync(report, "utf8").trimEnd().split(/\r?\n/) : [])
const current = new Set(listApi(root))
const broken = [...recorded].filter((line) => !current.has(line))
const added = [...current].filter((line) => !recorded.has(line))

for (const line of broken) console.log(`- ${line}`)
for (const line of added) console.log(`+ ${line}`)

if (broken.length > 0) {
  console.error(`The lines of ${name} that are marked - were removed or changed. Programs that use them would break.`)
  process.exitCode = 1
} else if (added.length === 0) {
  console.log(`The API is as ${name} has it: ${recorded.size} lines.`)
} else if (values.write === true) {
  writeFileSync(report, `${[...current].join("\n")}\n`)
} else {
  console.error(`The lines that are marked + are not in ${name}. To support them for good, run this with --write.`)
  process.exitCode = 1
}

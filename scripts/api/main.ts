/**
 * Compares the built package with the committed report of its public API for the installed Effect. A line of the
 * report that no longer holds is a break, and always fails. `--write` records additions.
 */
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import { parseArgs } from "node:util"
import { listApi } from "./listApi.js"

const { values } = parseArgs({
  options: { write: { type: "boolean" }, package: { type: "string", default: join(import.meta.dirname, "../..") } }
})

const { version } = createRequire(join(values.package, "package.json"))("effect/package.json") as { version: string }
const name = `api/effect-${Number.parseInt(version)}.txt`
const report = join(values.package, name)

const recorded = new Set(existsSync(report) ? readFileSync(report, "utf8").trimEnd().split(/\r?\n/) : [])
const current = new Set(listApi(values.package))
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

/** Measures the built package against its targets, beside C and Python's libraries. Run `npm run bench -- --help`. */
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { availableParallelism, cpus, release, type } from "node:os"
import { join } from "node:path"
import { parseArgs } from "node:util"
import { cases } from "./cases.js"
import type { Case, Session } from "./harness/Case.js"
import { Missing } from "./harness/Contestant.js"
import { EFFECT_4, makeField, OURS, output, root } from "./harness/field.js"
import { type CaseReport, describeTarget, formatRow, HEADER, type Report, row, unmeasured } from "./harness/report.js"

const USAGE = `Usage: npm run bench -- [options]

  --only a,b        run only these cases
  --all             with a GPU, also run the long cases that need none (compile, ptx)
  --skip a,b        leave these cases out
  --rounds N        rounds of each case (7)
  --json FILE       write the results there, after every case
  --baseline DIST   run another build of this package beside the peers. Keep DIST inside the checkout, where it finds Effect
  --copy-threads N  threads for large copies, instead of the library's default
  --mock            rehearse on the mock driver, with tiny sizes and no peers

Cases: ${cases.map(({ name }) => name).join(", ")}

C needs cuda.h and a compiler. PYTHON names the interpreter that has CuPy, PyTorch and cuda.core (python3).
The rows for Effect 4 need \`npm ci --prefix .ci/effect4\`.
The exit status is 1 if something failed to run or gave a wrong result. A missed target does not change it.`

const refuse = (message: string): never => {
  console.error(`${message}\n\n${USAGE}`)
  process.exit(2)
}

const readOptions = () => {
  const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const
  const options = {
    only: text,
    skip: text,
    rounds: text,
    json: text,
    baseline: text,
    "copy-threads": text,
    all: flag,
    mock: flag,
    help: flag
  }
  try {
    return parseArgs({ options }).values
  } catch (error) {
    return refuse((error as Error).message)
  }
}

const options = readOptions()
if (options.help === true) {
  console.log(USAGE)
  process.exit(0)
}

const integer = (name: "rounds" | "copy-threads", least: number, most: number): number | undefined => {
  const text = options[name]
  if (text === undefined) return undefined
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text)
  return refuse(`--${name} must be an integer from ${least} to ${most}.`)
}

const named = (list: string | undefined) =>
  list?.split(",").map((name) => cases.find((one) => one.name === name) ?? refuse(`There is no case "${name}".`))

const skipped = named(options.skip) ?? []
const chosen = (named(options.only) ?? cases).filter((one) => !skipped.includes(one))
const mock = options.mock === true
const settings = {
  mock,
  rounds: integer("rounds", 1, 1000) ?? (mock ? 2 : 7),
  copyThreads: integer("copy-threads", 0, 64),
  baseline: options.baseline
}
if (!existsSync(join(root, "dist/index.js"))) refuse("There is no dist/ to measure. Run `npm run build` first.")

const field = makeField(settings)
const session: Session = { ...settings, field }

const version = (directory: string) =>
  (JSON.parse(readFileSync(join(root, directory, "package.json"), "utf8")) as { version: string }).version

/** Starts everyone who is needed, so that no start-up runs beside a measurement. Gives the reason if there is no GPU. */
const startField = async (): Promise<Missing | undefined> => {
  if (!chosen.some(({ needsGpu }) => needsGpu)) return undefined
  const problem: unknown = await field[OURS].start().catch((error: unknown) => error)
  if (problem instanceof Missing) return problem
  const peers = chosen.flatMap((one) => one.peers ?? [])
  if (settings.baseline !== undefined) peers.push("baseline")
  await Promise.allSettled(peers.map((peer) => field[peer].start()))
  return undefined
}

const noGpu = await startField()
const driver = await output(["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"], 10).catch(() => "")
const host = {
  gpu: field[OURS].facts?.["gpu"] as string | undefined,
  driver: driver.split("\n")[0] || undefined,
  cpu: cpus()[0]?.model,
  cores: availableParallelism(),
  system: `${type()} ${release()}`,
  node: process.version,
  versions: {
    [OURS]: version("."),
    effect: version("node_modules/effect"),
    effect4: existsSync(join(root, EFFECT_4)) ? version(EFFECT_4) : undefined,
    koffi: version("node_modules/koffi")
  },
  contestants: Object.fromEntries(Object.entries(field).map(([name, { facts }]) => [name, facts]))
}

const reasonToSkip = ({ extra, needsGpu }: Case): string | undefined => {
  if (noGpu) return needsGpu ? "no GPU" : undefined
  const askedFor = options.all === true || options.only !== undefined
  return extra === true && !askedFor ? "it is long and needs no GPU. Pass --all to run it" : undefined
}

const runCase = async (one: Case): Promise<CaseReport> => {
  const start = performance.now()
  const [{ name, run }, reason] = [one, reasonToSkip(one)]
  const outcome = await (reason === undefined ? run(session) : Promise.reject(new Missing(reason))).catch(
    (error: unknown) => ({ rows: [row(name, "", { [OURS]: unmeasured(error) })] })
  )
  return { name, seconds: Math.round(performance.now() - start) / 1000, ...outcome }
}

const reports: Array<CaseReport> = []
const date = new Date().toISOString()
const save = () => {
  const report: Report = { date, ...settings, host, cases: reports }
  if (options.json !== undefined) writeFileSync(options.json, `${JSON.stringify(report, null, 2)}\n`)
}

if (noGpu) console.log(`No GPU, so only the cases that need none will run. ${noGpu.message}\n`)
if (mock) console.log("A rehearsal on the mock driver: these figures say nothing about speed.\n")
console.log(
  [host.gpu, host.driver && `driver ${host.driver}`, `${host.cores} × ${host.cpu}`, `Node ${host.node}`]
    .filter(Boolean)
    .join(", ")
)
console.log(`\n${HEADER}`)
try {
  save()
  for (const one of chosen) {
    const report = await runCase(one)
    reports.push(report)
    save()
    console.log(
      report.rows.length > 0 ? report.rows.map(formatRow).join("\n") : `${one.name}: ${JSON.stringify(report.details)}`
    )
  }
} finally {
  await Promise.all(Object.values(field).map((contestant) => contestant.stop()))
}

const rows = reports.flatMap((report) => report.rows)
const verdicts = rows.flatMap(({ name, targets, unit }) =>
  targets.map((target) => ({ verdict: target.verdict, text: `${name}, ${describeTarget(target, unit)}` }))
)
const having = (wanted: string) => verdicts.filter(({ verdict }) => verdict === wanted)
const failures = rows.flatMap(({ name, results }) =>
  Object.entries(results).flatMap(([who, result]) => ("failed" in result ? [`${name}, ${who}`] : []))
)
console.log(`\nSeconds: ${reports.map(({ name, seconds }) => `${name} ${seconds.toFixed(1)}`).join(", ")}`)
console.log(
  `Targets: ${having("met").length} met, ${having("missed").length} missed, ${having("unknown").length} not judged`
)
for (const { text } of having("missed")) console.log(`  missed: ${text}`)
for (const text of failures) console.log(`  failed: ${text}`)
process.exitCode = failures.length > 0 ? 1 : 0

/** Every case with its sizes and targets, in the order in which they run. */
import { existsSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { afresh, alone, type Case, fewer, own, solo } from "./harness/Case.js"
import { type Contest, contests } from "./harness/contest.js"
import { Missing, type Series } from "./harness/Contestant.js"
import { libraryCommand, OURS, output, type Peer, root } from "./harness/field.js"
import { measured, type Row, row, sizeName, type Target } from "./harness/report.js"
import { atLeast, atMost, quickerThan, worstAtMost } from "./harness/targets.js"
import { median } from "./library/measure.js"
import { requestCases } from "./requestCases.js"

const [KIB, MIB, GIB] = [2 ** 10, 2 ** 20, 2 ** 30]
const EVERYONE: ReadonlyArray<Peer> = ["C", "CuPy", "cuda.core"]

/** `count` bursts of `size` operations a round. */
const bursts = (work: string, title: string, count: number, size: number, ...targets: Array<Target>): Contest => ({
  work,
  title,
  unit: "µs",
  count,
  size,
  mockSize: 3,
  targets
})

const underBoth = (contest: Contest): Contest => ({ ...contest, effect4Targets: contest.targets ?? [] })

const copies = (work: string, title: string, count: number, ...targets: Array<Target>): Contest => ({
  work,
  title: `256 MiB ${title}`,
  unit: "GB/s",
  count,
  size: 256 * MIB,
  mockSize: 64 * KIB,
  targets
})

const longWait = solo("long-wait", async (session) => {
  const request = { work: "long-wait", count: 2 * session.rounds, size: session.mock ? 2 : 200 }
  const { cpu, late } = await alone(session, request, { seconds: 10 + session.rounds })
  return {
    rows: [
      own("waiting on a 200 ms kernel: CPU", "% of a core", cpu, atMost(10)),
      own("waiting on a 200 ms kernel: awake after", "ms", late, atMost(1.5), worstAtMost(1.5))
    ]
  }
})

const stall = solo("stall", async (session) => {
  const { effect, idle, ...phases } = await afresh(libraryCommand("stall.js", session), fewer(session), 20)
  const rows = Object.entries(phases).map(([name, gaps]) => own(`longest stall: ${name}`, "ms", gaps, worstAtMost(5)))
  return {
    rows: [
      own("longest stall: idle, for comparison", "ms", idle),
      own("longest stall: Effect's first Layer, likewise", "ms", effect),
      ...rows
    ]
  }
})

const crowds = (name: string, env: Record<string, string>) =>
  solo(name, async (session) => {
    const series = await afresh(libraryCommand("crowds.js", session), fewer(session), 30, env)
    const rows = Object.entries(series).map(([title, values]) =>
      title.startsWith("each") ? own(title, "µs", values) : own(title, "ms", values, worstAtMost(10))
    )
    return { rows }
  })

const pipeline = (work: "ring" | "map", title: string, count: number, size: number, ...targets: Array<Target>) =>
  solo(`pipeline-${work}`, async (session) => {
    const request = session.mock ? { work, count: 6, size: 4 * KIB } : { work, count, size }
    const series = await alone(session, request, { rounds: fewer(session), warmUp: true, seconds: 15 })
    const speedUp = (serial: string) => series[serial]?.map((ms, round) => ms / (series["pipelined"]?.[round] ?? NaN))
    const rows = [own(`${title} over serial`, "times", speedUp("serial"), ...targets)]
    if ("queued" in series) rows.push(own(`${title} over one stream, no waits`, "times", speedUp("queued")))
    const most = series["copiesOnly"]?.map((ms, round) => (series["serial"]?.[round] ?? NaN) / ms)
    if (most !== undefined) rows.push(own("  the most that the bus allows", "times", most))
    for (const stage of ["upload", "kernel", "download"])
      rows.push(own(`  its ${stage}`, "ms", series[stage]?.slice(0, 1)))
    return { rows, details: { ...request, milliseconds: series } }
  })

/** Flat means no more growth after warming up than allocators show by themselves. */
const flat = (name: string, work: string, title: string, size: number) =>
  solo(name, async (session) => {
    const readings = await alone(session, { work, count: 1, size: session.mock ? 200 : size }, { seconds: 45 })
    const growth = (series: string, unit: string, bound: number) => {
      const values = readings[series] ?? []
      return own(`${title}: ${series} growth`, unit, [(values.at(-1) ?? NaN) - (values[0] ?? NaN)], atMost(bound))
    }
    const rows = [growth("heap", "MiB", 1), growth("resident", "MiB", 16), growth("device", "MiB", 0)]
    return { rows: [...rows, growth("resources", "live", 0)], details: readings }
  })

/** Linear means that a byte never costs much more than it does in the next smaller copy. */
const sweepRows = (series: Series, direction: string): Array<Row> => {
  const points = Object.entries(series)
    .filter(([name]) => name.startsWith(direction))
    .map(([name, times]) => ({ bytes: Number(name.split(" ")[1]), times }))
  const costs = points.map(({ bytes, times }) => median(times) / bytes)
  const steps = costs.slice(1).map((cost, index) => cost / (costs[index] ?? NaN))
  return [
    ...points.map(({ bytes, times }) =>
      own(
        `${direction}load of ${sizeName(bytes)}`,
        "GB/s",
        times.map((time) => bytes / time / 1e3)
      )
    ),
    own(`${direction}load: a byte's cost, size to size`, "times", steps, worstAtMost(1.5))
  ]
}

const sweep = solo("sweep", async (session) => {
  const series = await alone(
    session,
    { work: "sweep", count: 3, size: session.mock ? 160 * KIB : 2.5 * GIB },
    { seconds: 45 }
  )
  return { rows: [...sweepRows(series, "up"), ...sweepRows(series, "down")] }
})

/** The Effect modules that importing the package loads. */
const effectImports = (): Array<string> => {
  const [files, names] = [new Set([join(root, "dist/index.js")]), new Set<string>()]
  for (const file of files) {
    for (const [, name = ""] of readFileSync(file, "utf8").matchAll(
      /^(?:import|export) (?:[^;"']* from )?["']([^"']+)["'];$/gm
    )) {
      if (name.startsWith(".")) files.add(join(dirname(file), name))
      else if (/^@?effect\b/.test(name)) names.add(name)
    }
  }
  return [...names].sort()
}

const importing: Case = {
  name: "import",
  needsGpu: false,
  async run({ rounds }) {
    const modules = effectImports()
    const series = await afresh([process.execPath, join(root, "bench/library/import.js"), ...modules], rounds, 20)
    const rows = [
      own("importing the Effect modules that it needs", "ms", series["effect"]),
      own("importing the package after them", "ms", series["package"], atMost(60))
    ]
    return { rows, details: { modules } }
  }
}

interface ProgramOutput {
  readonly rows?: ReadonlyArray<{ name: string; unit: string; values?: Series }>
  readonly shareOfBandwidth?: number
  readonly pytorch?: { readonly skipped?: string }
}

/** Runs a benchmark that is a program of its own, with "effect-cuda" resolved to dist/. */
const runProgram = async (name: string, ...flags: Array<string>): Promise<ProgramOutput> => {
  const file = join(root, "bench", `${name}.ts`)
  if (!existsSync(file)) throw new Missing(`bench/${name}.ts does not exist`)
  const env = { TSX_TSCONFIG_PATH: join(root, "bench/tsconfig.dist.json") }
  const text = await output([process.execPath, "--import", "tsx", file, "--json", ...flags], 120, env)
  return JSON.parse(text.slice(Math.max(0, text.search(/^[[{]/m)))) as ProgramOutput
}

const rowsOf = ({ rows = [] }: ProgramOutput, targets: Record<string, Array<Target>> = {}): Array<Row> =>
  rows.flatMap(({ name, unit, values }) => {
    if (values?.[OURS] === undefined) return []
    const results = Object.fromEntries(Object.entries(values).map(([who, each]) => [who, measured(each)]))
    return [row(name, unit, results, targets[name])]
  })

const search = solo("search", async ({ mock }) => {
  const details = await runProgram("search", ...(mock ? ["--quick"] : []))
  const rows = rowsOf(details, { "search, single query": [quickerThan("pytorch")] })
  if (!rows.some(({ results }) => "pytorch" in results)) {
    rows.push(row("search", "", { pytorch: { skipped: details.pytorch?.skipped ?? "it gave no results" } }))
  }
  const share = 100 * (details.shareOfBandwidth ?? NaN)
  return { rows: [...rows, own("search, share of the memory bandwidth", "%", [share], atLeast(70))], details }
})

const onHost = (name: string, targets: Record<string, Array<Target>>): Case => ({
  name,
  needsGpu: false,
  extra: true,
  async run() {
    const details = await runProgram(name)
    return { rows: rowsOf(details, targets), details }
  }
})

export const cases: ReadonlyArray<Case> = [
  ...requestCases,
  contests(
    "launch",
    EVERYONE,
    underBoth(bursts("launch", "four-argument launch", 20, 500, atMost(0.9, "cuda.core"), quickerThan("CuPy")))
  ),
  contests("launch-mixed", ["CuPy", "cuda.core"], {
    ...underBoth(bursts("launch-mixed", "launch in a mix", 20, 500, atMost(0.9, "cuda.core"))),
    mockSize: 4
  }),
  contests("prepared", ["C"], bursts("prepared", "prepared launches, 500 at once", 20, 500)),
  contests(
    "launch-wait",
    EVERYONE,
    bursts("launch-wait", "launch and wait", 20, 200, atMost(1.25, "C"), quickerThan("CuPy"))
  ),
  contests(
    "graph",
    EVERYONE,
    bursts("graph", "graph of 100 launches, back to back", 8, 20, atMost(1.05, "C")),
    bursts("graph-wait", "graph of 100 launches, and wait", 8, 20, atMost(1.05, "C"))
  ),
  contests("graph-update", ["C"], {
    ...underBoth(bursts("graph-update", "update, replay and wait", 10, 50, atMost(0.8, "C"))),
    mockSize: 2,
    peerWork: "launches-wait"
  }),
  contests("graph-parallel", [], {
    ...bursts("graph-parallel", "64 independent kernels, parallel", 3, 10, atMost(0.166, "one line")),
    references: { "one line": "graph-line" }
  }),
  contests(
    "round-trip",
    EVERYONE,
    bursts("round-trip", "4 KiB upload, launch, download", 15, 100, quickerThan("CuPy"))
  ),
  contests("temporary", EVERYONE, bursts("temporary", "temporary buffer", 20, 500, atMost(5, "C"))),
  // None of this library's code runs in these, so they show the least that the rows above could be.
  contests(
    "floors",
    ["C"],
    { ...bursts("ffi-floor", "floor: launch by koffi alone", 20, 500), peerWork: "launch" },
    underBoth({ ...bursts("effect-floor", "floor: launch in Effect.sync", 20, 500), peerWork: "launch" }),
    { ...bursts("bracket-floor", "floor: empty acquireUseRelease, C's buffer", 20, 500), peerWork: "temporary" }
  ),
  contests(
    "copy",
    EVERYONE,
    copies("upload", "array, up", 2, atLeast(4, "CuPy")),
    copies("download", "array, down", 2, atLeast(4, "CuPy"))
  ),
  contests("copy-new", ["CuPy"], copies("download-new", "array, down into a new one", 1)),
  contests(
    "pinned",
    EVERYONE,
    copies("pinned-upload", "pinned, up", 5, atLeast(0.97, "C")),
    copies("pinned-download", "pinned, down", 5, atLeast(0.97, "C"))
  ),
  longWait,
  stall,
  crowds("crowds", {}),
  crowds("crowds-two-queues", { CUDA_DEVICE_MAX_CONNECTIONS: "2" }),
  pipeline("ring", "Pipeline.ring", 48, 64 * MIB, atLeast(2.3)),
  pipeline("map", "Pipeline.map", 16, 32 * MIB),
  flat("million", "launches", "1,000,000 launches", 1_000_000),
  flat("jobs", "jobs", "100,000 scoped jobs", 100_000),
  sweep,
  importing,
  search,
  onHost("compile", { "compile: disk hit's speed-up": [atLeast(20)], "compile: longest stall": [worstAtMost(5)] }),
  onHost("ptx", {
    "mock: saxpy over a plain loop": [atMost(20)],
    "mock: matrix product over a plain loop": [atMost(100)]
  })
]

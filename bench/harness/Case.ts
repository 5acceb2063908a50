/** What a case is, and the ways in which cases gather their values. */
import { median } from "../library/measure.js"
import { type Command, Contestant, type Request, type Series } from "./Contestant.js"
import { libraryCommand, type makeField, OURS, output, type Peer, type Settings } from "./field.js"
import { type CaseReport, measured, type Result, type Row, row, type Target, unmeasured } from "./report.js"

export interface Session extends Settings {
  readonly field: ReturnType<typeof makeField>
}

export interface Case {
  readonly name: string
  readonly needsGpu: boolean
  /** Long, and of no use to a GPU, so it is left out where there is one unless it is asked for. */
  readonly extra?: boolean
  readonly peers?: ReadonlyArray<Peer>
  readonly run: (session: Session) => Promise<Pick<CaseReport, "rows" | "details">>
}

const ROUND_SECONDS = 10

export interface Contest {
  readonly title: string
  readonly unit: "µs" | "GB/s"
  readonly work: string
  /** What the peers do, if it has another name. */
  readonly peerWork?: string
  readonly count: number
  readonly size: number
  readonly mockSize: number
  readonly targets?: ReadonlyArray<Target>
}

/**
 * Runs a round that warms up and then the counted ones, each starting with the next contestant. A round's value is
 * the median of its samples. A contestant that fails drops out, and the others go on.
 */
const alternate = async (session: Session, peers: ReadonlyArray<Peer>, contest: Contest): Promise<Row> => {
  const names = [OURS, ...(session.baseline === undefined ? [] : (["baseline"] as const)), ...peers] as const
  await Promise.allSettled(names.map((name) => session.field[name].start()))
  const [count, size] = session.mock ? [2, contest.mockSize] : [contest.count, contest.size]
  const entries = names.map((name) => ({ name, values: [] as Array<number>, out: undefined as Result | undefined }))
  for (let round = 0; round <= session.rounds; round++) {
    const first = round % entries.length
    for (const entry of [...entries.slice(first), ...entries.slice(0, first)]) {
      if (entry.out !== undefined) continue
      const isThisPackage = entry.name === OURS || entry.name === "baseline"
      const work = isThisPackage ? contest.work : (contest.peerWork ?? contest.work)
      const request = { work, count, size, verify: round === 0 || round === session.rounds }
      try {
        const { value = [] } = await session.field[entry.name].run(request, ROUND_SECONDS)
        if (round > 0) entry.values.push(median(value))
      } catch (error) {
        entry.out = unmeasured(error)
      }
    }
  }
  const results = Object.fromEntries(entries.map(({ name, out, values }) => [name, out ?? measured(values)]))
  return row(contest.title, contest.unit, results, contest.targets)
}

/** A case in which this library and its peers do the same works. */
export const contests = (name: string, peers: ReadonlyArray<Peer>, ...list: ReadonlyArray<Contest>): Case => ({
  name,
  needsGpu: true,
  peers,
  async run(session) {
    const rows = []
    for (const contest of list) rows.push(await alternate(session, peers, contest))
    return { rows }
  }
})

/** Joins the series of several runs. */
export const gather = async (times: number, run: (index: number) => Promise<Series>): Promise<Series> => {
  const all: Record<string, Array<number>> = {}
  for (let index = 0; index < times; index++) {
    for (const [name, values] of Object.entries(await run(index))) (all[name] ??= []).push(...values)
  }
  return all
}

/** Rounds of a work in a process of its own, whose memory no other case has touched. */
export const alone = async (
  session: Session,
  request: Omit<Request, "verify">,
  { rounds = 1, seconds = 30, warmUp = false } = {}
): Promise<Series> => {
  const contestant = new Contestant(() => libraryCommand("contestant.js", session))
  try {
    if (warmUp) await contestant.run({ ...request, verify: true }, seconds)
    return await gather(rounds, (round) => contestant.run({ ...request, verify: round === rounds - 1 }, seconds))
  } finally {
    await contestant.stop()
  }
}

/** Runs a script that prints its series and ends, in a fresh process each time. */
export const afresh = (command: Command, times: number, seconds: number, env?: NodeJS.ProcessEnv): Promise<Series> =>
  gather(times, async () => (JSON.parse(await output(command, seconds, env)) as { series: Series }).series)

/** A row for this library alone. */
export const own = (name: string, unit: string, values: ReadonlyArray<number> | undefined, ...targets: Array<Target>) =>
  row(name, unit, { [OURS]: measured(values) }, targets)

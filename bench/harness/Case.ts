/** What a case is, and the ways in which cases gather their values. */
import { type Command, Contestant, type Request, type Series } from "./Contestant.js"
import { libraryCommand, type makeField, OURS, output, type Peer, type Settings } from "./field.js"
import { type CaseReport, measured, row, type Target } from "./report.js"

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

/** A case that needs a GPU and has no peers. */
export const solo = (name: string, run: Case["run"]): Case => ({ name, needsGpu: true, run })

/** Cases whose rounds take long run fewer of them. */
export const fewer = ({ rounds }: Session) => Math.ceil(rounds / 3)

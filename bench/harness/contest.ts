/** Cases in which this library and its peers take turns at the same work. */
import { median } from "../library/measure.js"
import type { Case, Session } from "./Case.js"
import { type Member, OURS, OURS_4, type Peer } from "./field.js"
import { measured, type Result, type Row, row, type Target, unmeasured } from "./report.js"

const ROUND_SECONDS = 20

export interface Contest {
  readonly title: string
  readonly unit: "µs" | "GB/s"
  readonly work: string
  /** What the peers do, if it has another name. */
  readonly peerWork?: string
  /** Other works of this library to compare with, by the name that they get in the row. */
  readonly references?: Readonly<Record<string, string>>
  readonly count: number
  readonly size: number
  readonly mockSize: number
  readonly targets?: ReadonlyArray<Target>
  /** If there are any, even none in a list, the contest has a second row for Effect 4. */
  readonly effect4Targets?: ReadonlyArray<Target>
}

interface Entry {
  /** Its name in the row. */
  readonly name: string
  readonly member: Member
  readonly work: string
  readonly values: Array<number>
  /** Why it dropped out, if it did. */
  out?: Result
}

const entry = (name: string, member: Member, work: string): Entry => ({ name, member, work, values: [] })

const ownEntries = (member: Member, { references = {}, work }: Contest): Array<Entry> => [
  entry(OURS, member, work),
  ...Object.entries(references).map(([name, reference]) => entry(name, member, reference))
]

/**
 * Runs a round that warms up and then the counted ones, each starting with the next entry. A round's value is the median
 * of its samples. An entry that fails drops out, and the others go on.
 */
const alternate = async (session: Session, entries: ReadonlyArray<Entry>, contest: Contest): Promise<void> => {
  await Promise.allSettled(entries.map(({ member }) => session.field[member].start()))
  const [count, size] = session.mock ? [2, contest.mockSize] : [contest.count, contest.size]
  for (let round = 0; round <= session.rounds; round++) {
    const first = round % entries.length
    for (const each of [...entries.slice(first), ...entries.slice(0, first)]) {
      if (each.out !== undefined) continue
      const request = { work: each.work, count, size, verify: round === 0 || round === session.rounds }
      try {
        const { value = [] } = await session.field[each.member].run(request, ROUND_SECONDS)
        if (round > 0) each.values.push(median(value))
      } catch (error) {
        each.out = unmeasured(error)
      }
    }
  }
}

const hold = async (session: Session, peers: ReadonlyArray<Peer>, contest: Contest): Promise<Array<Row>> => {
  const { effect4Targets, peerWork, targets, title, unit, work } = contest
  const baseline = session.baseline === undefined ? [] : [entry("baseline", "baseline", work)]
  const under3 = [...ownEntries(OURS, contest), ...baseline]
  const under4 = effect4Targets === undefined ? [] : ownEntries(OURS_4, contest)
  const others = peers.map((peer) => entry(peer, peer, peerWork ?? work))
  await alternate(session, [...under3, ...under4, ...others], contest)

  const resultsWith = (own: ReadonlyArray<Entry>) =>
    Object.fromEntries([...own, ...others].map(({ name, out, values }) => [name, out ?? measured(values)]))
  if (effect4Targets === undefined) return [row(title, unit, resultsWith(under3), targets)]
  return [
    row(`${title}, Effect 3`, unit, resultsWith(under3), targets),
    row(`${title}, Effect 4`, unit, resultsWith(under4), effect4Targets)
  ]
}

export const contests = (name: string, peers: ReadonlyArray<Peer>, ...list: ReadonlyArray<Contest>): Case => ({
  name,
  needsGpu: true,
  peers,
  async run(session) {
    const rows = []
    for (const contest of list) rows.push(...(await hold(session, peers, contest)))
    return { rows }
  }
})

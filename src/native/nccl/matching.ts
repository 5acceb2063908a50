/**
 * Whether the calls of several ranks fit together. NCCL does not check that, and hangs if they do not. The engine asks
 * for the ranks of its own thread, and the mock for all of them.
 */
import type { Op } from "./constants.js"

export type Kind = "allReduce" | "broadcast" | "reduce" | "allGather" | "reduceScatter" | "send" | "receive"

/** One rank's part of a collective, or one end of a message. */
export interface Call<Rank> {
  readonly caller: Rank
  readonly kind: Kind
  readonly type: string
  /** The number of elements. For `allGather` and `reduceScatter` it is the number in one rank's share. */
  readonly count: number
  readonly op?: Op | undefined
  readonly root?: number | undefined
  /** For `send` and `receive`, the other end. */
  readonly peer?: number | undefined
}

/** Calls that start together: a single one, a group, or all those of a graph. */
export interface Batch<Rank> {
  readonly calls: ReadonlyArray<Call<Rank>>
  /** Words for how they are made, such as "in a capture". Ranks must agree on this too. */
  readonly manner?: string | undefined
}

export interface Member<Rank, Waiting extends Batch<Rank>> {
  readonly rank: number
  /** The ranks of its communicator whose calls can be seen, itself included. */
  readonly visibleRanks: Iterable<Rank>
  /** The batch that it has made, and that has not started. */
  readonly waiting: Waiting | undefined
}

export type Verdict<Rank, Waiting> =
  /** These batches answer each other's calls, and need no other. */
  | { readonly type: "ready"; readonly batches: ReadonlyArray<Waiting> }
  | { readonly type: "incomplete"; readonly absent: ReadonlyArray<Rank> }
  /** Every rank concerned is waiting, and none can go on. */
  | { readonly type: "mismatch"; readonly batches: ReadonlyArray<Waiting>; readonly description: string }

const MAX_CALLS_SHOWN = 4

const describeData = ({ count, type }: Call<unknown>): string => `${count} ${type}`

const describeCall = (call: Call<unknown>): string => {
  const { kind, op, peer, root } = call
  const words = [op === undefined ? kind : `${kind} (${op})`, `of ${describeData(call)}`]
  if (kind === "allGather" || kind === "reduceScatter") words.push("for each rank")
  if (root !== undefined) words.push(`with root ${root}`)
  if (peer !== undefined) words.push(`${kind === "send" ? "to" : "from"} rank ${peer}`)
  return words.join(" ")
}

const callsBy = <Rank>(caller: Rank, { calls }: Batch<Rank>) => calls.filter((call) => call.caller === caller)

/** Words for one rank's calls in a batch, such as `allReduce (sum) of 4 f32`. */
export const describeCalls = <Rank>(caller: Rank, batch: Batch<Rank>): string => {
  const calls = callsBy(caller, batch)
  const words = calls.slice(0, MAX_CALLS_SHOWN).map(describeCall)
  if (calls.length > MAX_CALLS_SHOWN) words.push(`${calls.length - MAX_CALLS_SHOWN} more`)
  const all = calls.length === 1 ? words.join("") : `[${words.join(", ")}]`
  return batch.manner === undefined ? all : `${all} ${batch.manner}`
}

/** What one rank's calls ask of the others, as text that is equal for calls that fit. Messages are by the other end's rank. */
interface Dealings {
  collectives: string
  readonly sends: Map<number, string>
  readonly receives: Map<number, string>
}

/** A graph has the same calls at every launch, and may have hundreds. */
const knownDealings = new WeakMap<object, ReadonlyMap<unknown, Dealings>>()

const dealingsByCaller = <Rank>({ calls }: Batch<Rank>): ReadonlyMap<Rank, Dealings> => {
  const known = knownDealings.get(calls) as ReadonlyMap<Rank, Dealings> | undefined
  if (known !== undefined) return known
  const byCaller = new Map<Rank, Dealings>()
  for (const call of calls) {
    const dealings = byCaller.get(call.caller) ?? { collectives: "", sends: new Map(), receives: new Map() }
    byCaller.set(call.caller, dealings)
    const messages: Map<number, string> = call.kind === "send" ? dealings.sends : dealings.receives
    if (call.peer === undefined) dealings.collectives += `${describeCall(call)};`
    else messages.set(call.peer, `${messages.get(call.peer) ?? ""}${describeData(call)};`)
  }
  knownDealings.set(calls, byCaller)
  return byCaller
}

const concerns = ({ collectives, receives, sends }: Dealings, rank: number): boolean =>
  collectives !== "" || sends.has(rank) || receives.has(rank)

const fit = (ours: Dealings, ourRank: number, theirs: Dealings, theirRank: number): boolean =>
  ours.collectives === theirs.collectives &&
  ours.sends.get(theirRank) === theirs.receives.get(ourRank) &&
  ours.receives.get(theirRank) === theirs.sends.get(ourRank)

const describeMismatch = <Rank extends { readonly rank: number }>(
  [caller, batch]: readonly [Rank, Batch<Rank>],
  [other, answer]: readonly [Rank, Batch<Rank>]
): string => {
  const ours = `rank ${caller.rank} called ${describeCalls(caller, batch)}`
  if (other === caller) return `${ours}, with no other end in the same group`
  return `${ours}, but rank ${other.rank} called ${describeCalls(other, answer)}`
}

/** Follows a batch to every other that it depends on, and says whether they can start. */
export const review = <Rank extends Member<Rank, Waiting>, Waiting extends Batch<Rank>>(
  first: Waiting
): Verdict<Rank, Waiting> => {
  const batches = new Set([first])
  const absent = new Set<Rank>()
  let description: string | undefined
  // The loop also visits the batches that it adds.
  for (const batch of batches) {
    for (const [caller, ours] of dealingsByCaller<Rank>(batch)) {
      for (const other of caller.visibleRanks) {
        if (!concerns(ours, other.rank)) continue
        const answer = other.waiting
        if (answer === undefined) {
          absent.add(other)
          continue
        }
        batches.add(answer)
        const theirs = dealingsByCaller<Rank>(answer).get(other) as Dealings
        if (batch.manner === answer.manner && fit(ours, caller.rank, theirs, other.rank)) continue
        description ??= describeMismatch([caller, batch], [other, answer])
      }
    }
  }
  if (absent.size > 0) return { type: "incomplete", absent: Array.from(absent) }
  const all = Array.from(batches)
  return description === undefined ? { type: "ready", batches: all } : { type: "mismatch", batches: all, description }
}

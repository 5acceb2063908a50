/**
 * How the ranks of one thread wait for each other. A collective's kernel runs until its partners' kernels have started,
 * and meanwhile a free or a module's load can hold up every call of the thread. So no kernel is queued until all of its
 * partners in this thread have arrived, and then they are queued together.
 */
import { type Batch, describeCalls, review } from "../../native/nccl/matching.js"
import { Job } from "../scheduling/Job.js"
import { once, type Task, type Wake } from "../scheduling/task.js"
import type { RankCall } from "./calls.js"
import { mismatch, rankLeft } from "./failures.js"
import type { Rank } from "./Rank.js"
import type { Watch } from "./Watchdog.js"

/** The ranks that make these calls, in the order in which their turns must be taken. */
export const callersOf = (calls: ReadonlyArray<RankCall>): Array<Rank> =>
  Array.from(new Set(calls.map(({ caller }) => caller))).sort((first, second) => first.usage.rank - second.usage.rank)

/** One fiber's calls, from its arrival until they are queued. */
export abstract class Party implements Batch<Rank> {
  /** Parties that meet have the same manner, and so the same class. */
  abstract readonly manner: string | undefined
  readonly ranks: ReadonlyArray<Rank>
  private readonly watches = new Map<Rank, Watch>()
  private queueing: Job<void> | undefined = undefined
  private outcome: { readonly error: unknown } | undefined = undefined
  private wake: Wake | undefined = undefined

  constructor(readonly calls: ReadonlyArray<RankCall>) {
    this.ranks = callersOf(calls)
  }

  /** Queues the calls of parties that have met. It goes on even if their fibers are interrupted. */
  protected abstract queueTogether(parties: ReadonlyArray<this>): Task<void>

  /** Ends when the calls are queued. Cancelling it before the other ranks have arrived takes the calls back. */
  *run(): Task<void> {
    const turns: Array<Rank> = []
    try {
      for (const rank of this.ranks) {
        rank.assertUsable()
        yield* rank.turn.claim(true)
        turns.push(rank)
      }
      if (this.outcome === undefined) this.arrive()
      if (this.outcome === undefined) yield once((wake) => (this.wake = wake))
      else if (this.outcome.error !== undefined) throw this.outcome.error
    } finally {
      const leave = () => {
        for (const watch of this.watches.values()) watch.endUnlessQueued()
        for (const rank of turns) rank.turn.release(true)
      }
      this.stopWaiting()
      if (this.queueing === undefined) leave()
      else this.queueing.onEnd(leave)
    }
  }

  watchOf(rank: Rank): Watch {
    return this.watches.get(rank) as Watch
  }

  /** Tells the fiber now, though the queueing may have more to clean up. */
  fail(error: unknown): void {
    this.stopWaiting()
    this.finish(error)
  }

  /** Fails the calls, unless the ranks have met by now. */
  withdraw(error: Error): void {
    if (this.queueing === undefined) this.fail(error)
  }

  /** Starts the calls if every rank that they need is here, and aborts if those can never start. */
  review(): void {
    const verdict = review<Rank, Party>(this)
    if (verdict.type === "ready") return this.start(verdict.batches as ReadonlyArray<this>)
    if (verdict.type === "mismatch") return abortAll(verdict.batches, mismatch(verdict.description))
    const gone = verdict.absent.find(({ ended }) => ended !== undefined)
    if (gone !== undefined) gone.team.abort(rankLeft(gone.rank, "its communicator was closed"))
  }

  private arrive(): void {
    for (const rank of this.ranks) rank.assertUsable()
    for (const rank of this.ranks) {
      rank.waiting = this
      this.watches.set(
        rank,
        rank.watchdog.watch(() => this.describeWait(rank))
      )
    }
    this.review()
  }

  private describeWait(rank: Rank): string {
    const calls = describeCalls(rank, this)
    const verdict = rank.waiting === this ? review<Rank, Party>(this) : undefined
    if (verdict?.type !== "incomplete") return `in ${calls}. Another rank has stopped, or has made another call`
    const absent = verdict.absent.map((other) => `rank ${other.rank}`).join(" and ")
    const inOneGroup = this.manner === undefined ? ", or put all their calls in one `Communicator.group`" : ""
    return `for ${absent} to answer ${calls}. Run the ranks concurrently, in a fiber each${inOneGroup}`
  }

  private stopWaiting(): void {
    for (const rank of this.ranks) if (rank.waiting === this) rank.waiting = undefined
  }

  private start(parties: ReadonlyArray<this>): void {
    for (const party of parties) party.stopWaiting()
    const queueing = new Job(this.queueTogether(parties))
    for (const party of parties) party.queueing = queueing
    for (const party of parties) queueing.onEnd(() => party.finish(queueing.error))
  }

  private finish(error: unknown): void {
    if (this.outcome !== undefined) return
    this.outcome = { error }
    this.wake?.(error)
  }
}

export const ranksOf = (parties: ReadonlyArray<Party>): Array<Rank> => parties.flatMap(({ ranks }) => ranks)

export const abortAll = (parties: ReadonlyArray<Party>, failure: Error): void => {
  for (const { team } of ranksOf(parties)) team.abort(failure)
}

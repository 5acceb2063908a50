/**
 * Collectives that are queued now. Each goes on its rank's own stream, between two waits that put it in its place on
 * the fiber's stream.
 */
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { type Access, assertUsable, noteQueued, orderBefore } from "../stream/Command.js"
import type { Prerequisites } from "../stream/Prerequisites.js"
import { admittedStream, type Route } from "../stream/Route.js"
import type { StreamImpl } from "../stream/Stream.js"
import { whileClaimed } from "../stream/submit.js"
import { accessesOf, type RankCall } from "./calls.js"
import { handToNccl } from "./handToNccl.js"
import {
  admitAll,
  COLLECTIVE_WEIGHT,
  prerequisitesOfInputs,
  trustOnlyIfNotAborted,
  untilAbortsEnd
} from "./ordering.js"
import { Party, ranksOf } from "./Party.js"
import type { Rank } from "./Rank.js"

/** One rank's share of an exchange. */
class Share {
  readonly accesses: ReadonlyArray<Access>

  constructor(
    readonly exchange: Exchange,
    readonly rank: Rank
  ) {
    this.accesses = exchange.calls.filter(({ caller }) => caller === rank).flatMap(accessesOf)
  }

  /** Puts the rank's stream behind the fiber's, and behind earlier work on the buffers. */
  orderBehind(fiberStream: StreamImpl): void {
    const { stream } = this.rank
    if (fiberStream.mayHaveForeignWork) fiberStream.progress.recordMark()
    stream.follow(fiberStream, fiberStream.progress.submitted)
    orderBefore(stream, this)
    this.exchange.watchOf(this.rank).startAfter([stream, stream.progress.mark().sequence])
  }

  /** Gives the work its number, once NCCL has queued it or never will. It makes no call that the pacer guards. */
  count(fiberStream: StreamImpl, inputs: Prerequisites): void {
    const { stream } = this.rank
    stream.progress.count(COLLECTIVE_WEIGHT)
    stream.core.queueLimit.addUnreserved(stream)
    noteQueued(stream, this)
    trustOnlyIfNotAborted(this.rank, this.accesses, inputs, fiberStream)
  }

  /** Puts the fiber's later work behind the collective. */
  *orderAhead(): Task<void> {
    const { context, core, stream } = this.rank
    const sequence = stream.progress.submitted
    yield* core.health.ready()
    this.exchange.watchOf(this.rank).endAt([stream, stream.progress.mark().sequence])
    const fiberStream = yield* admittedStream(this.exchange.route, context.core)
    fiberStream.follow(stream, sequence)
    fiberStream.prerequisites.add(stream, sequence)
  }
}

export class Exchange extends Party {
  readonly manner = undefined

  constructor(
    calls: ReadonlyArray<RankCall>,
    readonly route: Route | undefined
  ) {
    super(calls)
  }

  protected *queueTogether(exchanges: ReadonlyArray<this>): Task<void> {
    const shares = exchanges.flatMap((exchange) => exchange.ranks.map((rank) => new Share(exchange, rank)))
    const accesses = shares.flatMap((share) => share.accesses)
    yield* whileClaimed(accesses, queueShares(exchanges, shares))
    const orderings = shares.map((share) => [share.exchange, new Job(share.orderAhead())] as const)
    // The work is queued by now, so one fiber's trouble with its stream is not the others' failure.
    for (const [exchange, ordering] of orderings) {
      yield* ordering.settled()
      if (ordering.state === "failed") exchange.fail(ordering.error)
    }
  }
}

function* queueShares(exchanges: ReadonlyArray<Exchange>, shares: ReadonlyArray<Share>): Task<void> {
  const ranks = ranksOf(exchanges)
  const requests = shares.map(({ exchange, rank }) => ({ route: exchange.route, core: rank.context.core, weight: 1 }))
  const fiberStreams = yield* admitAll(ranks, requests)
  for (const { accesses, rank } of shares) assertUsable({ accesses, context: rank.context })
  shares.forEach((share, index) => share.orderBehind(fiberStreams[index] as StreamImpl))

  // Until the work has its number, a release would not know to wait for it.
  const usages = shares.flatMap(({ accesses }) => accesses.map(({ resource }) => resource.usage))
  for (const usage of usages) usage.pin()
  try {
    const handing = handToNccl(exchanges, (_exchange, rank) => rank.stream)
    // NCCL queues the ranks' kernels one by one, and a slow call between two would wait for the first for ever.
    yield* ranks.length > 1 ? (ranks[0] as Rank).core.pacer.exclusively(handing) : handing
  } catch (error) {
    for (const exchange of exchanges) exchange.fail(error)
    // NCCL's thread may yet queue the kernels, until the abort has stopped it.
    yield* untilAbortsEnd(ranks)
    throw error
  } finally {
    const inputs = prerequisitesOfInputs(exchanges.flatMap(({ calls }) => calls))
    shares.forEach((share, index) => share.count(fiberStreams[index] as StreamImpl, inputs))
    for (const usage of usages) usage.unpin()
  }
}

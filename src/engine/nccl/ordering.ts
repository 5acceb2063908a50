/** What collectives and replays of graphs that hold them share: finding room on streams, and marking their results. */
import type { Core } from "../context/Core.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import type { Access } from "../stream/Command.js"
import { Prerequisites } from "../stream/Prerequisites.js"
import { admittedStream, type Route } from "../stream/Route.js"
import type { StreamImpl } from "../stream/Stream.js"
import type { RankCall } from "./calls.js"
import type { Rank } from "./Rank.js"

/** The places that a collective takes in a queue: NCCL's kernel, and the events around it. */
export const COLLECTIVE_WEIGHT = 4

export interface Request {
  readonly route: Route | undefined
  readonly core: Core
  readonly weight: number
}

/** Waits for room on each rank's own stream and on each request's. It gives the latter, at a moment when all are live. */
export function* admitAll(ranks: ReadonlyArray<Rank>, requests: ReadonlyArray<Request>): Task<Array<StreamImpl>> {
  for (;;) {
    for (const { stream } of ranks) yield* stream.admission.admit(COLLECTIVE_WEIGHT)
    const streams: Array<StreamImpl> = []
    for (const { core, route, weight } of requests) streams.push(yield* admittedStream(route, core, weight))
    for (const rank of ranks) rank.assertUsable()
    if (streams.every(({ ended }) => ended === undefined)) return streams
  }
}

/** The work, not known to have run, that these ranks' inputs came from. It reaches every rank's results. */
export const prerequisitesOfInputs = (calls: ReadonlyArray<RankCall>): Prerequisites => {
  const all = new Prerequisites()
  for (const { from } of calls) from?.usage.addPrerequisitesTo(all, from.context.core)
  return all
}

/**
 * An aborted collective ends on the GPU as if it had finished. So what it writes counts as right only once the rank's
 * stream has got this far with no abort, and the work behind its `inputs` has run. Every wait for the results checks that.
 */
export const trustOnlyIfNotAborted = (
  { stream }: Rank,
  accesses: ReadonlyArray<Access>,
  inputs: Prerequisites,
  writer: StreamImpl
): void => {
  const needed = new Prerequisites().addAll(inputs)
  needed.add(stream, stream.progress.submitted)
  for (const { resource, writes } of accesses) {
    if (!writes) continue
    resource.usage.prerequisites = (resource.usage.prerequisites ?? new Prerequisites()).addAll(needed)
    writer.core.hostResults.noteWrite(resource, writer)
  }
  writer.prerequisites.addAll(needed)
}

/** Waits until NCCL's threads have stopped, for those of the ranks that are aborted. */
export function* untilAbortsEnd(ranks: ReadonlyArray<Rank>): Task<void> {
  for (const { team } of ranks) yield* new Job(team.untilAborted()).settled()
}

/** What collectives and replays of graphs that hold them share: finding room on streams, and marking their results. */
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import type { Access } from "../stream/Command.js"
import { Prerequisites } from "../stream/Prerequisites.js"
import { admittedStream, type Route } from "../stream/Route.js"
import type { StreamImpl } from "../stream/Stream.js"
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

/**
 * An aborted collective ends on the GPU as if it had finished. So what it writes counts as right only once the rank's
 * stream has got this far with no abort, and every wait for those results checks that.
 */
export const trustOnlyIfNotAborted = ({ stream }: Rank, accesses: ReadonlyArray<Access>, writer: StreamImpl): void => {
  for (const { resource, writes } of accesses) {
    if (!writes) continue
    resource.usage.prerequisites ??= new Prerequisites()
    resource.usage.prerequisites.add(stream, stream.progress.submitted)
    writer.core.hostResults.noteWrite(resource, writer)
  }
  writer.prerequisites.add(stream, stream.progress.submitted)
}

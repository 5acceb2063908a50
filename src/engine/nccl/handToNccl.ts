/** The one place where collectives are called. */
import type { Task } from "../scheduling/task.js"
import type { StreamImpl } from "../stream/Stream.js"
import { callNccl } from "./calls.js"
import { abortAll, type Party, ranksOf } from "./Party.js"
import { type Rank, untilNcclIsDone } from "./Rank.js"

const callAsGroup = <P extends Party>(parties: ReadonlyArray<P>, streamOf: (party: P, rank: Rank) => StreamImpl) => {
  const first = ranksOf(parties)[0] as Rank
  const { loaded } = first.team.library
  loaded.api.ncclGroupStart()
  const answers = parties.flatMap((party) =>
    party.calls.map((call) => [call.caller, ...callNccl(loaded, call, streamOf(party, call.caller).raw)] as const)
  )
  const status = loaded.api.ncclGroupEnd()
  // An abort runs on another thread, so none may start while this one is inside the group.
  for (const [caller, name, answer] of answers) caller.abortIfFailed(name, answer)
  first.abortIfFailed("ncclGroupEnd", status)
}

/**
 * Makes the parties' calls as one group, and waits until NCCL's thread has queued them. The first call between two ranks
 * waits there for the other rank, to connect. If any rank fails, all are aborted. The driver may be called.
 */
export function* handToNccl<P extends Party>(
  parties: ReadonlyArray<P>,
  streamOf: (party: P, rank: Rank) => StreamImpl
): Task<void> {
  const ranks = ranksOf(parties)
  const { raw, session } = (ranks[0] as Rank).core
  try {
    // With no context current, NCCL's copy of the CUDA runtime would bind one to this thread.
    session.contextStack.runOwn(raw, () => callAsGroup(parties, streamOf))
    yield* untilNcclIsDone(ranks)
  } finally {
    const failure = ranks.find(({ team }) => team.failure !== undefined)?.team.failure
    if (failure !== undefined) abortAll(parties, failure)
  }
}

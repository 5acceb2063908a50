import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Rank } from "../../engine/nccl/Rank.js"
import { isReported } from "../internal/bridge.js"
import { release } from "../internal/lifetime.js"

/** A rank that only sends may never wait for its calls, and so would not learn that they were lost. */
const warnOfLostCalls = ({ callsLostTo, rank }: Rank): Effect.Effect<void> =>
  callsLostTo === undefined || isReported(callsLostTo)
    ? Effect.void
    : Effect.logWarning(`effect-cuda: rank ${rank} closed with calls that never finished. ${callsLostTo.message}`)

/** A scope that ends well waits for the rank's calls. Any other does not wait for ranks that may never come. */
export const closeRank = (rank: Rank, exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> =>
  Effect.suspend(() => {
    if (Exit.isSuccess(exit)) return Effect.flatMap(release(rank), () => warnOfLostCalls(rank))
    rank.abortIfBusy()
    return release(rank)
  })

/** Collectives as effects. Each also remembers how to make its calls, so that a group can make several at once. */
import type * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { assertIndependent, callOf, type Options, type RankCall } from "../../engine/nccl/calls.js"
import { Exchange } from "../../engine/nccl/Exchange.js"
import { CollectiveStep } from "../../engine/nccl/inGraphs.js"
import { rankOf } from "../../engine/nccl/Rank.js"
import { recordingOf } from "../../engine/stream/Route.js"
import type { ResourceError } from "../../errors/CudaError.js"
import { ArgumentError } from "../../errors/thrown.js"
import { list, mustBe } from "../../errors/validate.js"
import type { Kind } from "../../native/nccl/matching.js"
import type { Groupable } from "../Communicator.js"
import { run, withChecks } from "../internal/bridge.js"
import { routeOf } from "../internal/services.js"

type Call = Effect.Effect<void, ResourceError> & Groupable

const checks = new WeakMap<object, () => ReadonlyArray<RankCall>>()

const effectOf = (check: () => ReadonlyArray<RankCall>): Call => {
  const effect = withChecks((caller): Effect.Effect<void, ResourceError> => {
    const calls = check()
    if (calls.length === 0) return Exit.void
    const route = routeOf(caller)
    const recording = recordingOf(route)
    if (recording !== undefined) return Exit.succeed(recording.add(new CollectiveStep(calls)))
    return run(() => new Exchange(calls, route).run())
  })
  checks.set(effect, check)
  return effect as Call
}

export const single = (kind: Kind, communicator: unknown, options: Options): Call =>
  effectOf(() => [callOf(kind, rankOf(communicator), options)])

const callsIn = (member: Call, index: number): ReadonlyArray<RankCall> => {
  const check = checks.get(member)
  if (check !== undefined) return check()
  throw mustBe(`calls[${index}]`, "what a function such as `Communicator.send` returns, with nothing around it", member)
}

/** One copy of NCCL makes a group, for one driver. */
const assertOneLibrary = (calls: ReadonlyArray<RankCall>): void => {
  const libraries = new Set(calls.map(({ caller }) => caller.team.library.loaded))
  if (libraries.size > 1) throw new ArgumentError("calls", "must all be on one driver and one copy of NCCL")
}

export const grouped = (members: ReadonlyArray<Call>): Call =>
  effectOf(() => {
    const calls = Array.from(list("calls", members), callsIn).flat()
    assertOneLibrary(calls)
    assertIndependent(calls)
    return calls
  })

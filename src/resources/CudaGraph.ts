/**
 * A run of GPU work, captured once and replayed with one call.
 *
 * ```ts
 * const graph = yield* CudaGraph.capture(Effect.replicateEffect(Kernel.launch(step, config, state), 100))
 * yield* CudaGraph.launch(graph)
 * ```
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { contextOf } from "../engine/context/Context.js"
import type { Core } from "../engine/context/Core.js"
import { GraphImpl } from "../engine/graph/Graph.js"
import { Recording } from "../engine/graph/Recording.js"
import { Job } from "../engine/scheduling/Job.js"
import type { Command } from "../engine/stream/Command.js"
import { recordingOf } from "../engine/stream/Route.js"
import type { ResourceError } from "../errors/CudaError.js"
import { instance } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import { withCaller } from "./internal/adapter/index.js"
import { attempt, run, traced } from "./internal/bridge.js"
import { submitLaunches } from "./internal/launches.js"
import { acquireInContext, release } from "./internal/lifetime.js"
import { ContextTag, routeOf, withRoute } from "./internal/services.js"
import { givenEffect } from "./internal/userEffect.js"

export interface CudaGraph extends Pipeable, Inspectable {
  readonly _tag: "CudaGraph"
  readonly context: CudaContext
  /** How many launches, copies and fills it holds. */
  readonly size: number
}

const graphOf = (graph: CudaGraph): GraphImpl => {
  const self = instance("graph", GraphImpl, "a CudaGraph", graph)
  self.executable.assertLive()
  return self
}

const recordCommands = <E, R>(
  core: Core,
  effect: Effect.Effect<unknown, E, R>
): Effect.Effect<ReadonlyArray<Command>, E | ResourceError, R> =>
  withCaller((caller) => {
    const recording = new Recording(core)
    return withRoute(givenEffect(effect), { stream: undefined, recording, outer: routeOf(caller) }).pipe(
      Effect.ensuring(Effect.sync(() => (recording.open = false))),
      Effect.as(recording.commands)
    )
  })

const scopedGraph = (commands: ReadonlyArray<Command>) =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(
      acquireInContext(restore, (context) => GraphImpl.build(context, commands)),
      release
    )
  )

/**
 * Runs the effect, collecting its launches, copies and fills into a graph instead of queuing them. They are replayed
 * one after another, with the arguments they had. Other fibers are not affected, unless the effect forks them. An
 * upload, a download or a wait inside is `UnsupportedOperation`.
 */
export const capture = <E, R>(
  effect: Effect.Effect<unknown, E, R>
): Effect.Effect<CudaGraph, E | ResourceError, R | CudaContext | Scope> =>
  Effect.flatMap(ContextTag, (context) => attempt(() => contextOf(context).core)).pipe(
    Effect.flatMap((core) => recordCommands(core, effect)),
    Effect.flatMap(scopedGraph),
    traced("CudaGraph.capture")
  )

/** Queues a replay on the fiber's stream. If a buffer or module that it uses was released, that is `ResourceReleased`. */
export const launch = (graph: CudaGraph): Effect.Effect<void, ResourceError> =>
  submitLaunches((route) => (recordingOf(route) === undefined ? [graphOf(graph)] : graphOf(graph).commands))

/**
 * Replaces the graph's work with that of another effect. It is quick when only arguments differ. Replays that are
 * already queued are not affected, and if the effect fails the graph stays as it was.
 */
export const update = <E, R>(
  graph: CudaGraph,
  effect: Effect.Effect<unknown, E, R>
): Effect.Effect<void, E | ResourceError, R> =>
  Effect.flatMap(
    attempt(() => graphOf(graph)),
    (self) =>
      Effect.flatMap(recordCommands(self.core, effect), (commands) =>
        run(() => self.core.jobs.add(new Job(self.update(commands))).join())
      )
  ).pipe(traced("CudaGraph.update"))

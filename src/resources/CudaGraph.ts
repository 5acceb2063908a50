/**
 * A run of GPU work, captured once and replayed with one call.
 *
 * ```ts
 * const graph = yield* CudaGraph.capture(Effect.repeatN(Kernel.launch(step, config, state), 99))
 * yield* CudaGraph.launch(graph)
 * ```
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import type { ResourceError } from "../errors/CudaError.js"
import type { CudaContext } from "./CudaContext.js"
import { attempt, run, traced } from "./internal/bridge.js"
import { type Command, type Recording, recordingOf, routeOf, RouteTag, submitLaunches } from "../engine/stream/Command.js"
import { contextOf, ContextTag } from "../engine/context/Context.js"
import { acquireInContext } from "./internal/contextual.js"
import type { Core } from "../engine/context/Core.js"
import { GraphImpl } from "../engine/graph/Graph.js"
import { Job } from "../engine/scheduling/task.js"
import { instance } from "../errors/validate.js"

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
): Effect.Effect<ReadonlyArray<Command>, E, R> =>
  Effect.withFiberRuntime((fiber) => {
    const recording: Recording = { core, commands: [], open: true }
    const route = { stream: undefined, recording, outer: routeOf(fiber) }
    return Effect.mapInputContext(effect, (services: Context.Context<R>) =>
      Context.add(services, RouteTag, route)
    ).pipe(Effect.ensuring(Effect.sync(() => (recording.open = false))), Effect.as(recording.commands))
  })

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
    Effect.flatMap((commands) => acquireInContext((context) => GraphImpl.build(context, commands))),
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

/**
 * A graph is a run of GPU work, captured once and replayed with one call. It saves the cost of queuing many small
 * kernels one by one.
 *
 * ```ts
 * const step = Kernel.launch(saxpy, Kernel.cover(n), 2, x, y, n)
 * const graph = yield* CudaGraph.capture(Effect.replicateEffect(step, 100))
 * yield* CudaGraph.launch(graph)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { contextOf } from "../engine/context/Context.js"
import type { Core } from "../engine/context/Core.js"
import { GraphImpl } from "../engine/graph/Graph.js"
import { Recording, type Step } from "../engine/graph/Recording.js"
import { replayWithCollectives, withdrawCollectives } from "../engine/nccl/inGraphs.js"
import { Job } from "../engine/scheduling/Job.js"
import { recordingOf, streamFor } from "../engine/stream/Route.js"
import type { ResourceError } from "../errors/CudaError.js"
import { flag, instance, knownOptions } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import { withCaller } from "./internal/adapter/index.js"
import { attempt, run, traced, withChecks } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { startCommand } from "./internal/launches.js"
import { acquireInContext, release } from "./internal/lifetime.js"
import { ContextTag, routeOf, withRoute } from "./internal/services.js"
import { givenEffect } from "./internal/userEffect.js"

/** Captured work, ready to replay. */
export interface CudaGraph extends Pipeable, Inspectable {
  readonly _tag: "CudaGraph"
  /** The context that it was captured in. */
  readonly context: CudaContext
  /** How many launches, copies and fills it holds. */
  readonly size: number
}

const graphOf = (graph: CudaGraph): GraphImpl => {
  const self = instance("graph", GraphImpl, "a CudaGraph", graph)
  self.assertLive()
  return self
}

/** How a graph orders its work. */
export interface Options {
  /**
   * Whether work that touches different memory runs side by side. Work then waits only for earlier work that wrote the
   * bytes that it uses, or read the bytes that it writes, so slices of one buffer are independent. Leave it off if
   * kernels share memory that is not given to them as a buffer: a bare address, or a module's variable.
   */
  readonly parallel?: boolean | undefined
}

const record = <A, E, R>(
  core: Core,
  effect: Effect.Effect<A, E, R>,
  previous?: ReadonlyArray<Step>
): Effect.Effect<{ readonly steps: ReadonlyArray<Step>; readonly result: A }, E | ResourceError, R> =>
  withCaller((caller) => {
    const recording = new Recording(core, previous)
    const route = { stream: undefined, recording, outer: routeOf(caller) }
    const recorded = Effect.map(givenEffect(effect), (result) => ({ steps: recording.close(), result }))
    return Effect.ensuring(
      withRoute(recorded, route),
      Effect.sync(() => recording.close())
    )
  })

/** A build goes on after an interruption, but must not wait on for other ranks. */
const withdrawingOnInterrupt = <A, E, R>(building: Effect.Effect<A, E, R>, steps: ReadonlyArray<Step>) =>
  Effect.onInterrupt(building, () => Effect.sync(() => withdrawCollectives(steps)))

const scopedGraph = (steps: ReadonlyArray<Step>, parallel: boolean) =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(
      acquireInContext(restore, (context, caller) => GraphImpl.build(context, routeOf(caller), steps, parallel)),
      release
    )
  )

const captureBoth = <A, E, R>(effect: Effect.Effect<A, E, R>, check: () => Options) =>
  Effect.gen(function* () {
    const context = yield* ContextTag
    const core = yield* attempt(() => contextOf(context).core)
    const parallel = yield* attempt(() => flag("parallel", check().parallel))
    const { result, steps } = yield* record(core, effect)
    return { graph: yield* withdrawingOnInterrupt(scopedGraph(steps, parallel), steps), result }
  }).pipe(traced("CudaGraph.capture"))

/**
 * Runs the effect, collecting its launches, copies and fills into a graph instead of queuing them. They are replayed
 * with the arguments they had, one after another unless `parallel` is set. Other fibers are not affected, unless the
 * effect forks them. An upload, a download or a wait inside is `UnsupportedOperation`.
 *
 * If it holds a `Communicator`'s calls, it waits until the other ranks capture theirs.
 *
 * An index or a key in place of the options is ignored, so this works as the callback of `Effect.forEach`.
 *
 * ```ts
 * const clearBoth = Effect.andThen(DeviceBuffer.fill(x, 0), DeviceBuffer.fill(y, 0))
 * const graph = yield* CudaGraph.capture(clearBoth, { parallel: true })
 * ```
 */
export const capture = <E, R>(
  effect: Effect.Effect<unknown, E, R>,
  options?: Options | PropertyKey
): Effect.Effect<CudaGraph, E | ResourceError, R | CudaContext | Scope> =>
  captureBoth(effect, () => (typeof options === "object" && options !== null ? options : {})).pipe(
    Effect.map(({ graph }) => graph),
    warnOfUnknown("CudaGraph.capture", options)
  )

/**
 * `capture`, which also gives the effect's result, such as the buffer that it made for its output.
 *
 * ```ts
 * const ones = Effect.tap(DeviceBuffer.make("f32", n), (buffer) => DeviceBuffer.fill(buffer, 1))
 * const { graph, result: buffer } = yield* CudaGraph.captureWithResult(ones)
 * ```
 */
export const captureWithResult = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  options: Options = {}
): Effect.Effect<{ readonly graph: CudaGraph; readonly result: A }, E | ResourceError, R | CudaContext | Scope> =>
  captureBoth(effect, () => knownOptions("options", options, { parallel: true }))

/**
 * Queues a replay on the fiber's stream. If a buffer or module that it uses was released, that is `ResourceReleased`.
 * The first launch in a `Partition`, and the first there after an update, builds the graph for that partition.
 *
 * ```ts
 * yield* CudaGraph.launch(graph)
 * const result = yield* DeviceBuffer.download(y)
 * ```
 */
export const launch = (graph: CudaGraph): Effect.Effect<void, ResourceError> =>
  withChecks((caller) => {
    const self = graphOf(graph)
    const route = routeOf(caller)
    const recording = recordingOf(route)
    if (recording !== undefined) return Exit.succeed(recording.addAll(self.stepsToRecord()))
    const { partition } = streamFor(route, self.core)
    if (self.collectives.length > 0) return run(() => replayWithCollectives(self, route))
    return partition === undefined ? startCommand(route, self) : run(() => self.launchIn(partition, route))
  })

/**
 * Replaces the graph's work with that of another effect. When only arguments and sizes differ, just those nodes are
 * changed. A parallel graph stays parallel. Replays that are already queued are not affected, and if the effect fails
 * the graph stays as it was.
 *
 * ```ts
 * yield* CudaGraph.update(graph, Kernel.launch(saxpy, Kernel.cover(n), 3, x, y, n))
 * ```
 */
export const update = <E, R>(
  graph: CudaGraph,
  effect: Effect.Effect<unknown, E, R>
): Effect.Effect<void, E | ResourceError, R> =>
  Effect.flatMap(
    attempt(() => graphOf(graph)),
    (self) =>
      Effect.flatMap(record(self.core, effect, self.steps), ({ steps }) =>
        withdrawingOnInterrupt(
          run((caller) => self.core.jobs.add(new Job(self.update(routeOf(caller), steps))).join()),
          steps
        )
      )
  ).pipe(traced("CudaGraph.update"))

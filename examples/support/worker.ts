/**
 * A typed channel between a parent and a child process, over Effect's worker modules. Those are in `@effect/platform` for
 * Effect 3 and in `effect/workers` for Effect 4, and differ a little. An application has one version, and imports its own.
 */
import type { ChildProcess } from "node:child_process"
import * as NodeWorker from "@effect/platform-node/NodeWorker"
import * as NodeWorkerRunner from "@effect/platform-node/NodeWorkerRunner"
import { Context, Deferred, Effect, type Layer, Queue, type Scope } from "effect"

/** One end of a channel. Messages must survive JSON. */
export interface Port<In, Out> {
  /** A message to an end that has gone is dropped. */
  readonly send: (message: Out) => Effect.Effect<void>
  /** Waits for the next message. */
  readonly receive: Effect.Effect<In>
  /** Waits until the other end has gone. */
  readonly closed: Effect.Effect<void>
}

const isEffect3 = "GenericTag" in Context

/** What this file uses of a `PlatformWorker` in Effect 3, or a `WorkerPlatform` in Effect 4. */
interface WorkerPlatform {
  readonly spawn: (id: number) => Effect.Effect<{
    readonly send: (message: unknown) => Effect.Effect<void, Error>
    readonly run: (handler: (message: unknown) => Effect.Effect<unknown>) => Effect.Effect<never, Error>
  }>
}

/** The same of a `PlatformRunner`, or a `WorkerRunnerPlatform`. */
interface RunnerPlatform {
  readonly start: (closing: Deferred.Deferred<void>) => Effect.Effect<{
    readonly send: (port: number, message: unknown) => Effect.Effect<void>
    readonly run: (handler: (port: number, message: unknown) => Effect.Effect<unknown>) => Effect.Effect<void>
  }>
}

const load = async <Service>(module: string, name: string) =>
  Reflect.get((await import(module)) as object, name) as Effect.Effect<Service>

const workerPlatform = await (isEffect3
  ? load<WorkerPlatform>("@effect/platform/Worker", "PlatformWorker")
  : load<WorkerPlatform>("effect/workers/Worker", "WorkerPlatform"))

const runnerPlatform = await (isEffect3
  ? load<RunnerPlatform>("@effect/platform/WorkerRunner", "PlatformRunner")
  : load<RunnerPlatform>("effect/workers/WorkerRunner", "WorkerRunnerPlatform"))

const workerLayer = Reflect.get(NodeWorker, isEffect3 ? "layerPlatform" : "layer") as (
  spawn: () => ChildProcess
) => Layer.Layer<never>

/** Starts a child process. Closing the scope ends it, by a signal if need be, and waits until it has gone. */
export const spawn = <In, Out>(start: () => ChildProcess): Effect.Effect<Port<In, Out>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const inbox = yield* Queue.unbounded<In>()
    const gone = yield* Deferred.make<void>()
    let exited: Promise<unknown> = Promise.resolve()
    const startAndWatch = () => {
      const child = start()
      exited = new Promise((resolve) => child.once("close", resolve))
      return child
    }
    // Effect does not wait for a child that it has killed, which until it exits still holds what it imported.
    yield* Effect.addFinalizer(() => Effect.promise(() => exited))
    const worker = yield* Effect.provide(
      Effect.flatMap(workerPlatform, (platform) => platform.spawn(0)),
      workerLayer(startAndWatch)
    )
    const deliver = (message: unknown) => {
      if (!isEffect3) return Queue.offer(inbox, message as In)
      // Effect 3 passes on its own envelopes: `[0]` when the child listens, and then `[1, message]`.
      const [kind, content] = message as readonly [0 | 1, In]
      return kind === 0 ? Effect.void : Queue.offer(inbox, content)
    }
    yield* worker.run(deliver).pipe(Effect.ensuring(Deferred.succeed(gone, undefined)), Effect.exit, Effect.forkScoped)
    return {
      send: (message) => Effect.asVoid(Effect.exit(worker.send(message))),
      receive: Queue.take(inbox),
      closed: Deferred.await(gone)
    }
  })

/** The child's end. */
export const toParent = <In, Out>(): Effect.Effect<Port<In, Out>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const inbox = yield* Queue.unbounded<In>()
    const closing = yield* Deferred.make<void>()
    const runner = yield* Effect.provide(
      Effect.flatMap(runnerPlatform, (platform) => platform.start(closing)),
      NodeWorkerRunner.layer
    )
    const listen = runner.run((_, message) => Queue.offer(inbox, message as In))
    // In Effect 3 `run` returns once it listens, and in Effect 4 once the parent closes the channel.
    yield* isEffect3 ? listen : Effect.forkScoped(Effect.andThen(listen, Deferred.succeed(closing, undefined)))
    // A parent that is killed sends no request to close.
    process.once("disconnect", () => process.exit())
    return { send: (message) => runner.send(0, message), receive: Queue.take(inbox), closed: Deferred.await(closing) }
  })

/**
 * A CUDA stream is a queue of GPU work, and has nothing to do with Effect's `Stream`. Work on one stream runs in order,
 * and streams run side by side. A fiber's work goes to the stream of the innermost `use` or `isolated`, and outside any
 * to its context's own.
 *
 * ```ts
 * // On a stream of its own, a request does not queue behind the others.
 * const total = yield* Reduction.sum(scores).pipe(CudaStream.isolated)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { dual } from "effect/Function"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { refuseInCapture } from "../engine/graph/Recording.js"
import { deviceRange } from "../engine/memory/ranges.js"
import type { Task } from "../engine/scheduling/task.js"
import { eventOf } from "../engine/stream/Event.js"
import { borrowStream, createStream, reuseStreamNow } from "../engine/stream/open.js"
import { recordingOf, streamFor, streamsLeftBehind } from "../engine/stream/Route.js"
import { type StreamImpl, streamOf } from "../engine/stream/Stream.js"
import { submit } from "../engine/stream/submit.js"
import type { InvalidArgument, ResourceError, ResourceReleased } from "../errors/CudaError.js"
import { ArgumentError } from "../errors/thrown.js"
import { callback, list, record } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import type { CudaEvent } from "./CudaEvent.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import { type Caller, withCaller } from "./internal/adapter/index.js"
import { bracketIn } from "./internal/bracket.js"
import { failure, run } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { contextIn, enterRoute, routeOf, withRoute } from "./internal/services.js"
import { acquireInScope } from "./internal/sharedFinalizer.js"
import { atStartOfRequest } from "./internal/startOfRequest.js"
import { givenEffect } from "./internal/userEffect.js"
import type { Partition } from "./Partition.js"

/** A queue of GPU work. */
export interface CudaStream extends Pipeable, Inspectable {
  readonly _tag: "CudaStream"
  /** The driver's `CUstream`, for other native code. */
  readonly handle: bigint
  /** A lower number runs sooner. */
  readonly priority: number
}

/** When and where a stream's work runs. */
export interface Options {
  /** Within `CudaContext.streamPriorityRange`. A lower number runs sooner; the default is 0. */
  readonly priority?: number | undefined
  /** Confines the stream's kernels to some of the multiprocessors. The default is that of the fiber's present stream. */
  readonly partition?: Partition | undefined
}

const NO_OPTIONS: Options = {}

const currentOf = (caller: Caller): StreamImpl => {
  const context = contextIn(caller)
  context.assertLive()
  return streamFor(routeOf(caller), context.core)
}

/**
 * A new stream. It does not wait for the CUDA runtime's default stream. Its work goes on after the scope closes.
 *
 * ```ts
 * const stream = yield* CudaStream.make()
 * ```
 */
export const make = (options: Options = {}): Effect.Effect<CudaStream, ResourceError, CudaContext | Scope> =>
  acquireInScope(function* (context, caller) {
    const stream = yield* createStream(context, routeOf(caller), options)
    return stream.handOut()
  }).pipe(warnOfUnknown("CudaStream.make", options))

/**
 * A stream of this context that other native code owns, and must keep until the scope has closed. `0n` is the
 * default stream. Closing waits for the work queued here, and never destroys it.
 *
 * ```ts
 * const stream = yield* CudaStream.unsafeBorrow(handle)
 * ```
 */
export const unsafeBorrow = (handle: bigint): Effect.Effect<CudaStream, ResourceError, CudaContext | Scope> =>
  acquireInScope((context) => borrowStream(context, handle))

/**
 * The stream that this fiber's work in the `CudaContext` goes to.
 *
 * ```ts
 * const { priority } = yield* CudaStream.current
 * ```
 */
export const current: Effect.Effect<CudaStream, ResourceReleased, CudaContext> = run<
  CudaStream,
  ResourceReleased | InvalidArgument
>(function* (caller) {
  return currentOf(caller).handOut()
}).pipe(
  // The service is not a context of ours. The type has no room for that failure.
  Effect.catchTag("InvalidArgument", (error) => Effect.die(error))
)

/**
 * Sends the effect's work in the stream's context, and that of the fibers it forks, to the stream.
 * For an Effect `Stream`, use `Pipeline.use`.
 *
 * ```ts
 * yield* work.pipe(CudaStream.use(stream))
 * ```
 *
 * @function
 */
export const use: {
  (
    stream: CudaStream
  ): <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E | InvalidArgument | ResourceReleased, R>
  <A, E, R>(
    effect: Effect.Effect<A, E, R>,
    stream: CudaStream
  ): Effect.Effect<A, E | InvalidArgument | ResourceReleased, R>
} = dual(
  2,
  <A, E, R>(
    effect: Effect.Effect<A, E, R>,
    stream: CudaStream
  ): Effect.Effect<A, E | InvalidArgument | ResourceReleased, R> =>
    withCaller<A, E | InvalidArgument | ResourceReleased, R>((caller) => {
      try {
        streamOf(stream).assertLive()
      } catch (thrown) {
        return failure(thrown)
      }
      const outer = routeOf(caller)
      return withRoute(givenEffect(effect), { stream: streamOf(stream), recording: outer?.recording, outer })
    })
)

/**
 * Runs the effect on a stream of its own and, if it succeeds, waits for its work. Finalizers and fibers that outlive the
 * effect go back to the enclosing stream, even in the middle of an operation, and their work stays in order.
 * For an Effect `Stream`, use `Pipeline.isolated`.
 *
 * ```ts
 * yield* work.pipe(CudaStream.isolated)
 * yield* CudaStream.isolated(work, { priority: -1 })
 * ```
 */
export const isolated = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  options: Options = NO_OPTIONS
): Effect.Effect<A, E | ResourceError, R | CudaContext> => {
  const isolating = withCaller<A, E | ResourceError, R | CudaContext>((caller) => {
    const outer = routeOf(caller)
    // A graph's work has no streams of its own.
    if (recordingOf(outer) !== undefined) return givenEffect(effect)
    const start = () => {
      const context = contextIn(caller)
      return reuseStreamNow(context, outer, options) ?? context.acquire(createStream(context, outer, options))
    }
    const runOn = (stream: StreamImpl) => {
      stream.transient = true
      enterRoute(caller, { stream, recording: outer?.recording, outer })
      return Effect.flatMap(givenEffect(effect), (value) =>
        stream.waits.isKnownDone() ? Exit.succeed(value) : Effect.as(synchronize(stream), value)
      )
    }
    return atStartOfRequest(caller, () => bracketIn(caller, start, runOn))
  })
  return options === NO_OPTIONS ? isolating : isolating.pipe(warnOfUnknown("CudaStream.isolated", options))
}

function* allIdle(streams: ReadonlyArray<StreamImpl>): Task<void> {
  for (const stream of streams) yield* stream.waits.untilIdle()
}

/**
 * Waits for the work queued so far on a stream, by default the fiber's. Only the fiber waits, and it can be interrupted.
 *
 * ```ts
 * yield* work
 * yield* CudaStream.synchronize()
 * ```
 *
 * @function
 */
export const synchronize: {
  (): Effect.Effect<void, ResourceError, CudaContext>
  (stream: CudaStream): Effect.Effect<void, ResourceError>
} = (stream?: CudaStream) =>
  withCaller<void, ResourceError>((caller) => {
    try {
      refuseInCapture(routeOf(caller), "CudaStream.synchronize")
      const self = stream === undefined ? currentOf(caller) : streamOf(stream)
      self.assertLive()
      const leftBehind = stream === undefined ? streamsLeftBehind(routeOf(caller), self) : undefined
      if (leftBehind !== undefined) return run(() => allIdle([self, ...leftBehind]))
      return self.waits.becomesIdleAtOnce() ? Exit.void : run(() => self.waits.untilIdle())
    } catch (thrown) {
      return failure(thrown)
    }
  })

/**
 * Whether everything queued on the stream is done. It does not wait.
 *
 * ```ts
 * const isIdle = yield* CudaStream.query(stream)
 * ```
 */
export const query = (stream: CudaStream): Effect.Effect<boolean, ResourceError> =>
  run((caller) => {
    refuseInCapture(routeOf(caller), "CudaStream.query")
    return streamOf(stream).waits.isIdle()
  })

/**
 * Makes later work on the stream wait, on the GPU, for the event as it was last recorded. Buffers need no such help.
 *
 * ```ts
 * yield* CudaEvent.record(event)
 * yield* CudaStream.waitEvent(stream, event)
 * ```
 */
export const waitEvent = (stream: CudaStream, event: CudaEvent): Effect.Effect<void, ResourceError> =>
  run(function* (caller) {
    refuseInCapture(routeOf(caller), "CudaStream.waitEvent")
    const [self, awaited] = [streamOf(stream), eventOf(event)]
    if (!(yield* self.admission.admit())) self.assertLive()
    self.enqueue("cuStreamWaitEvent", self.raw, awaited.rawFor(self.core), 0)
    awaited.noteAwaitedBy(self)
  })

/**
 * Lets another library, such as cuFFT, queue work on the fiber's stream. `enqueue` gets the `CUstream` with the
 * context current, and must not block. The buffers are ordered and kept alive as for a launch. In a graph, `enqueue`
 * is called once, when the graph is built. A throw is a defect.
 *
 * ```ts
 * const address = yield* DeviceBuffer.unsafeAddress(x)
 * yield* CudaStream.unsafeSubmit({ writes: [x] }, (stream) => addon.transform(address, stream))
 * ```
 */
export const unsafeSubmit = (
  buffers: {
    /** The buffers that the work only reads. */
    readonly reads?: ReadonlyArray<DeviceBuffer> | undefined
    /** The buffers that it may write. */
    readonly writes?: ReadonlyArray<DeviceBuffer> | undefined
  },
  enqueue: (stream: bigint) => void
): Effect.Effect<void, ResourceError, CudaContext> =>
  run((caller) => {
    const context = contextIn(caller)
    callback("enqueue", enqueue)
    const accesses = (["reads", "writes"] as const).flatMap((name) =>
      Array.from(list(name, record("buffers", buffers)[name] ?? []), (buffer, index) => {
        const range = deviceRange(buffer, `${name}[${index}]`)
        if (range.context.session === context.session) return range.access(name === "writes", `${name}[${index}]`)
        throw new ArgumentError(`${name}[${index}]`, "must be on the same driver as the context")
      })
    )
    return submit(routeOf(caller), {
      context,
      accesses,
      issue(stream) {
        context.core.completion.expectPrinting()
        // Counted first, because a function that throws may have queued something.
        stream.progress.count()
        context.session.contextStack.runForeign(context.core.raw, () => enqueue(stream.handle))
      }
    })
  }).pipe(warnOfUnknown("CudaStream.unsafeSubmit", buffers))

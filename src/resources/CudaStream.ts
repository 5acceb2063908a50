/**
 * Queues of GPU work. Work on one stream runs in order, and streams run side by side. A fiber's work goes to the
 * stream of the innermost `use`, and outside any to its context's own.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { dual } from "effect/Function"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import type { Out } from "../native/cuda/signatures.js"
import type { InvalidArgument, ResourceError, ResourceReleased } from "../errors/CudaError.js"
import { ArgumentError } from "../errors/thrown.js"
import type { CudaContext } from "./CudaContext.js"
import type { CudaEvent } from "./CudaEvent.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import { bracket, type Caller, failure, run } from "./internal/bridge.js"
import { deviceRange } from "../engine/memory/ranges.js"
import { recordingOf, refuseInCapture, routeOf, RouteTag, streamFor, submit } from "../engine/stream/Command.js"
import type { ContextImpl } from "../engine/context/Context.js"
import { acquireInContext, serviceOf } from "./internal/contextual.js"
import { eventOf } from "../engine/stream/Event.js"
import { LAST_IMPLICIT_HANDLE, priorityRangeOf, StreamImpl } from "../engine/stream/Stream.js"
import type { Task } from "../engine/scheduling/task.js"
import { address, callback, instance, integer, list, record } from "../errors/validate.js"

export interface CudaStream extends Pipeable, Inspectable {
  readonly _tag: "CudaStream"
  /** The `CUstream`. */
  readonly handle: bigint
  readonly priority: number
}

export interface Options {
  /** Within `CudaContext.streamPriorityRange`. A lower number runs sooner; the default is 0. */
  readonly priority?: number | undefined
}

const streamOf = (stream: unknown): StreamImpl => instance("stream", StreamImpl, "a CudaStream", stream)

const currentOf = (caller: Caller): StreamImpl => {
  const context = serviceOf(caller)
  context.assertLive()
  return streamFor(routeOf(caller), context.core)
}

function* create(context: ContextImpl, options: Options): Task<StreamImpl> {
  const { priority } = record("options", options)
  yield* context.ready()
  if (priority !== undefined) {
    const { greatest, least } = priorityRangeOf(context.core)
    integer("priority", priority, greatest, least)
  }
  return StreamImpl.create(context.core, context, priority ?? 0)
}

/** A new stream. It does not wait for the CUDA runtime's default stream. Its work goes on after the scope closes. */
export const make = (options: Options = {}): Effect.Effect<CudaStream, ResourceError, CudaContext | Scope> =>
  acquireInContext((context) => create(context, options))

/**
 * A stream of this context that other native code owns, and must keep until the scope has closed. `0n` is the
 * default stream. Closing waits for the work queued here, and never destroys it.
 */
export const unsafeBorrow = (handle: bigint): Effect.Effect<CudaStream, ResourceError, CudaContext | Scope> =>
  acquireInContext(function* (context) {
    const raw = address("handle", handle, 0n)
    // That handle names another stream on each thread, and slow calls are made on another thread.
    if (raw === LAST_IMPLICIT_HANDLE) throw new ArgumentError("handle", "must not be the per-thread default stream")
    yield* context.ready()
    const [owner, priority]: [Out, Out] = [[0], [0]]
    context.core.callBound("cuStreamGetCtx", raw, owner)
    if (owner[0] !== context.core.raw) throw new ArgumentError("handle", "must be a stream of the context in use")
    context.core.callBound("cuStreamGetPriority", raw, priority)
    return new StreamImpl(context.core, context, raw, priority[0], true)
  })

/** The stream that this fiber's work in the `CudaContext` goes to. */
export const current: Effect.Effect<CudaStream, ResourceReleased, CudaContext> = run(function* (caller) {
  return currentOf(caller)
})

type Used<A, E, R> = Effect.Effect<A, E | InvalidArgument | ResourceReleased, R>

/** Sends the effect's work in the stream's context, and that of the fibers it forks, to the stream. */
export const use: {
  (stream: CudaStream): <A, E, R>(effect: Effect.Effect<A, E, R>) => Used<A, E, R>
  <A, E, R>(effect: Effect.Effect<A, E, R>, stream: CudaStream): Used<A, E, R>
} = dual(2, <A, E, R>(effect: Effect.Effect<A, E, R>, stream: CudaStream): Used<A, E, R> =>
  Effect.withFiberRuntime<A, E | InvalidArgument | ResourceReleased, R>((fiber) => {
    try {
      streamOf(stream).assertLive()
    } catch (thrown) {
      return failure(thrown)
    }
    const outer = routeOf(fiber)
    const route = { stream: streamOf(stream), recording: outer?.recording, outer }
    return Effect.mapInputContext(effect, (services: Context.Context<R>) => Context.add(services, RouteTag, route))
  })
)

/**
 * Runs the effect on a new stream of its own and, if it succeeds, waits for its work. Finalizers and fibers that
 * outlive the effect go back to the enclosing stream.
 */
export const isolated = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  options: Options = {}
): Effect.Effect<A, E | ResourceError, R | CudaContext> =>
  Effect.withFiberRuntime<A, E | ResourceError, R | CudaContext>((fiber) =>
    // A graph's work has no streams of its own.
    recordingOf(routeOf(fiber)) !== undefined
      ? effect
      : bracket(
          (caller) => serviceOf(caller).acquire(create(serviceOf(caller), options)),
          (stream: StreamImpl) => {
            stream.transient = true
            return Effect.zipLeft(use(effect, stream), synchronize(stream))
          }
        )
  )

function* untilIdle(stream: StreamImpl): Task<void> {
  // Work with no number needs a mark of its own, and so room in the queue.
  if (stream.exposed) yield* stream.admit()
  else yield* stream.ready()
  yield* stream.reach(stream.everything())
}

/** Waits for the work queued so far on a stream, by default the fiber's. Only the fiber waits, and it can be interrupted. */
export const synchronize: {
  (): Effect.Effect<void, ResourceError, CudaContext>
  (stream: CudaStream): Effect.Effect<void, ResourceError>
} = (stream?: CudaStream) =>
  Effect.withFiberRuntime<void, ResourceError>((fiber) => {
    try {
      refuseInCapture(fiber, "CudaStream.synchronize")
      const self = stream === undefined ? currentOf(fiber) : streamOf(stream)
      return self.finishesBriefly() ? Exit.void : run(() => untilIdle(self))
    } catch (thrown) {
      return failure(thrown)
    }
  })

/** Whether everything queued on the stream is done. */
export const query = (stream: CudaStream): Effect.Effect<boolean, ResourceError> =>
  run(function* (caller) {
    refuseInCapture(caller, "CudaStream.query")
    const self = streamOf(stream)
    yield* self.ready()
    return self.query()
  })

/** Makes later work on the stream wait, on the GPU, for the event as it was last recorded. Buffers need no such help. */
export const waitEvent = (stream: CudaStream, event: CudaEvent): Effect.Effect<void, ResourceError> =>
  run(function* (caller) {
    refuseInCapture(caller, "CudaStream.waitEvent")
    const [self, awaited] = [streamOf(stream), eventOf(event)]
    yield* self.admit()
    self.enqueue("cuStreamWaitEvent", self.raw, awaited.rawFor(self.core), 0)
  })

/**
 * Lets another library, such as cuBLAS, queue work on the fiber's stream. `enqueue` gets the `CUstream` with the
 * context current, and must not block. The buffers are ordered and kept alive as for a launch. In a graph, `enqueue`
 * is called once, when the graph is built.
 */
export const unsafeSubmit = (
  buffers: {
    readonly reads?: ReadonlyArray<DeviceBuffer> | undefined
    readonly writes?: ReadonlyArray<DeviceBuffer> | undefined
  },
  enqueue: (stream: bigint) => void
): Effect.Effect<void, ResourceError, CudaContext> =>
  run((caller) => {
    const context = serviceOf(caller)
    callback("enqueue", enqueue)
    const accesses = (["reads", "writes"] as const).flatMap((name) =>
      list(name, record("buffers", buffers)[name] ?? []).map((buffer, index) => {
        const range = deviceRange(buffer, `${name}[${index}]`)
        if (range.context.session === context.session) return range.access(name === "writes")
        throw new ArgumentError(`${name}[${index}]`, "must be on the same driver as the context")
      })
    )
    return submit(caller, {
      context,
      accesses,
      issue(stream) {
        // Counted first, because a function that throws may have queued something.
        stream.submitted++
        context.session.bindings.around(context.core.raw, () => enqueue(BigInt(stream.raw)))
      }
    })
  })

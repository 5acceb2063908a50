/**
 * Points in a stream's work, to wait for or to measure between. Recording an event queues it behind the work so far,
 * and it happens when the GPU gets there.
 *
 * ```ts
 * const [duration] = yield* CudaEvent.timed(work)
 * console.log(`The GPU took ${Duration.toMillis(duration)} ms`)
 * ```
 *
 * @module
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import type { ContextImpl } from "../engine/context/Context.js"
import { refuseInCapture } from "../engine/graph/Recording.js"
import { ShareableEvent } from "../engine/ipc/events.js"
import type { Task } from "../engine/scheduling/task.js"
import { EventImpl, eventOf } from "../engine/stream/Event.js"
import { admittedStream } from "../engine/stream/Route.js"
import type { ResourceError } from "../errors/CudaError.js"
import { ArgumentError } from "../errors/thrown.js"
import * as Validate from "../errors/validate.js"
import { EventFlag } from "../native/cuda/constants.js"
import type { CudaContext } from "./CudaContext.js"
import { run } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { inScope } from "./internal/lifetime.js"
import { routeOf } from "./internal/services.js"
import { makesShareable } from "./internal/shareable.js"
import { acquireInScope } from "./internal/sharedFinalizer.js"
import { givenEffect } from "./internal/userEffect.js"

/** A marker that can be placed in a stream, any number of times. */
export interface CudaEvent extends Pipeable, Inspectable {
  readonly _tag: "CudaEvent"
  /** The context that it belongs to. */
  readonly context: CudaContext
  /** The driver's `CUevent`, for other native code. */
  readonly handle: bigint
  /** Whether `elapsed` can use it. */
  readonly timing: boolean
}

/** What an event is for. */
export interface Options {
  /** Whether `elapsed` can use it. The default is true, except inside `Ipc.shareable`. An event without is cheaper to record. */
  readonly timing?: boolean | undefined
}

function* create(context: ContextImpl, options: Options, isShareable: boolean): Task<EventImpl> {
  const timing = Validate.flag("timing", Validate.record("options", options).timing, !isShareable)
  // The driver shares no event that has timing.
  if (isShareable && !timing) return yield* ShareableEvent.make(context)
  yield* context.ready()
  const raw = context.core.events.create(timing ? EventFlag.default : EventFlag.disableTiming)
  return new EventImpl(context, raw, timing)
}

/**
 * A new event. Until it is recorded it counts as having happened.
 *
 * ```ts
 * const event = yield* CudaEvent.make({ timing: false })
 * ```
 */
export const make = (options: Options = {}): Effect.Effect<CudaEvent, ResourceError, CudaContext | Scope> =>
  acquireInScope((context, caller) => create(context, options, makesShareable(caller))).pipe(
    warnOfUnknown("CudaEvent.make", options)
  )

/**
 * Places the event after the work queued so far on the fiber's stream.
 *
 * ```ts
 * yield* work
 * yield* CudaEvent.record(event)
 * ```
 */
export const record = (event: CudaEvent): Effect.Effect<void, ResourceError> =>
  run(function* (caller) {
    refuseInCapture(routeOf(caller), "CudaEvent.record")
    const self = eventOf(event)
    self.assertLive()
    self.recordOn(yield* admittedStream(routeOf(caller), self.core))
  })

/**
 * Waits until the event has happened. Only the fiber waits. To make the GPU wait, use `CudaStream.waitEvent`.
 *
 * ```ts
 * yield* CudaEvent.synchronize(event)
 * ```
 */
export const synchronize = (event: CudaEvent): Effect.Effect<void, ResourceError> =>
  run((caller) => {
    refuseInCapture(routeOf(caller), "CudaEvent.synchronize")
    return eventOf(event).happened()
  })

/**
 * Whether the event has happened. It does not wait.
 *
 * ```ts
 * const hasHappened = yield* CudaEvent.query(event)
 * ```
 */
export const query = (event: CudaEvent): Effect.Effect<boolean, ResourceError> =>
  run((caller) => {
    refuseInCapture(routeOf(caller), "CudaEvent.query")
    return eventOf(event).hasHappened()
  })

const measurable = (argument: string, event: CudaEvent): EventImpl => {
  const self = eventOf(event, argument)
  self.assertLive(`the argument ${argument}`)
  if (!self.timing) throw new ArgumentError(argument, "was made with `timing: false`")
  if (!self.recorded) throw new ArgumentError(argument, "has not been recorded. Call `CudaEvent.record` first")
  return self
}

/**
 * Waits for both events, and gives the GPU's time between them: zero if `end` came first.
 *
 * ```ts
 * const [start, end] = [yield* CudaEvent.make(), yield* CudaEvent.make()]
 * yield* CudaEvent.record(start)
 * yield* work
 * yield* CudaEvent.record(end)
 * const duration = yield* CudaEvent.elapsed(start, end)
 * ```
 */
export const elapsed = (start: CudaEvent, end: CudaEvent): Effect.Effect<Duration.Duration, ResourceError> =>
  run(function* (caller) {
    refuseInCapture(routeOf(caller), "CudaEvent.elapsed")
    const [first, last] = [measurable("start", start), measurable("end", end)]
    if (first.core !== last.core) throw new ArgumentError("end", "must belong to the same context as `start`")
    yield* last.happened()
    yield* first.happened()
    yield* last.ready()
    first.assertLive()
    const milliseconds = first.core.calls.read("cuEventElapsedTime", first.raw, last.raw)
    return Duration.nanos(BigInt(Math.round(Math.max(0, milliseconds) * 1e6)))
  })

/**
 * Runs the effect, waits for the fiber's stream, and gives how long that stream took on the GPU.
 *
 * ```ts
 * const [duration, total] = yield* CudaEvent.timed(Reduction.sum(scores))
 * ```
 */
export const timed = <A, E, R>(
  effect: Effect.Effect<A, E, R>
): Effect.Effect<[duration: Duration.Duration, result: A], E | ResourceError, R | CudaContext> =>
  // The events get a scope of their own, and the effect keeps the caller's.
  Effect.scopedWith((scope) =>
    Effect.gen(function* () {
      const [start, end] = yield* inScope(Effect.all([make({ timing: true }), make({ timing: true })]), scope)
      yield* record(start)
      const result = yield* givenEffect(effect)
      yield* record(end)
      return [yield* elapsed(start, end), result]
    })
  )

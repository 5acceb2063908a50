/**
 * GPUs that work together, in one process or in several. Each takes part as a numbered rank. A collective is an operation
 * that every rank calls, such as adding up a buffer from each. `Nccl.layer()` provides what it needs.
 *
 * ```ts
 * const communicators = yield* Communicator.makeAll(contexts)
 * // In each rank's fiber, with that rank's communicator and buffers:
 * yield* Communicator.allReduce(communicator, { from: x, to: y, op: "sum" })
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type * as Scope from "effect/Scope"
import { type ContextImpl, contextOf } from "../engine/context/Context.js"
import type { ElementType } from "../engine/memory/types.js"
import * as Library from "../engine/nccl/Library.js"
import { type Membership, Rank } from "../engine/nccl/Rank.js"
import type { AnyLibraryMissing, DriverError, ResourceError } from "../errors/CudaError.js"
import { INT_MAX, integer, knownOptions } from "../errors/validate.js"
import type { NumberType, Op } from "../native/nccl/constants.js"
import { grouped, single } from "./communicator/calls.js"
import { closeRank } from "./communicator/close.js"
import { contextsOf, idOf, timeoutOf } from "./communicator/options.js"
import { type Nccl, ncclLocationIn } from "./communicator/service.js"
import type { CudaContext } from "./CudaContext.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { Driver } from "./Driver.js"
import type { DurationInput } from "./internal/adapter/types.js"
import { attempt, run, traced, withChecks } from "./internal/bridge.js"
import { inScope, withScopeKeptOnSuccess } from "./internal/lifetime.js"
import { backendIn, contextIn } from "./internal/services.js"
import { retain } from "./PrimaryContext.js"

export type { NumberType, Op } from "../native/nccl/constants.js"

/** Marks an effect that `group` takes: a collective, or one end of a message, with nothing around it. */
export interface Groupable {
  /** Exists only in the type. */
  readonly "~effect-cuda/Groupable": true
}

/** One rank's place among the ranks. */
export interface Communicator extends Pipeable, Inspectable {
  readonly _tag: "Communicator"
  /** The context that its buffers must be in. */
  readonly context: CudaContext
  /** From 0 to `size - 1`. */
  readonly rank: number
  /** How many ranks there are, in all processes. */
  readonly size: number
}

/** How a communicator waits. */
export interface Options {
  /**
   * How long a rank waits for the others, to join or in any one call. Past it the communicator is aborted, and every wait
   * for its results fails with `DeviceUnavailable`. The default is 60 seconds. Give a `Duration`, a number of
   * milliseconds, text such as `"5 seconds"`, or `Infinity`.
   */
  readonly timeout?: DurationInput | undefined
}

/** Which communicator to join, and as which rank. */
export interface RankOptions extends Options {
  /** From one call of `makeId`, the same for every rank. */
  readonly id: Uint8Array
  /** This rank's number, from 0 to `size - 1`. */
  readonly rank: number
  /** How many ranks there are. */
  readonly size: number
}

/**
 * Makes the 128 bytes by which ranks find each other. Pass them to every rank by any means. They hold an address of this
 * process, which must live until all have joined, and they serve one communicator.
 *
 * ```ts
 * const id = yield* Communicator.makeId
 * const text = Buffer.from(id).toString("base64")
 * ```
 */
export const makeId: Effect.Effect<
  Uint8Array<ArrayBuffer>,
  DriverError | AnyLibraryMissing,
  Nccl | Driver
> = Effect.uninterruptible(
  run<Uint8Array<ArrayBuffer>, DriverError | AnyLibraryMissing>((caller) =>
    Library.makeId(backendIn(caller), ncclLocationIn(caller))
  )
)

const startRank = (context: ContextImpl, membership: Membership) =>
  Effect.flatMap(retain(context.device), (primary) =>
    Effect.acquireRelease(
      attempt(() => Rank.start(context, contextOf(primary), membership)),
      closeRank
    )
  )

const untilJoined = (rank: Rank) => run<void, ResourceError | AnyLibraryMissing>(() => rank.untilJoined())

/** If the effect fails or is interrupted, what it acquired is released at once, and not with the caller's scope. */
const allOrNothing = <A, E>(effect: Effect.Effect<A, E, Scope.Scope>): Effect.Effect<A, E, Scope.Scope> =>
  withScopeKeptOnSuccess((scope) => inScope(effect, scope))

/**
 * Joins the `CudaContext` to the other ranks as one of them, until the scope closes. It waits for them all, and only the
 * fiber waits. Each rank needs a GPU of its own.
 *
 * ```ts
 * const communicator = yield* Communicator.make({ id, rank: 1, size: 2, timeout: "30 seconds" })
 * ```
 */
export const make = (
  options: RankOptions
): Effect.Effect<Communicator, ResourceError | AnyLibraryMissing, Nccl | CudaContext | Scope.Scope> =>
  withChecks((caller) => {
    const given = knownOptions("options", options, { id: true, rank: true, size: true, timeout: true })
    const size = integer("size", given.size, 1, INT_MAX)
    const starting = startRank(contextIn(caller), {
      location: ncclLocationIn(caller),
      id: idOf(given.id),
      rank: integer("rank", given.rank, 0, size - 1),
      size,
      timeoutMs: timeoutOf(given.timeout)
    })
    return allOrNothing(Effect.tap(starting, untilJoined))
  }).pipe(traced("Communicator.make"))

/**
 * Makes a communicator for each context, in order, until the scope closes. The contexts must be on different devices.
 *
 * ```ts
 * const contexts = yield* Effect.forEach(yield* Device.list, PrimaryContext.retain)
 * const communicators = yield* Communicator.makeAll(contexts)
 * ```
 */
export const makeAll = <const Contexts extends ReadonlyArray<CudaContext>>(
  contexts: Contexts,
  options: Options = {}
): Effect.Effect<
  { readonly [Index in keyof Contexts]: Communicator },
  ResourceError | AnyLibraryMissing,
  Nccl | Scope.Scope
> =>
  withChecks((caller) => {
    const all = contextsOf(contexts)
    const timeoutMs = timeoutOf(knownOptions("options", options, { timeout: true }).timeout)
    const location = ncclLocationIn(caller)
    const making = Effect.gen(function* () {
      const newId = () => Library.makeId(all[0].device.backend, location)
      const id = yield* Effect.uninterruptible(run<Uint8Array, DriverError | AnyLibraryMissing>(newId))
      const shared = { location, id, size: all.length, timeoutMs }
      const ranks = yield* Effect.forEach(all, (context, rank) => startRank(context, { ...shared, rank }))
      yield* Effect.forEach(ranks, untilJoined, { discard: true })
      return ranks as { readonly [Index in keyof Contexts]: Rank }
    })
    return allOrNothing(making)
  }).pipe(traced("Communicator.makeAll"))

/**
 * Combines every rank's `from`, element by element, into every rank's `to`. The two have one length, and may be the
 * same buffer. Like a launch, it queues the work on the fiber's stream and does not wait for it. So does every other
 * call between ranks.
 *
 * ```ts
 * yield* Communicator.allReduce(communicator, { from: gradients, to: gradients, op: "mean" })
 * ```
 */
export const allReduce = <T extends NumberType>(
  communicator: Communicator,
  options: {
    /** What this rank gives. */
    readonly from: DeviceBuffer<T>
    /** Where this rank's result goes. */
    readonly to: DeviceBuffer<NoInfer<T>>
    /** How the elements are combined. */
    readonly op: Op
  }
): Effect.Effect<void, ResourceError> & Groupable => single("allReduce", communicator, options)

/**
 * `allReduce` whose result goes to the rank `root` alone. The other ranks may leave out `to`, and theirs is not written.
 *
 * ```ts
 * yield* Communicator.reduce(communicator, { from: x, to: y, op: "sum", root: 0 })
 * ```
 */
export const reduce = <T extends NumberType>(
  communicator: Communicator,
  options: {
    /** What this rank gives. */
    readonly from: DeviceBuffer<T>
    /** Where the root's result goes. */
    readonly to?: DeviceBuffer<NoInfer<T>> | undefined
    /** How the elements are combined. */
    readonly op: Op
    /** The rank that gets the result. */
    readonly root: number
  }
): Effect.Effect<void, ResourceError> & Groupable => single("reduce", communicator, options)

/**
 * Copies the `from` of the rank `root` into every rank's `to`. With no `from`, the root's `to` is what is copied.
 *
 * ```ts
 * yield* Communicator.broadcast(communicator, { to: weights, root: 0 })
 * ```
 */
export const broadcast = <T extends ElementType>(
  communicator: Communicator,
  options: {
    /** What the root gives. */
    readonly from?: DeviceBuffer<NoInfer<T>> | undefined
    /** Where this rank's copy goes. */
    readonly to: DeviceBuffer<T>
    /** The rank that gives. */
    readonly root: number
  }
): Effect.Effect<void, ResourceError> & Groupable => single("broadcast", communicator, options)

/**
 * Puts every rank's `from` into every rank's `to`, one after another in the order of the ranks. So `to` is `size` times as
 * long. `from` may be this rank's own slice of `to`.
 *
 * ```ts
 * const all = yield* DeviceBuffer.make("f32", communicator.size * scores.length)
 * yield* Communicator.allGather(communicator, { from: scores, to: all })
 * ```
 */
export const allGather = <T extends ElementType>(
  communicator: Communicator,
  options: {
    /** What this rank gives. */
    readonly from: DeviceBuffer<T>
    /** Where this rank's result goes. */
    readonly to: DeviceBuffer<NoInfer<T>>
  }
): Effect.Effect<void, ResourceError> & Groupable => single("allGather", communicator, options)

/**
 * Combines every rank's `from` as `allReduce` does, and gives each rank its own share of the result. So `from` is `size`
 * times as long as `to`. `to` may be this rank's own slice of `from`.
 *
 * ```ts
 * const share = yield* DeviceBuffer.make("f32", gradients.length / communicator.size)
 * yield* Communicator.reduceScatter(communicator, { from: gradients, to: share, op: "sum" })
 * ```
 */
export const reduceScatter = <T extends NumberType>(
  communicator: Communicator,
  options: {
    /** What this rank gives. */
    readonly from: DeviceBuffer<T>
    /** Where this rank's result goes. */
    readonly to: DeviceBuffer<NoInfer<T>>
    /** How the elements are combined. */
    readonly op: Op
  }
): Effect.Effect<void, ResourceError> & Groupable => single("reduceScatter", communicator, options)

/**
 * Sends a buffer to the rank `peer`, which must `receive` the same type and length. Two ranks that send to each other must
 * each put the send and the receive in a `group`.
 *
 * ```ts
 * yield* Communicator.send(communicator, { from: y, peer: communicator.rank + 1 })
 * ```
 */
export const send = (
  communicator: Communicator,
  options: {
    /** What to send. */
    readonly from: DeviceBuffer
    /** The rank that receives it. */
    readonly peer: number
  }
): Effect.Effect<void, ResourceError> & Groupable => single("send", communicator, options)

/**
 * Fills a buffer with what the rank `peer` sends.
 *
 * ```ts
 * yield* Communicator.receive(communicator, { to: x, peer: communicator.rank - 1 })
 * ```
 */
export const receive = (
  communicator: Communicator,
  options: {
    /** Where it goes. */
    readonly to: DeviceBuffer
    /** The rank that sends it. */
    readonly peer: number
  }
): Effect.Effect<void, ResourceError> & Groupable => single("receive", communicator, options)

/**
 * Makes several calls at once, so that none waits for another. They may be of several ranks, which is how one fiber drives
 * them all. None may use memory that another writes.
 *
 * ```ts
 * const { rank, size } = communicator
 * yield* Communicator.group([
 *   Communicator.send(communicator, { from: y, peer: (rank + 1) % size }),
 *   Communicator.receive(communicator, { to: x, peer: (rank + size - 1) % size })
 * ])
 * ```
 */
export const group = (
  calls: ReadonlyArray<Effect.Effect<void, ResourceError> & Groupable>
): Effect.Effect<void, ResourceError> & Groupable => grouped(calls)

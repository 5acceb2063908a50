/**
 * A context is a session with one GPU. Buffers, kernels and streams each belong to one. Most programs get theirs from
 * `Cuda.layer`, and need little of this module.
 *
 * The driver also binds each thread to a current context. Nothing in this package needs that, since every resource
 * knows its own context. `guard`, `withCurrent` and their kin are for other native code that shares the thread.
 *
 * ```ts
 * const context = yield* CudaContext.CudaContext
 * const { free, total } = yield* CudaContext.memoryInfo(context)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { ContextImpl, contextOf } from "../engine/context/Context.js"
import { deviceOf } from "../engine/context/Device.js"
import { borrowContext, createContext } from "../engine/context/open.js"
import { PeerAccess } from "../engine/context/PeerAccess.js"
import { readyForWholeContext, synchronizeContext } from "../engine/context/synchronize.js"
import type { AllOptions, Options } from "../engine/context/types.js"
import { refuseInCapture } from "../engine/graph/Recording.js"
import { eventOf } from "../engine/stream/Event.js"
import type { DriverError, InitError, InvalidArgument, ResourceError } from "../errors/CudaError.js"
import { ArgumentError } from "../errors/thrown.js"
import type { CudaEvent } from "./CudaEvent.js"
import type { Device } from "./Device.js"
import type { Driver } from "./Driver.js"
import type { Tag } from "./internal/adapter/types.js"
import { runInContext } from "./internal/ask.js"
import { attempt, traced } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { acquireWith, closeContext, release } from "./internal/lifetime.js"
import { openContext } from "./internal/openContext.js"
import { backendIn, ContextTag, routeOf } from "./internal/services.js"

export type { AllFlags, AllOptions, Flags, Options } from "../engine/context/types.js"
export * from "./context/current.js"
export * from "./context/settings.js"

/** A hold on a driver context. Two live holds on the same context are `Equal`. */
export interface CudaContext extends Pipeable, Inspectable {
  readonly _tag: "CudaContext"
  /** The GPU that it is on. */
  readonly device: Device
  /**
   * The driver's `CUcontext`, for other native code. The driver reuses handles, so compare contexts with `Equal` or by
   * `id`.
   */
  readonly handle: bigint
  /** Unique in the process. A primary context gets a new one each time it is reset or made again. */
  readonly id: bigint
  /** It is `explicit` from `make`, `primary` from `PrimaryContext.retain`, and `borrowed` from `unsafeBorrow`. */
  readonly ownership: "explicit" | "primary" | "borrowed"
}

/** The context that modules, buffers, streams and events are acquired in. `Cuda.layer` and `use` provide it. */
export const CudaContext: Tag<CudaContext> = ContextTag

/**
 * Creates a context of its own, and destroys it when the scope closes. The thread's binding does not change. Prefer
 * `PrimaryContext.retain`: a device runs one context at a time.
 *
 * ```ts
 * const context = yield* CudaContext.make(yield* Device.get(0))
 * ```
 *
 * @function
 */
export const make: {
  (device: Device, options?: AllOptions): Effect.Effect<CudaContext, DriverError, Scope>
  (device: Device, options?: Options): Effect.Effect<CudaContext, DriverError, Scope>
} = (device: Device, options: AllOptions = {}) =>
  Effect.acquireRelease(
    openContext(() => createContext(deviceOf(device), options)),
    closeContext
  ).pipe(warnOfUnknown("CudaContext.make", options), traced("CudaContext.make"))

/**
 * Works in a context that other native code owns. Closing the scope releases what was acquired in it, and never
 * destroys it. The handle must be a live `CUcontext`, and stay one until then.
 *
 * ```ts
 * const context = yield* CudaContext.unsafeBorrow(handle)
 * ```
 */
export const unsafeBorrow = (handle: bigint): Effect.Effect<CudaContext, InitError, Driver | Scope> =>
  Effect.acquireRelease(
    openContext<InitError>((caller) => borrowContext(backendIn(caller), handle)),
    closeContext
  )

/**
 * Does now what closing the context's scope would: waits for its work, releases its resources, and lets it go.
 *
 * ```ts
 * yield* CudaContext.destroy(context)
 * const isValid = yield* CudaContext.isValid(context) // false
 * ```
 */
export const destroy = (context: CudaContext): Effect.Effect<void, InvalidArgument> =>
  Effect.flatMap(
    attempt<ContextImpl, InvalidArgument>(() => contextOf(context)),
    closeContext
  )

/** False once its scope has closed, or it was destroyed or reset, by this package or by other native code. */
export const isValid = (context: CudaContext): Effect.Effect<boolean> =>
  Effect.match(
    attempt(() => contextOf(context).assertExists()),
    // Any other failure is a failure to ask, which says nothing about the context.
    { onSuccess: () => true, onFailure: ({ _tag }) => _tag !== "ResourceReleased" && context instanceof ContextImpl }
  )

/**
 * Waits for all the work queued in the context so far, other native code's included. Only the fiber waits.
 *
 * ```ts
 * yield* CudaContext.synchronize(context)
 * ```
 */
export const synchronize = (context: CudaContext): Effect.Effect<void, ResourceError> =>
  runInContext(context, (core, caller) => {
    refuseInCapture(routeOf(caller), "CudaContext.synchronize")
    return synchronizeContext(core)
  })

/**
 * Records the event after all the work queued so far on every stream of its context. Needs a CUDA 12.5 driver.
 *
 * ```ts
 * // Later work in `peer` waits for all that `context` has queued.
 * yield* CudaContext.recordEvent(context, event)
 * yield* CudaContext.waitEvent(peer, event)
 * ```
 */
export const recordEvent = (context: CudaContext, event: CudaEvent): Effect.Effect<void, ResourceError> =>
  runInContext(context, function* (core, caller) {
    refuseInCapture(routeOf(caller), "CudaContext.recordEvent")
    const self = eventOf(event)
    yield* readyForWholeContext(core)
    self.assertLive()
    if (self.core !== core) throw new ArgumentError("event", "must belong to the context that it is recorded on")
    self.recordOnContext()
  })

/** Makes all later work in the context wait, on the GPU, for an event of any context. Needs a CUDA 12.5 driver. */
export const waitEvent = (context: CudaContext, event: CudaEvent): Effect.Effect<void, ResourceError> =>
  runInContext(context, function* (core, caller) {
    refuseInCapture(routeOf(caller), "CudaContext.waitEvent")
    const awaited = eventOf(event)
    yield* readyForWholeContext(core)
    core.calls.call("cuCtxWaitEvent", core.raw, awaited.rawFor(core))
    for (const stream of core.streams) awaited.noteAwaitedBy(stream)
  })

/**
 * Until the scope closes, kernels of `context` may take buffers of `peer`, which is on another GPU. Scopes are counted,
 * so they may overlap.
 *
 * ```ts
 * if (yield* Device.canAccessPeer(context.device, peer.device)) yield* CudaContext.enablePeerAccess(context, peer)
 * ```
 */
export const enablePeerAccess = (
  context: CudaContext,
  peer: CudaContext
): Effect.Effect<void, ResourceError, Scope> => {
  const enable = () => {
    const [self, other] = [contextOf(context), contextOf(peer, "peer")]
    if (other.session !== self.session) throw new ArgumentError("peer", "must be on the same driver as the context")
    return self.acquire(PeerAccess.enable(self, other))
  }
  return Effect.uninterruptibleMask((restore) => Effect.acquireRelease(acquireWith(restore, enable), release)).pipe(
    Effect.asVoid
  )
}

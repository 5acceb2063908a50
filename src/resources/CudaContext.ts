/**
 * Contexts, and the thread's binding to one. Nothing in this package needs a context to be current: every resource
 * knows its own. The guard and its kin are for other native code that shares the thread.
 */
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import type { Scheduling } from "../native/cuda/constants.js"
import type { Driver } from "./Driver.js"
import type { Out } from "../native/cuda/signatures.js"
import type { DriverError, InitError, InvalidArgument, ResourceError } from "../errors/CudaError.js"
import { Status } from "../errors/status.js"
import { ArgumentError } from "../errors/thrown.js"
import type { CudaEvent } from "./CudaEvent.js"
import type { Device } from "./Device.js"
import { acquire, attempt, traced } from "./internal/bridge.js"
import { refuseInCapture } from "../engine/stream/Command.js"
import { adopt, ContextImpl, contextOf, ContextTag, encodeFlags } from "../engine/context/Context.js"
import { acquireContext, backendOf, closeContext, runInContext } from "./internal/contextual.js"
import { currentDeviceOf, deviceOf } from "../engine/context/Device.js"
import { eventOf } from "../engine/stream/Event.js"
import { PeerAccess } from "../engine/context/PeerAccess.js"
import { readySession } from "../engine/context/Session.js"
import { address } from "../errors/validate.js"

export * from "./context/current.js"
export * from "./context/settings.js"

/** A hold on a driver context. Two live holds on the same context are `Equal`. */
export interface CudaContext extends Pipeable, Inspectable {
  readonly _tag: "CudaContext"
  readonly device: Device
  /** The `CUcontext`. The driver reuses handles, so compare contexts with `Equal` or by `id`. */
  readonly handle: bigint
  /** Unique in the process. A primary context gets a new one each time it is reset or made again. */
  readonly id: bigint
  readonly ownership: "explicit" | "primary" | "borrowed"
}

/** The context that modules, buffers, streams and events are acquired in. `Cuda.layer` and `use` provide it. */
export const CudaContext: Context.Tag<CudaContext, CudaContext> = ContextTag

export interface Flags {
  /** How the driver's own blocking calls wait. This package polls, so it matters only to other native code. */
  readonly scheduling: keyof typeof Scheduling
  readonly mapHost: boolean
  readonly localMemoryResizeToMax: boolean
}

export type Options = { readonly [K in keyof Flags]?: Flags[K] | undefined }

/**
 * Creates a context of its own, and destroys it when the scope closes. The thread's binding does not change. Prefer
 * `PrimaryContext.retain`: a device runs one context at a time.
 */
export const make = (device: Device, options: Options = {}): Effect.Effect<CudaContext, DriverError, Scope> =>
  acquireContext(function* () {
    const self = deviceOf(device)
    const out: Out = [0]
    yield* self.session.slow(self.backend, self.ordinal, "cuCtxCreate_v2", out, encodeFlags(options), self.raw)
    return yield* adopt(self, out[0], "explicit")
  }).pipe(traced("CudaContext.make"))

/**
 * Works in a context that other native code owns. Closing the scope releases what was acquired in it, and never
 * destroys it. The handle must be a live `CUcontext`, and stay one until then.
 */
export const unsafeBorrow = (handle: bigint): Effect.Effect<CudaContext, InitError, Driver | Scope> =>
  acquireContext<InitError>(function* (caller) {
    const raw = address("handle", handle)
    const backend = backendOf(caller)
    const session = yield* readySession(backend)
    const status = session.api.cuCtxGetId(raw, [0])
    if (status === Status.CONTEXT_IS_DESTROYED || status === Status.INVALID_CONTEXT) {
      throw new ArgumentError("handle", "is not a live context. Its owner must create it first, and keep it")
    }
    return yield* adopt(
      session.bindings.within(raw, () => currentDeviceOf(session, backend)),
      raw,
      "borrowed"
    )
  })

/** Does now what closing the context's scope would: waits for its work, releases its resources, and lets it go. */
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

/** Waits for all the work queued in the context so far, other native code's included. Only the fiber waits. */
export const synchronize = (context: CudaContext): Effect.Effect<void, ResourceError> =>
  runInContext(context, (core, caller) => {
    refuseInCapture(caller, "CudaContext.synchronize")
    return core.synchronize()
  })

/** Records the event after all the work queued so far on every stream of its context. Needs a CUDA 12.5 driver. */
export const recordEvent = (context: CudaContext, event: CudaEvent): Effect.Effect<void, ResourceError> =>
  runInContext(context, function* (core, caller) {
    refuseInCapture(caller, "CudaContext.recordEvent")
    const self = eventOf(event)
    self.assertLive()
    if (self.core !== core) throw new ArgumentError("event", "must belong to the context that it is recorded on")
    core.call("cuCtxRecordEvent", core.raw, self.raw)
    self.point = undefined
    self.recorded = true
  })

/** Makes all later work in the context wait, on the GPU, for an event of any context. Needs a CUDA 12.5 driver. */
export const waitEvent = (context: CudaContext, event: CudaEvent): Effect.Effect<void, ResourceError> =>
  runInContext(context, function* (core, caller) {
    refuseInCapture(caller, "CudaContext.waitEvent")
    core.call("cuCtxWaitEvent", core.raw, eventOf(event).rawFor(core))
  })

/** Until the scope closes, kernels of `context` may take buffers of `peer`. Scopes are counted, so they may overlap. */
export const enablePeerAccess = (context: CudaContext, peer: CudaContext): Effect.Effect<void, ResourceError, Scope> =>
  Effect.asVoid(
    acquire(() => {
      const [self, other] = [contextOf(context), contextOf(peer, "peer")]
      if (other.session !== self.session) throw new ArgumentError("peer", "must be on the same driver as the context")
      return self.acquire(PeerAccess.enable(self, other))
    })
  )

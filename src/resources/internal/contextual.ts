/** Effects that work on a context: the one given, or the `CudaContext` service. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Backend } from "../../native/Backend.js"
import { Driver } from "../Driver.js"
import type { DriverError, InitError, ResourceError } from "../../errors/CudaError.js"
import type { CudaContext } from "../CudaContext.js"
import type { Device } from "../Device.js"
import { acquire, type Caller, logFailedRelease, run } from "./bridge.js"
import { type ContextImpl, contextOf, ContextTag } from "../../engine/context/Context.js"
import type { Core } from "../../engine/context/Core.js"
import { type DeviceImpl, deviceOf } from "../../engine/context/Device.js"
import type { Releasable } from "../../engine/Resource.js"
import { readySession, type Session } from "../../engine/context/Session.js"
import type { Task } from "../../engine/scheduling/task.js"

const contextKey = ContextTag.key

/** `Context.unsafeGet` is slow for a hot path, so it only words the defect of a missing service. */
export const serviceOf = (caller: Caller): ContextImpl =>
  contextOf(
    (caller.currentContext.unsafeMap.get(contextKey) as CudaContext | undefined) ??
      Context.unsafeGet(caller.currentContext, ContextTag)
  )

export const backendOf = (caller: Caller): Backend => Context.unsafeGet(caller.currentContext, Driver).backend

/** Quick calls that need only an initialised driver. */
export const askDriver = <A, E = InitError>(
  step: (session: Session, backend: Backend) => A
): Effect.Effect<A, E, Driver> =>
  run<A, E>(function* (caller) {
    const backend = backendOf(caller)
    return step(yield* readySession(backend), backend)
  })

/** Quick calls about a device. */
export const askDevice = <A>(device: Device, step: (device: DeviceImpl) => A): Effect.Effect<A, DriverError> =>
  run<A, DriverError>(function* () {
    const self = deviceOf(device)
    yield* self.session.pacer.unlocked()
    return step(self)
  })

/** Quick calls about a context. */
export const askContext = <A>(context: CudaContext, step: (core: Core) => A): Effect.Effect<A, ResourceError> =>
  runInContext(context, function* (core) {
    return step(core)
  })

/** A task that starts once the context can take calls. */
export const runInContext = <A>(
  context: CudaContext,
  task: (core: Core, caller: Caller) => Task<A>
): Effect.Effect<A, ResourceError> =>
  run(function* (caller) {
    const self = contextOf(context)
    yield* self.ready()
    return yield* task(self.core, caller)
  })

/** A scoped resource of the `CudaContext` service. */
export const acquireInContext = <A extends Releasable, E = ResourceError>(
  make: (context: ContextImpl, caller: Caller) => Task<A>
): Effect.Effect<A, E, CudaContext | Scope> =>
  acquire<A, E>((caller) => {
    const context = serviceOf(caller)
    return context.acquire(make(context, caller))
  })

export const logFailures = (failures: ReadonlyArray<unknown>): Effect.Effect<void> =>
  Effect.forEach(failures, (error) => logFailedRelease("context or something in it", error), { discard: true })

/** Waits for the context's work, releases its children and gives it up. It logs what fails. */
export const closeContext = (context: ContextImpl): Effect.Effect<void> =>
  Effect.uninterruptible(
    Effect.flatMap(
      run<Array<unknown>, never>(() => context.close()),
      logFailures
    )
  )

export const acquireContext = <E = DriverError>(
  task: (caller: Caller) => Task<ContextImpl>
): Effect.Effect<CudaContext, E, Scope> => Effect.acquireRelease(run<ContextImpl, E>(task), closeContext)

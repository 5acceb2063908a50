/** The part of `CudaContext` that reads and changes the thread's binding. Only other native code needs it. */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import { type ContextImpl, contextOf } from "../../engine/context/Context.js"
import type { Guard as Entry } from "../../engine/context/ContextStack.js"
import { currentDeviceOf } from "../../engine/context/Device.js"
import { initializedSession } from "../../engine/context/loadSession.js"
import type { Session } from "../../engine/context/Session.js"
import { ContextNotCurrent, type InitError, type ResourceError } from "../../errors/CudaError.js"
import { callback } from "../../errors/validate.js"
import type { CudaContext } from "../CudaContext.js"
import type { Device } from "../Device.js"
import type { Driver } from "../Driver.js"
import { askContext, askDriver } from "../internal/ask.js"
import { attempt, logFailedRelease, run } from "../internal/bridge.js"
import { backendIn, servicesFor } from "../internal/services.js"
import { givenEffect } from "../internal/userEffect.js"

/** An open guard, which restores the thread's current context when its scope closes. */
export interface Guard {
  /** Makes the guard's close leave the binding as it then is. */
  readonly disarm: Effect.Effect<void>
}

/** The binding belongs to the thread, so these calls need not wait for the driver's lock. */
const onThread = <A>(step: (session: Session) => A): Effect.Effect<A, InitError, Driver> =>
  run<A, InitError>(function* (caller) {
    return step(yield* initializedSession(backendIn(caller)))
  })

const onContext = <A>(context: CudaContext, step: (self: ContextImpl) => A): Effect.Effect<A, ResourceError> =>
  attempt(() => {
    const self = contextOf(context)
    self.assertExists()
    return step(self)
  })

type Opened = readonly [Session, Entry]

const open = (context: CudaContext, push: boolean): Effect.Effect<Opened, ResourceError> =>
  onContext(context, ({ core, session }) => [session, session.contextStack.open({ context: core.raw, push })])

const close = ([session, entry]: Opened): Effect.Effect<void> =>
  Effect.suspend(() => {
    // Other native code has probably run, and may have reset a context.
    session.pacer.invalidateChecks()
    try {
      session.contextStack.close(entry)
      return Effect.void
    } catch (error) {
      return logFailedRelease("context guard", error)
    }
  })

const scoped = <E, R>(opening: Effect.Effect<Opened, E, R>): Effect.Effect<Guard, E, R | Scope> =>
  Effect.map(Effect.acquireRelease(opening, close), ([, entry]) => ({
    disarm: Effect.sync(() => {
      entry.armed = false
    })
  }))

const handleOption = (raw: number): Option.Option<bigint> => (raw === 0 ? Option.none() : Option.some(BigInt(raw)))

/**
 * The handle of the thread's current context, as the driver reports it.
 *
 * ```ts
 * const handle = Option.getOrUndefined(yield* CudaContext.current)
 * ```
 */
export const current: Effect.Effect<Option.Option<bigint>, InitError, Driver> = onThread(({ contextStack }) =>
  handleOption(contextStack.current())
)

/**
 * Whether any context is current.
 *
 * ```ts
 * if (!(yield* CudaContext.hasCurrent)) yield* CudaContext.setCurrent(context)
 * ```
 */
export const hasCurrent: Effect.Effect<boolean, InitError, Driver> = Effect.map(current, Option.isSome)

/**
 * The device of the current context.
 *
 * ```ts
 * const name = Option.map(yield* CudaContext.currentDevice, (device) => device.name)
 * ```
 */
export const currentDevice: Effect.Effect<Option.Option<Device>, InitError, Driver> = askDriver((session, backend) =>
  session.contextStack.current() === 0 ? Option.none() : Option.some(currentDeviceOf(session, backend))
)

/**
 * Fails unless this context is the current one.
 *
 * ```ts
 * yield* CudaContext.requireCurrent(context)
 * ```
 */
export const requireCurrent = (context: CudaContext): Effect.Effect<void, ResourceError | ContextNotCurrent> =>
  Effect.flatMap(
    onContext(context, ({ session }) => BigInt(session.contextStack.current())),
    (handle) => {
      if (handle === context.handle) return Effect.void
      const found = handle === 0n ? "no context" : `0x${handle.toString(16)}`
      const message = `The thread is bound to ${found}, not to 0x${context.handle.toString(16)}. Call inside \`CudaContext.withCurrent\`.`
      return Effect.fail(new ContextNotCurrent({ message }))
    }
  )

/**
 * Binds the thread to the context, and leaves it bound.
 *
 * ```ts
 * yield* CudaContext.setCurrent(context)
 * addon.run()
 * yield* CudaContext.clearCurrent
 * ```
 */
export const setCurrent = (context: CudaContext): Effect.Effect<void, ResourceError> =>
  onContext(context, ({ core, session }) => session.contextStack.set(core.raw))

/** Leaves the thread with no context. */
export const clearCurrent: Effect.Effect<void, InitError, Driver> = onThread(({ contextStack }) => contextStack.set(0))

/**
 * Pushes the context on the thread's stack of contexts, whose top is the current one, and leaves it there. A guard that
 * is open undoes it when it closes.
 *
 * ```ts
 * yield* CudaContext.pushCurrent(context)
 * addon.run()
 * yield* CudaContext.popCurrent
 * ```
 */
export const pushCurrent = (context: CudaContext): Effect.Effect<void, ResourceError> =>
  onContext(context, ({ core, session }) => session.contextStack.push(core.raw))

/**
 * Takes the current context off the thread's stack, whoever put it there, and gives its handle. The one below becomes
 * current. With an empty stack it gives none. A guard that is open undoes it when it closes.
 */
export const popCurrent: Effect.Effect<Option.Option<bigint>, InitError, Driver> = onThread(({ contextStack }) =>
  handleOption(contextStack.pop())
)

/**
 * Binds the thread to the context, and restores the caller's binding when the scope closes. Fibers share the thread,
 * so while guards overlap the newest holds it: use `withCurrent` around a foreign call that must see this context.
 *
 * ```ts
 * yield* Effect.scoped(Effect.map(CudaContext.guard(context), () => addon.run()))
 * ```
 */
export const guard = (context: CudaContext): Effect.Effect<Guard, ResourceError, Scope> => scoped(open(context, false))

/**
 * A guard that binds nothing: whatever happens to the binding, it is restored when the scope closes.
 *
 * ```ts
 * yield* Effect.scoped(Effect.map(CudaContext.preserve, () => addon.run()))
 * ```
 */
export const preserve: Effect.Effect<Guard, InitError, Driver | Scope> = scoped(
  onThread((session) => [session, session.contextStack.open()])
)

/**
 * Pushes the context on the thread's stack, and pops it when the scope closes.
 *
 * ```ts
 * yield* Effect.scoped(Effect.map(CudaContext.push(context), () => addon.run()))
 * ```
 */
export const push = (context: CudaContext): Effect.Effect<void, ResourceError, Scope> =>
  Effect.asVoid(scoped(open(context, true)))

/**
 * Calls a synchronous function with the context current, and leaves the thread as found. A throw is a defect.
 *
 * ```ts
 * yield* CudaContext.withCurrent(context, () => addon.run())
 * ```
 */
export const withCurrent = <A>(context: CudaContext, f: () => A): Effect.Effect<A, ResourceError> =>
  askContext(context, ({ pacer, raw, session }) => {
    pacer.invalidateChecks()
    return session.contextStack.runForeign(raw, callback("f", f))
  })

/**
 * Runs an effect with the context as its `CudaContext` service, under a `guard`. This is how a program picks among
 * GPUs.
 *
 * ```ts
 * const buffer = yield* DeviceBuffer.zeros("f32", 1024).pipe(CudaContext.use(context))
 * ```
 *
 * @function
 */
export const use: {
  (
    context: CudaContext
  ): <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E | ResourceError, Exclude<R, CudaContext>>
  <A, E, R>(
    effect: Effect.Effect<A, E, R>,
    context: CudaContext
  ): Effect.Effect<A, E | ResourceError, Exclude<R, CudaContext>>
} = dual(
  2,
  <A, E, R>(
    effect: Effect.Effect<A, E, R>,
    context: CudaContext
  ): Effect.Effect<A, E | ResourceError, Exclude<R, CudaContext>> =>
    Effect.acquireUseRelease(
      open(context, false),
      () => Effect.provide(givenEffect(effect), servicesFor(context)),
      close
    )
)

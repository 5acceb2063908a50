/**
 * Contexts by device number, for a program that picks its GPU as it runs. Each is the device's primary context,
 * retained on first use and released with the Layer. For one fixed GPU, use `Cuda.layer`.
 *
 * ```ts
 * const onDevice = (ordinal: number) =>
 *   Effect.flatMap(ContextCache.get(ordinal), (context) => CudaContext.use(work, context))
 * yield* Effect.provide(onDevice(1), ContextCache.layer)
 * ```
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { released } from "../errors/released.js"
import type { InitError, ResourceReleased } from "../errors/CudaError.js"
import { fromPlain } from "../errors/tagged.js"
import { show } from "../errors/validate.js"
import * as CudaContext from "../resources/CudaContext.js"
import * as Device from "../resources/Device.js"
import { Driver } from "../resources/Driver.js"
import { forkScope, makeTag, scopedLayer } from "../resources/internal/adapter/index.js"
import type { Tag } from "../resources/internal/adapter/types.js"
import { inScope } from "../resources/internal/lifetime.js"
import { makeLock } from "../resources/internal/lock.js"
import * as PrimaryContext from "../resources/PrimaryContext.js"

/** The contexts so far. It has no public members: use `get` and `bind`. */
export interface ContextCache {
  readonly _tag: "ContextCache"
  /** @internal */
  readonly get: (ordinal: number) => Effect.Effect<CudaContext.CudaContext, InitError | ResourceReleased>
  /** @internal */
  readonly bind: (ordinal: number) => Effect.Effect<void, InitError | ResourceReleased>
}

/** The key of the service. */
export const ContextCache: Tag<ContextCache> = makeTag<ContextCache>("effect-cuda/ContextCache")

const make = Effect.gen(function* () {
  const driver = yield* Driver
  // Forked in this order, so that the binding is restored before the contexts go.
  const retains = yield* Effect.flatMap(Effect.scope, forkScope)
  const binding = yield* Effect.flatMap(Effect.scope, forkScope)
  const contexts = new Map<number, CudaContext.CudaContext>()
  // The driver makes one context at a time, so one lock for all ordinals costs nothing.
  const locked = yield* makeLock
  let closed = false
  let preserved = false
  yield* Effect.addFinalizer(() => locked(Effect.sync(() => (closed = true))))

  const cached = (ordinal: number, otherwise: Effect.Effect<CudaContext.CudaContext, InitError | ResourceReleased>) =>
    Effect.suspend(() => {
      if (closed) return Effect.fail(fromPlain(released("ContextCache", "its Layer closed")))
      const context = contexts.get(ordinal)
      if (context === undefined) return otherwise
      return Effect.flatMap(CudaContext.isValid(context), (valid) => (valid ? Effect.succeed(context) : otherwise))
    })

  const retain = (ordinal: number) =>
    Effect.gen(function* () {
      const context = yield* Effect.flatMap(Device.get(ordinal), PrimaryContext.retain)
      const stale = contexts.get(ordinal)
      contexts.set(ordinal, context)
      if (stale !== undefined) yield* CudaContext.destroy(stale)
      return context
    }).pipe(Effect.uninterruptible, (effect) => inScope(effect, retains), Effect.provideService(Driver, driver))

  const get = (ordinal: number) => cached(ordinal, locked(cached(ordinal, retain(ordinal))))

  const preserveOnce = Effect.suspend(() =>
    preserved ? Effect.void : Effect.map(CudaContext.preserve, () => void (preserved = true))
  ).pipe(Effect.uninterruptible, locked, (effect) => inScope(effect, binding), Effect.provideService(Driver, driver))

  const bind = (ordinal: number) => get(ordinal).pipe(Effect.tap(preserveOnce), Effect.flatMap(CudaContext.setCurrent))

  return Context.make(ContextCache, { _tag: "ContextCache", get, bind })
})

/**
 * Provides a cache that starts empty. Closing it undoes `bind`, and then releases the contexts.
 *
 * ```ts
 * const Gpus = ContextCache.layer.pipe(Layer.provideMerge(NativeDriver.layer()))
 * ```
 */
export const layer: Layer.Layer<ContextCache, never, Driver> = scopedLayer(make)

/**
 * The device's primary context, retained once however many fibers ask. A failure is not remembered, and a context
 * that was reset is replaced.
 *
 * ```ts
 * const context = yield* ContextCache.get(1)
 * ```
 */
export const get = (
  ordinal: number
): Effect.Effect<CudaContext.CudaContext, InitError | ResourceReleased, ContextCache> =>
  Effect.flatMap(ContextCache, (cache) => cache.get(ordinal))

/**
 * Binds this thread to the device's context until the Layer closes, for a worker thread whose native code expects
 * one. It gives false, and logs a warning, in place of a failure.
 *
 * ```ts
 * const isBound = yield* ContextCache.bind(0)
 * ```
 */
export const bind = (ordinal: number): Effect.Effect<boolean, never, ContextCache> =>
  Effect.matchEffect(
    Effect.flatMap(ContextCache, (cache) => cache.bind(ordinal)),
    {
      onSuccess: () => Effect.succeed(true),
      onFailure: (error) =>
        Effect.as(
          Effect.logWarning(`effect-cuda could not bind this thread to device ${show(ordinal)}: ${error.message}`),
          false
        )
    }
  )

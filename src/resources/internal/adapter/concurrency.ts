/**
 * The adapter's part for running effects side by side. Use nothing else for that.
 *
 * Effect 3's concurrent `forEach`, and with it `all`, `zip` and `Layer.merge`, never ends if it is interrupted after it
 * has begun and before it has started its first item.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { forInstalled, forkDetached } from "./index.js"

type ForEach = <A, B, E, R>(
  items: ReadonlyArray<A>,
  f: (item: A) => Effect.Effect<B, E, R>,
  concurrency: number | "unbounded"
) => Effect.Effect<Array<B>, E, R>

type Wrapper = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

interface Effect3 {
  /** Fibers that are forked under `graft` belong to the calling fiber. */
  readonly transplant: <A, E, R>(f: (graft: Wrapper) => Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
}

const plain: ForEach = (items, f, concurrency) => Effect.forEach(items, (item) => f(item), { concurrency })

/** Runs the `forEach` in a fiber that only we can interrupt, and holds an interruption back until an item has started. */
const shielded =
  ({ transplant }: Effect3): ForEach =>
  (items, f, concurrency) =>
    Effect.uninterruptibleMask((restore) =>
      transplant((graft) =>
        Effect.gen(function* () {
          const started = yield* Deferred.make<void>()
          const markStarted = Deferred.succeed(started, undefined)
          const all = plain(items, (item) => Effect.flatMap(markStarted, () => f(item)), concurrency)
          // With no items, nothing else would mark the start.
          const fiber = yield* forkDetached(Effect.ensuring(restore(graft(all)), markStarted))
          yield* Deferred.await(started)
          return yield* Effect.onInterrupt(restore(Fiber.join(fiber)), () => Fiber.interrupt(fiber))
        })
      )
    )

/** `Effect.forEach` with concurrency, which can be interrupted at any moment. */
export const forEachConcurrently: ForEach = forInstalled(shielded, (_module: object) => plain, Effect)

/** The adapter's part for `effect/Stream`. That module is large, so only `Pipeline` imports this. */
import type { Context } from "effect/Context"
import { type Effect, isEffect } from "effect/Effect"
import { hasProperty } from "effect/Predicate"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { forInstalled } from "./index.js"

type UnwrapScoped = <A, E, R, E2, R2>(
  make: Effect<Stream.Stream<A, E2, R2>, E, R>
) => Stream.Stream<A, E | E2, R2 | Exclude<R, Scope>>

/** The stream that an effect makes. What the effect acquired is released when the stream ends. */
export const unwrapScoped: UnwrapScoped = forInstalled(
  (module: { readonly unwrapScoped: UnwrapScoped }) => module.unwrapScoped,
  (module: { readonly unwrap: UnwrapScoped }) => module.unwrap,
  Stream
)

type UpdateServices = <A, E, R>(
  items: Stream.Stream<A, E, R>,
  f: (services: Context<R>) => Context<R>
) => Stream.Stream<A, E, R>

export const updateStreamServices: UpdateServices = forInstalled(
  (module: { readonly mapInputContext: UpdateServices }) => module.mapInputContext,
  (module: { readonly updateContext: UpdateServices }) => module.updateContext,
  Stream
)

/** Under Effect 3 an effect is a stream too. */
export const isStream: (value: unknown) => boolean = forInstalled(
  (module: { readonly StreamTypeId: symbol }) => (value: unknown) =>
    hasProperty(value, module.StreamTypeId) || isEffect(value),
  (module: { readonly isStream: (value: unknown) => boolean }) => module.isStream,
  Stream
)

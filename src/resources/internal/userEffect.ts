/** Checks on effects that come from users. Effect itself meets anything else with a `TypeError`, or worse. */
import * as Effect from "effect/Effect"
import type { InvalidArgument } from "../../errors/CudaError.js"
import { ArgumentError } from "../../errors/thrown.js"
import { mustBe, show } from "../../errors/validate.js"
import { failure } from "./bridge.js"

/** The effect that was passed as `effect`, or a failure if it is not one. */
export const givenEffect = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E | InvalidArgument, R> =>
  Effect.isEffect(effect) ? effect : failure(mustBe("effect", "an effect", effect))

/** The effect that the callback `argument` returned, or a failure if it is not one. */
export const returnedEffect = <A, E, R>(
  argument: string,
  effect: Effect.Effect<A, E, R>
): Effect.Effect<A, E | InvalidArgument, R> =>
  Effect.isEffect(effect)
    ? effect
    : failure(new ArgumentError(argument, `must return an effect, but gave ${show(effect)}`))

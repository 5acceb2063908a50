import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { forkDetached } from "../adapter/index.js"

interface Flight<A, E> {
  readonly result: Deferred.Deferred<A, E>
  /** Completed when the last caller leaves. */
  readonly abandoned: Deferred.Deferred<void>
  callers: number
}

/**
 * Lets callers with the same key share one run of the work. The work belongs to none of them: it goes on while any is
 * waiting, and is interrupted when the last one leaves.
 */
export const makeSingleFlight = <A, E>() => {
  const flights = new Map<string, Flight<A, E>>()

  const newFlight = Effect.all({ result: Deferred.make<A, E>(), abandoned: Deferred.make<void>() })

  const forget = (key: string, flight: Flight<A, E>) => {
    if (flights.get(key) === flight) flights.delete(key)
  }

  const start = (key: string, flight: Flight<A, E>, work: Effect.Effect<A, E>) =>
    Effect.exit(work).pipe(
      Effect.flatMap((exit) => {
        forget(key, flight)
        return Deferred.done(flight.result, exit)
      }),
      Effect.raceFirst(Deferred.await(flight.abandoned)),
      Effect.interruptible,
      forkDetached
    )

  const leave = (key: string, flight: Flight<A, E>) =>
    Effect.suspend(() => {
      if (--flight.callers > 0) return Effect.void
      forget(key, flight)
      return Effect.asVoid(Deferred.succeed(flight.abandoned, undefined))
    })

  return (key: string, work: Effect.Effect<A, E>): Effect.Effect<A, E> =>
    Effect.uninterruptibleMask((restore) =>
      Effect.flatMap(newFlight, (fresh) => {
        // Looking for a flight and joining it are one step, so two callers cannot both start one.
        const running = flights.get(key)
        const flight = running ?? { ...fresh, callers: 0 }
        flights.set(key, flight)
        flight.callers++
        const started = running === undefined ? Effect.asVoid(start(key, flight, work)) : Effect.void
        return Effect.andThen(started, restore(Deferred.await(flight.result))).pipe(Effect.ensuring(leave(key, flight)))
      })
    )
}

import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"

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

  return (key: string, work: Effect.Effect<A, E>): Effect.Effect<A, E> =>
    Effect.uninterruptibleMask((restore) =>
      Effect.suspend(() => {
        const joined = flights.get(key)
        const flight = joined ?? {
          result: Deferred.unsafeMake<A, E>(FiberId.none),
          abandoned: Deferred.unsafeMake<void>(FiberId.none),
          callers: 0
        }
        flights.set(key, flight)
        flight.callers++

        const forget = () => flights.get(key) === flight && flights.delete(key)
        const start = Effect.exit(work).pipe(
          Effect.tap(forget),
          Effect.flatMap((exit) => Deferred.done(flight.result, exit)),
          Effect.raceFirst(Deferred.await(flight.abandoned)),
          Effect.interruptible,
          Effect.forkDaemon
        )
        const leave = Effect.suspend(() => {
          if (--flight.callers > 0) return Effect.void
          forget()
          return Deferred.succeed(flight.abandoned, undefined)
        })
        return Effect.zipRight(joined ? Effect.void : start, restore(Deferred.await(flight.result))).pipe(
          Effect.ensuring(leave)
        )
      })
    )
}

/** Tells a user's callback how far a transfer has got. */
import * as Effect from "effect/Effect"
import type { InvalidArgument } from "../../errors/CudaError.js"
import { callback } from "../../errors/validate.js"
import { returnedEffect } from "../internal/userEffect.js"

/** How far a transfer has got. */
export interface Progress {
  /** How many bytes have been moved. It rises with each report, and the last has `totalBytes`. */
  readonly bytes: number
  /** How many bytes the whole transfer has. */
  readonly totalBytes: number
}

/** How to follow a long transfer. */
export interface ProgressOptions<E = never, R = never> {
  /** Runs after each piece of a file or chunk of a `Stream`, one at a time, and so never for no bytes. Its failure ends the transfer. */
  readonly onProgress?: ((progress: Progress) => Effect.Effect<unknown, E, R>) | undefined
}

/** Adds the bytes of a piece to the count, and reports it. */
export type Report<E, R> = (bytes: number) => Effect.Effect<unknown, E | InvalidArgument, R>

export const checkProgress = ({ onProgress }: ProgressOptions<unknown, unknown>): void => {
  if (onProgress !== undefined) callback("onProgress", onProgress)
}

/** The count is the reporter's own, so make one for each run of a transfer. */
export const reporterOf = <E, R>({ onProgress }: ProgressOptions<E, R>, totalBytes: number): Report<E, R> => {
  let bytes = 0
  return (moved) =>
    onProgress === undefined || moved === 0
      ? Effect.void
      : Effect.suspend(() => returnedEffect("onProgress", onProgress({ bytes: (bytes += moved), totalBytes })))
}

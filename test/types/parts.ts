/** The parts of an effect's or a Layer's type. Effect 3 and Effect 4 name their own helpers for this differently. */
import type { Effect, Layer } from "effect"

export type Parts<T> =
  T extends Effect.Effect<infer A, infer E, infer R>
    ? { success: A; error: E; needs: R }
    : T extends Layer.Layer<infer A, infer E, infer R>
      ? { success: A; error: E; needs: R }
      : never

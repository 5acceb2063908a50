/** A checked query. `parse` is the only way to make one, so an index can trust it. */
import { Brand, Data, Effect } from "effect"
import { MAX_K } from "./layout.js"

export type Query = Brand.Brand<"Query"> & {
  /** Of unit length. */
  readonly vector: Float32Array
  readonly k: number
}

export class InvalidQuery extends Data.TaggedError("InvalidQuery")<{ readonly message: string }> {}

const DEFAULT_K = 10

const brand = Brand.nominal<Query>()

const refuse = (message: string) => Effect.fail(new InvalidQuery({ message }))

/** Checks `{ vector, k }`, and scales the vector to unit length. */
export const parse = (input: unknown, dimensions: number): Effect.Effect<Query, InvalidQuery> => {
  if (typeof input !== "object" || input === null || Array.isArray(input)) {
    return refuse('send an object such as { "vector": [...], "k": 10 }')
  }
  const { k = DEFAULT_K, vector } = input as Record<string, unknown>
  if (typeof k !== "number" || !Number.isInteger(k) || k < 1 || k > MAX_K) {
    return refuse(`k must be an integer from 1 to ${MAX_K}`)
  }
  if (!Array.isArray(vector) || vector.length !== dimensions) {
    return refuse(`vector must be an array of ${dimensions} numbers`)
  }
  const values = vector as ReadonlyArray<number>
  let largest = 0
  for (let index = 0; index < dimensions; index++) {
    if (!Number.isFinite(values[index])) return refuse(`vector[${index}] must be a finite number`)
    largest = Math.max(largest, Math.abs(values[index]!))
  }
  if (largest === 0) return refuse("vector must not be all zero, because a cosine needs a direction")

  // Dividing by the largest value first keeps the squares from overflowing or vanishing.
  let squares = 0
  for (let index = 0; index < dimensions; index++) squares += (values[index]! / largest) ** 2
  const length = Math.sqrt(squares)
  const unit = new Float32Array(dimensions)
  for (let index = 0; index < dimensions; index++) unit[index] = values[index]! / largest / length
  return Effect.succeed(brand({ vector: unit, k }))
}

/** The rows to search. They are f16, and need not have unit length. */
import { setImmediate } from "node:timers/promises"
import { Data, Effect } from "effect"
import { Half } from "effect-cuda"
import { MAX_DIMENSIONS } from "./layout.js"

export interface Shape {
  readonly rows: number
  readonly dimensions: number
}

/** Rows made from a hash, so that a GPU can make them for itself. */
export interface Seeded extends Shape {
  readonly seed: number
}

/** Your own rows, asked for a slice at a time. */
export interface Given extends Shape {
  /** The rows from `start` up to `end`, one after another, as f16 bits: see `Half.encode`. */
  readonly read: (start: number, end: number) => Effect.Effect<Uint16Array, InvalidCorpus>
}

export type Corpus = Seeded | Given

export class InvalidCorpus extends Data.TaggedError("InvalidCorpus")<{ readonly message: string }> {}

const refuse = (message: string) => Effect.fail(new InvalidCorpus({ message }))

/** Rows held in one array of f16 bits. */
export const fromBits = (bits: Uint16Array, dimensions: number): Given => ({
  rows: bits.length / dimensions,
  dimensions,
  read: (start, end) => Effect.succeed(bits.subarray(start * dimensions, end * dimensions))
})

export const check = (corpus: Corpus): Effect.Effect<void, InvalidCorpus> => {
  const ranges = [
    ["dimensions", corpus.dimensions, 1, MAX_DIMENSIONS],
    ["rows", corpus.rows, 1, 2 ** 31 - 1],
    ["seed", "seed" in corpus ? corpus.seed : 0, 0, 2 ** 32 - 1]
  ] as const
  for (const [name, value, min, max] of ranges) {
    if (!Number.isInteger(value) || value < min || value > max) {
      return refuse(`${name} must be an integer from ${min} to ${max}, not ${value}`)
    }
  }
  return Effect.void
}

const mix = (x: number): number => {
  x = Math.imul(x ^ (x >>> 16), 0x85ebca6b)
  x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35)
  return x ^ (x >>> 16)
}

/** Fills `values` with a seeded row: odd multiples of 1/2048 between -1 and 1, which f16 holds exactly. */
export const seededRow = (seed: number, row: number, values: Float64Array): Float64Array => {
  const start = mix((mix(seed) + row) | 0)
  for (let column = 0; column < values.length; column++) {
    values[column] = (2 * (mix((start + Math.imul(column, 0x9e3779b9)) | 0) >>> 21) - 2047) / 2048
  }
  return values
}

const seededSlice = ({ dimensions, seed }: Seeded, start: number, end: number): Uint16Array => {
  const values = new Float64Array((end - start) * dimensions)
  for (let row = start, at = 0; row < end; row++, at += dimensions) {
    seededRow(seed, row, values.subarray(at, at + dimensions))
  }
  return Half.encode("f16", values)
}

const F16_INFINITY = 0x7c00

/** Rows as f16 bits. Each is finite and not all zero, because a cosine needs a direction. */
export const slice = (corpus: Corpus, start: number, end: number): Effect.Effect<Uint16Array, InvalidCorpus> => {
  if ("seed" in corpus) return Effect.sync(() => seededSlice(corpus, start, end))
  const { dimensions } = corpus
  return Effect.tap(corpus.read(start, end), (bits) => {
    const length = (end - start) * dimensions
    if (bits.length !== length) return refuse(`read(${start}, ${end}) must give ${length} values, not ${bits.length}`)
    for (let row = start, at = 0; row < end; row++) {
      let largest = 0
      for (const stop = at + dimensions; at < stop; at++) largest = Math.max(largest, bits[at]! & 0x7fff)
      if (largest === 0) return refuse(`row ${row} is all zero, so it has no direction. Leave it out`)
      if (largest >= F16_INFINITY) return refuse(`row ${row} has a NaN or an infinity. f16 holds values up to 65504`)
    }
    return Effect.void
  })
}

const nextTurn = Effect.promise(() => setImmediate())

/** Visits the rows `step` at a time, and lets the event loop turn between visits. */
export const inSlices = <E, R>(
  rows: number,
  step: number,
  visit: (start: number, end: number) => Effect.Effect<void, E, R>
): Effect.Effect<void, E, R> =>
  Effect.gen(function* () {
    for (let start = 0; start < rows; start += step) {
      if (start > 0) yield* nextTurn
      yield* visit(start, Math.min(rows, start + step))
    }
  })

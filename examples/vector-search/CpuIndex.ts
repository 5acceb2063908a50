/** An index for machines with no GPU. It works in short slices, so the server goes on answering meanwhile. */
import { Effect, Layer } from "effect"
import { Half } from "effect-cuda"
import * as Corpus from "./Corpus.js"
import type { Query } from "./Query.js"
import { type Hit, VectorIndex } from "./VectorIndex.js"

/** Values loaded, or products added, between two turns of the event loop. */
const SLICE = 2 ** 18

/** Rows are offered in order, so one that only ties stays behind. */
const offer = (hits: Array<Hit>, k: number, id: number, score: number): void => {
  let place = hits.length
  while (place > 0 && hits[place - 1]!.score < score) place--
  if (place === k) return
  hits.splice(place, 0, { id, score })
  if (hits.length > k) hits.pop()
}

const dot = (values: Float32Array, start: number, vector: Float32Array): number => {
  let sum = 0
  for (let column = 0; column < vector.length; column++) sum += values[start + column]! * vector[column]!
  return sum
}

export const make = Effect.fnUntraced(function* (corpus: Corpus.Corpus) {
  yield* Corpus.check(corpus)
  const { dimensions, rows } = corpus
  const [matrix, lengths] = yield* Effect.try({
    try: () => [new Float32Array(rows * dimensions), new Float64Array(rows)] as const,
    catch: () => new Corpus.InvalidCorpus({ message: `${rows} rows do not fit in memory. Use fewer, or a GPU` })
  })

  yield* Corpus.inSlices(rows, Math.ceil(SLICE / dimensions), (start, end) =>
    Effect.map(Corpus.slice(corpus, start, end), (bits) => {
      matrix.set(Half.decode("f16", bits), start * dimensions)
      for (let row = start, at = start * dimensions; row < end; row++, at += dimensions) {
        lengths[row] = Math.sqrt(dot(matrix, at, matrix.subarray(at, at + dimensions)))
      }
    })
  )

  const search = Effect.fnUntraced(function* (queries: ReadonlyArray<Query>) {
    const answers = queries.map((): Array<Hit> => [])
    yield* Corpus.inSlices(rows, Math.ceil(SLICE / (dimensions * queries.length)), (start, end) =>
      Effect.sync(() =>
        queries.forEach(({ k, vector }, index) => {
          for (let row = start; row < end; row++) {
            offer(answers[index]!, k, row, dot(matrix, row * dimensions, vector) / lengths[row]!)
          }
        })
      )
    )
    return answers
  })

  return VectorIndex.of({ rows, dimensions, device: "CPU", search })
})

export const layer = (corpus: Corpus.Corpus) => Layer.effect(VectorIndex, make(corpus))

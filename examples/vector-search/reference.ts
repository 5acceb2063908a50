/** The answer by the definition of a cosine, in double precision, for the tests and the benchmark to check against. */
import type { Hit, Hits } from "./VectorIndex.js"

export interface Rows {
  readonly rows: number
  /** The array may be reused by the next call. */
  readonly rowAt: (row: number) => Float64Array
}

/** What adding up to 1,024 products in single precision can be expected to lose. */
const TOLERANCE = 5e-6

const dot = (a: Float64Array, b: Float64Array): number => {
  let sum = 0
  for (let index = 0; index < a.length; index++) sum += a[index]! * b[index]!
  return sum
}

/** For each vector, its cosine with every row. */
export const cosines = ({ rowAt, rows }: Rows, vectors: ReadonlyArray<ReadonlyArray<number>>): Array<Float64Array> => {
  const queries = vectors.map((vector) => ({
    values: Float64Array.from(vector),
    length: Math.hypot(...vector),
    scores: new Float64Array(rows)
  }))
  for (let id = 0; id < rows; id++) {
    const row = rowAt(id)
    const rowLength = Math.sqrt(dot(row, row))
    for (const { length, scores, values } of queries) scores[id] = dot(row, values) / (rowLength * length)
  }
  return queries.map(({ scores }) => scores)
}

const precedes = (a: Hit, b: Hit): boolean => a.score > b.score || (a.score === b.score && a.id < b.id)

/** What is wrong with `hits` as the best `k` of `scores`. Rows closer than the tolerance may come in either order. */
export const mistakes = (hits: Hits, k: number, scores: Float64Array, tolerance = TOLERANCE): Array<string> => {
  const best = scores.toSorted().slice(-k).reverse()
  if (hits.length !== best.length) return [`${hits.length} hits instead of ${best.length}`]
  const close = (a: number | undefined, b: number) => a !== undefined && Math.abs(a - b) <= tolerance
  return hits.flatMap((hit, place) => {
    const { id, score } = hit
    if (!close(scores[id], score)) return [`row ${id} scores ${scores[id]}, not ${score}`]
    if (!close(best[place], score)) return [`place ${place} should score ${best[place]}, not ${score}`]
    return place === 0 || precedes(hits[place - 1]!, hit) ? [] : [`row ${id} is out of order`]
  })
}

/** What the server needs of an index, whether it is on a GPU or on the CPU. */
import { Data, type Effect } from "effect"
import { service } from "../support/effect.js"
import type { Shape } from "./Corpus.js"
import type { Query } from "./Query.js"

export interface Hit {
  /** The row's number. */
  readonly id: number
  /** The cosine of the angle between the row and the query. */
  readonly score: number
}

export type Hits = ReadonlyArray<Hit>

export class SearchFailed extends Data.TaggedError("SearchFailed")<{ readonly cause: Error }> {
  override get message(): string {
    return this.cause.message
  }
}

export interface VectorIndex extends Shape {
  /** The GPU's name, or "CPU". */
  readonly device: string
  /** Each query's `k` best rows, or all rows if there are fewer: the highest score first, then the lowest id. */
  readonly search: (queries: ReadonlyArray<Query>) => Effect.Effect<ReadonlyArray<Hits>, SearchFailed>
}

export const VectorIndex = service<VectorIndex>("vector-search/VectorIndex")

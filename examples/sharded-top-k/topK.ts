/** A search over a matrix whose rows are split among the ranks. Every rank runs this, and every rank gets the answer. */
import { Effect } from "effect"
import { Communicator, CudaContext, DeviceBuffer, Kernel } from "effect-cuda"
import * as Kernels from "./kernels.js"

export interface Problem {
  readonly rows: number
  readonly dimensions: number
  readonly k: number
}

export interface Hit {
  readonly row: number
  readonly score: number
}

const BLOCK = 64

/** How many keys one block of `keepBest` looks through. */
const SPAN = 4096

/** A made-up matrix of small integers, so that a rank can make its own rows, and sums are exact. */
export const elementAt = (row: number, column: number): number =>
  (Math.imul(Math.imul(row + 1, 0x9e3779b1) ^ Math.imul(column + 1, 0x85ebca6b), 0xc2b2ae35) >>> 27) - 16

/** The opposite of what `score` does in topK.cu. */
const hitOf = (key: bigint): Hit => {
  const ordered = Number(key >> 32n)
  const bits = ordered >>> 31 === 1 ? ordered & 0x7fffffff : ~ordered
  return { row: ~Number(key & 0xffffffffn) >>> 0, score: new Float32Array(Uint32Array.of(bits).buffer)[0]! }
}

/** Only rank 0 need be given the query. */
export const search = (communicator: Communicator.Communicator, problem: Problem, query?: Float32Array) =>
  Effect.gen(function* () {
    const { rank, size } = communicator
    const { dimensions, k } = problem
    const { keepBest, score } = yield* Kernels.load

    const firstRow = Math.floor((problem.rows * rank) / size)
    const rows = Math.floor((problem.rows * (rank + 1)) / size) - firstRow
    const elements = { length: rows * dimensions }
    const shard = yield* DeviceBuffer.from(
      Float32Array.from(elements, (_, index) =>
        elementAt(firstRow + Math.floor(index / dimensions), index % dimensions)
      )
    )

    const bestOf = Effect.fnUntraced(function* (keys: DeviceBuffer.DeviceBuffer<"u64">, span = keys.length) {
      const blocks = keys.length > span ? Math.ceil(keys.length / span) : 1
      const best = yield* DeviceBuffer.make("u64", blocks * k)
      yield* Kernel.launch(keepBest, { grid: blocks, block: BLOCK }, keys, keys.length, span, k, best)
      return best
    })

    const shared = yield* DeviceBuffer.from(query ?? new Float32Array(dimensions))
    yield* Communicator.broadcast(communicator, { to: shared, root: 0 })

    const keys = yield* DeviceBuffer.make("u64", rows)
    yield* Kernel.launch(score, Kernel.cover(rows), shard, firstRow, rows, shared, dimensions, keys)
    const mine = yield* bestOf(yield* bestOf(keys, SPAN))

    // The best k of all are among the ranks' own best k.
    const everyones = yield* DeviceBuffer.make("u64", size * k)
    yield* Communicator.allGather(communicator, { from: mine, to: everyones })
    const best = yield* DeviceBuffer.download(yield* bestOf(everyones))
    return Array.from(
      best.filter((key) => key !== 0n),
      hitOf
    )
  }).pipe(Effect.scoped, CudaContext.use(communicator.context))

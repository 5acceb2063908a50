/**
 * Shares of a GPU's multiprocessors, which are the units that run kernels. A stream that is made in a partition runs
 * its kernels only there, so batch work in one partition cannot keep a request in another waiting. All partitions use
 * the context's own buffers and kernels.
 *
 * ```ts
 * const { reserved, rest } = yield* Partition.reserve(16)
 * yield* Effect.forkScoped(CudaStream.isolated(work, { partition: rest }))
 * const best = yield* CudaStream.isolated(Reduction.argmax(scores), { partition: reserved })
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { PartitionImpl, type Share, split } from "../engine/stream/Partition.js"
import type { ResourceError } from "../errors/CudaError.js"
import { knownOptions } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import { run, traced } from "./internal/bridge.js"
import { acquireInContext, release } from "./internal/lifetime.js"
import { contextIn } from "./internal/services.js"

/** Some of a GPU's multiprocessors. Give it to a stream as the option `partition`. */
export interface Partition extends Pipeable, Inspectable {
  readonly _tag: "Partition"
  /** How many it has. */
  readonly multiprocessors: number
}

/** What to divide. */
export interface Options {
  /** The partition to divide. The default is the whole device, so two such splits overlap. */
  readonly from?: Partition | undefined
}

const scopedPartition = (share: Share) =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(
      acquireInContext(restore, (context) => PartitionImpl.create(context, share)),
      release
    )
  )

/**
 * Divides the multiprocessors in two: `reserved` has this many, and `rest` the others. The hardware rounds the count
 * up, to a multiple of 8 from compute capability 9.0. Work outside any partition still runs everywhere, so give the
 * other work `rest`. Closing the scope ends the streams of both, behind their work.
 *
 * ```ts
 * const { reserved, rest } = yield* Partition.reserve(16)
 * const smaller = yield* Partition.reserve(8, { from: rest })
 * ```
 */
export const reserve = (
  multiprocessors: number,
  options: Options = {}
): Effect.Effect<{ readonly reserved: Partition; readonly rest: Partition }, ResourceError, CudaContext | Scope> =>
  Effect.gen(function* () {
    const [reserved, rest] = yield* run((caller) => {
      const { from } = knownOptions("options", options, { from: true })
      return split(contextIn(caller), multiprocessors, from)
    })
    return { reserved: yield* scopedPartition(reserved), rest: yield* scopedPartition(rest) }
  }).pipe(traced("Partition.reserve"))

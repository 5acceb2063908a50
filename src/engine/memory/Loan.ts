/** Page-locked memory that one effect has the use of. */
import type { ContextImpl } from "../context/Context.js"
import type { Ending, Releasable } from "../Resource.js"
import type { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { PinnedMemory, PinnedRange } from "./pinned.js"
import type { PinnedBlock } from "./PinnedBlock.js"
import { byteLengthOf } from "./ranges.js"
import type { ElementType } from "./types.js"

export interface LoanRequest {
  readonly context: ContextImpl
  readonly type: ElementType
  readonly length: number
}

class LentMemory extends PinnedMemory {
  /** It stays false if the context closes under the borrower, who then still has the array. */
  mayBeLentAgain = false

  override releasesInBackground(): boolean {
    return true
  }

  protected override dispose(): Task<void> | undefined {
    if (this.mayBeLentAgain && this.core.sparePinned.keep(this.block, this.usage.pending())) return undefined
    return super.dispose()
  }
}

export class Loan implements Releasable {
  readonly kind = "pinned buffer"
  readonly range: PinnedRange
  /**
   * True from when the borrower gets the array until their effect has succeeded. After a failure or an interruption, a
   * file read or a compression that they started may still be using it. Detaching the array under that can crash the
   * process, so they keep the array, and the memory is never lent again.
   */
  mayHaveNativeIo = false
  private readonly memory: LentMemory

  constructor({ context, length, type }: LoanRequest, block: PinnedBlock) {
    const bytes = byteLengthOf(type, length)
    block.lend(bytes)
    this.memory = new LentMemory(context, block, bytes)
    this.range = new PinnedRange(this.memory, block.address, type, length)
  }

  get ended(): Ending | undefined {
    return this.memory.ended
  }

  releasesInBackground(): boolean {
    return true
  }

  release(ending?: Ending): Job<void> | undefined {
    const { memory } = this
    if (!this.mayHaveNativeIo) memory.mayBeLentAgain = memory.block.detachViews()
    return memory.release(ending)
  }
}

function* lendLater(request: LoanRequest, bytes: number): Task<Loan> {
  const { context } = request
  const { sparePinned } = context.core
  for (const [stream, sequence] of sparePinned.copiesInTheWay(bytes)) yield* stream.waits.drain(sequence)
  yield* context.ready()
  return new Loan(request, sparePinned.take(bytes) ?? (yield* sparePinned.makeBlock(bytes)))
}

/** The loan, or the job that will give it if memory has to be locked first. */
export const startLoan = (request: LoanRequest): Loan | Job<Loan> => {
  const { context, length, type } = request
  const { health, sparePinned } = context.core
  const bytes = byteLengthOf(type, length)
  context.assertLive()
  health.assertHealthyUnlessLocked()
  const block = sparePinned.take(bytes)
  return block === undefined ? context.acquire(lendLater(request, bytes)) : new Loan(request, block)
}

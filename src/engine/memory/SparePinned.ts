/** The page-locked memory that a context keeps between loans. Locking a mebibyte takes about a millisecond. */
import type { Core } from "../context/Core.js"
import { logIfFails } from "../failedReleases.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import type { Point } from "../stream/Usage.js"
import { detachablePages } from "./pages.js"
import { PinnedBlock } from "./PinnedBlock.js"

const MAX_BYTES = 256 * 2 ** 20
/** Each block reserves about 10 GiB of address space. */
const MAX_BLOCKS = 256
const MIN_BLOCK_BYTES = 64 * 1024

interface Spare {
  readonly block: PinnedBlock
  /** The copies that were still using it when it came back. */
  readonly copies: ReadonlyArray<Point>
}

/** There are four sizes to each doubling, so that similar lengths share blocks and at most a fifth is unused. */
const blockSizeFor = (bytes: number): number => {
  if (bytes > MAX_BYTES) return Math.ceil(bytes / MIN_BLOCK_BYTES) * MIN_BLOCK_BYTES
  if (bytes <= MIN_BLOCK_BYTES) return MIN_BLOCK_BYTES
  const step = Math.max(MIN_BLOCK_BYTES, 2 ** (Math.floor(Math.log2(bytes)) - 2))
  return Math.ceil(bytes / step) * step
}

const isKnownUnused = ({ copies }: Spare): boolean => copies.every(([{ progress }, at]) => progress.completed >= at)

const pollUnused = ({ copies }: Spare): boolean => copies.every(([{ progress }, at]) => progress.pollPast(at))

/** Only a mark can show that a copy is done. If this fails, the next wait on the stream reports why. */
const markQuietly = ([{ core, progress }, sequence]: Point): void => {
  try {
    if (progress.needsMark(sequence) && core.health.exists()) progress.mark()
  } catch {
    return
  }
}

export const canKeep = (bytes: number): boolean => bytes <= MAX_BYTES

export class SparePinned {
  /** Oldest first. */
  private readonly spares: Array<Spare> = []
  private bytes = 0

  constructor(private readonly core: Core) {}

  get isEmpty(): boolean {
    return this.spares.length === 0
  }

  /** A kept block for this many bytes, if there is one that the GPU is done with. */
  take(bytes: number): PinnedBlock | undefined {
    const size = blockSizeFor(bytes)
    const fits = ({ block }: Spare) => block.size === size
    // The newest is the likeliest to be in the processor's cache, and the oldest to be done.
    let index = this.spares.findLastIndex((spare) => fits(spare) && isKnownUnused(spare))
    if (index === -1) index = this.spares.findIndex((spare) => fits(spare) && pollUnused(spare))
    return index === -1 ? undefined : this.remove(index).block
  }

  makeBlock(bytes: number): Task<PinnedBlock> {
    return PinnedBlock.make(this.core, blockSizeFor(bytes), detachablePages)
  }

  /** Keeps a block, at the cost of the oldest if there is no room. It gives false for one that is too large to keep. */
  keep(block: PinnedBlock, copies: ReadonlyArray<Point>): boolean {
    if (!canKeep(block.size)) return false
    if (!this.core.pacer.locked) copies.forEach(markQuietly)
    this.spares.push({ block, copies })
    this.bytes += block.size
    while (this.bytes > MAX_BYTES || this.spares.length > MAX_BLOCKS) this.discard(this.remove(0))
    return true
  }

  /**
   * The copies to wait for before making another block for this many bytes. There are none unless the blocks that the GPU
   * has yet to copy would then pass the limits, as they would in a loop behind a slow kernel.
   */
  copiesInTheWay(bytes: number): ReadonlyArray<Point> {
    const inUse = this.spares.filter((spare) => !isKnownUnused(spare))
    const total = inUse.reduce((sum, { block }) => sum + block.size, blockSizeFor(bytes))
    return inUse.length >= MAX_BLOCKS || total > MAX_BYTES ? (inUse[0]?.copies ?? []) : []
  }

  /** Starts to unlock every block, and gives the jobs that do so. */
  discardAll(): Array<Job<void>> {
    this.bytes = 0
    return this.spares.splice(0).map((spare) => this.discard(spare))
  }

  private remove(index: number): Spare {
    const [spare] = this.spares.splice(index, 1) as [Spare]
    this.bytes -= spare.block.size
    return spare
  }

  private discard(spare: Spare): Job<void> {
    const job = this.core.jobs.add(new Job(this.freeWhenUnused(spare)))
    logIfFails(this.core.backend, "pinned buffer", job)
    return job
  }

  private *freeWhenUnused({ block, copies }: Spare): Task<void> {
    for (const [stream, sequence] of copies) yield* stream.waits.drain(sequence)
    yield* block.free("when idle")
  }
}

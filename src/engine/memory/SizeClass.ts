/** A context's staging slots of one size, and which stream has each. */
import type { Core } from "../context/Core.js"
import { Job } from "../scheduling/Job.js"
import { Line } from "../scheduling/Line.js"
import type { Task } from "../scheduling/task.js"
import type { StreamImpl } from "../stream/Stream.js"
import { StagingBlock } from "./StagingBlock.js"

export interface Limits {
  readonly slotBytes: number
  /** Locking pages is slow, so slots are made this many at a time. */
  readonly slotsPerBlock: number
  readonly maxSlots: number
  /** Less than the whole, so that a stream stuck behind a slow kernel leaves slots for the others. */
  readonly maxPerStream: number
}

/** A slot while a transfer has it, or the GPU may still be copying it. */
export interface Slot {
  readonly sizeClass: SizeClass
  readonly address: number
  readonly stream: StreamImpl
  /** The sequence number of the copy that uses it. */
  sequence: number
}

/** The slots that one stream has. */
interface Share {
  taken: number
  /** Slots that their transfer is done with, but that the GPU may still be copying. */
  readonly inFlight: Set<Slot>
}

export class SizeClass {
  private blocks: Array<StagingBlock> = []
  private readonly shares = new Map<StreamImpl, Share>()
  /** The addresses of the free slots. */
  private free: Array<number> = []
  /** How many slots transfers have not given back. */
  private heldCount = 0
  private growing: Job<void> | undefined
  /** The pacer's epoch in which every stream was last asked how far it has got. */
  private askedInEpoch = -1
  private readonly streamLines = new WeakMap<StreamImpl, Line>()
  /** The transfers that wait because every slot is taken. Each is the first in its stream's line. */
  private readonly line = new Line()

  constructor(
    private readonly core: Core,
    readonly limits: Limits
  ) {}

  get canGrow(): boolean {
    return this.slotCount < this.limits.maxSlots
  }

  /** The line that a stream's transfers wait in for a slot. */
  lineOf(stream: StreamImpl): Line {
    const line = this.streamLines.get(stream) ?? new Line()
    this.streamLines.set(stream, line)
    return line
  }

  /** Whether a new transfer on the stream would go ahead of one that is waiting. */
  hasWaiters(stream: StreamImpl): boolean {
    return !this.line.isEmpty || this.streamLines.get(stream)?.isEmpty === false
  }

  /** Whether the stream has all the slots that one stream may. */
  isAtLimit(stream: StreamImpl): boolean {
    return (this.shares.get(stream)?.taken ?? 0) >= this.limits.maxPerStream
  }

  /** A slot, unless the stream is at its limit or none is free. */
  take(stream: StreamImpl): Slot | undefined {
    this.reclaim(stream, this.isAtLimit(stream))
    if (this.isAtLimit(stream)) return undefined
    if (this.free.length === 0) this.reclaimAll()
    const address = this.free.pop()
    if (address === undefined) return undefined
    const share = this.shares.get(stream) ?? { taken: 0, inFlight: new Set() }
    this.shares.set(stream, share)
    share.taken++
    this.heldCount++
    return { sizeClass: this, address, stream, sequence: 0 }
  }

  /** The slot becomes free once its stream has passed its `sequence`. */
  giveBack(slot: Slot): void {
    this.heldCount--
    this.shares.get(slot.stream)?.inFlight.add(slot)
    this.reclaim(slot.stream, false)
  }

  /** Whether three quarters of the slots are in use, even after taking back those that the GPU is done with. */
  isScarce(): boolean {
    if (!this.mostAreTaken) return false
    this.reclaimAll()
    return this.mostAreTaken
  }

  /** Adds a block of slots. The work outlives a cancelled copy, so that its block is never lost. */
  grow(): Task<void> {
    if (this.growing?.state !== "running") this.growing = this.core.jobs.add(new Job(this.addBlock()))
    return this.growing.join()
  }

  /** Waits until a stream that is at its limit no longer is. */
  untilBelowLimit(stream: StreamImpl): Task<void> {
    return this.until(() => {
      this.markInFlight(stream)
      this.reclaim(stream, true)
      return !this.isAtLimit(stream)
    })
  }

  /** Waits until some slot is free, or more can be made. */
  untilOneIsFree(): Task<void> {
    return this.line.pass(
      this.until(() => {
        if (this.free.length > 0 || this.canGrow) return true
        for (const stream of this.shares.keys()) this.markInFlight(stream)
        this.reclaimAll()
        return this.free.length > 0
      })
    )
  }

  /** Gives up the blocks whose slots are all free, for the caller to unlock. The driver may be called. */
  takeUnusedBlocks(): Array<StagingBlock> {
    for (const stream of this.shares.keys()) this.reclaim(stream, true)
    const slotsIn = ({ address, size }: StagingBlock) => this.free.filter((at) => at >= address && at < address + size)
    const unused = this.blocks.filter((block) => slotsIn(block).length === this.limits.slotsPerBlock)
    const gone = new Set(unused.flatMap(slotsIn))
    this.blocks = this.blocks.filter((block) => !unused.includes(block))
    this.free = this.free.filter((address) => !gone.has(address))
    return unused
  }

  /** Gives the blocks to free, once no transfer has a slot. If a stream could not be drained, they stay locked. */
  *close(): Task<Array<StagingBlock>> {
    if (this.heldCount > 0) yield this.core.session.poller.until(() => this.heldCount === 0)
    const blocks = this.blocks.splice(0)
    const drained = Array.from(this.shares.keys()).every((stream) => stream.progress.completed === Infinity)
    return drained ? blocks : []
  }

  private get slotCount(): number {
    return this.blocks.length * this.limits.slotsPerBlock
  }

  private get mostAreTaken(): boolean {
    return this.slotCount - this.free.length >= 0.75 * this.limits.maxSlots
  }

  private *addBlock(): Task<void> {
    const { slotBytes, slotsPerBlock } = this.limits
    const block = yield* StagingBlock.make(this.core, slotBytes * slotsPerBlock)
    this.blocks.push(block)
    for (let index = 0; index < slotsPerBlock; index++) this.free.push(block.address + index * slotBytes)
  }

  /** Waits until `isMet`, which may call the driver. It ends at a moment when the driver may be called. */
  private *until(isMet: () => boolean): Task<void> {
    const { health, pacer, session } = this.core
    const check = () => {
      if (pacer.delay() !== undefined) return false
      health.assertHealthy()
      return isMet()
    }
    yield* pacer.ready()
    if (!check()) yield session.poller.until(check)
  }

  /** Only a mark can show that the GPU is done with a slot. */
  private markInFlight(stream: StreamImpl): void {
    for (const { sequence } of this.shares.get(stream)?.inFlight ?? []) {
      if (stream.progress.needsMark(sequence)) stream.progress.mark()
    }
  }

  /** Asking costs a call for each stream, so it is done once in an epoch. */
  private reclaimAll(): void {
    const { epoch } = this.core.pacer
    const askDriver = this.askedInEpoch !== epoch
    this.askedInEpoch = epoch
    for (const stream of this.shares.keys()) this.reclaim(stream, askDriver)
  }

  /** Frees the stream's slots that the GPU is done with. Without `askDriver` it goes by what is already known. */
  private reclaim(stream: StreamImpl, askDriver: boolean): void {
    const share = this.shares.get(stream)
    if (share === undefined) return
    const { progress } = stream
    if (askDriver && share.inFlight.size > 0) progress.pollPast(progress.lastMarked)
    for (const slot of share.inFlight) {
      if (slot.sequence > progress.completed) continue
      share.inFlight.delete(slot)
      share.taken--
      this.free.push(slot.address)
    }
    if (share.taken === 0) this.shares.delete(stream)
  }
}

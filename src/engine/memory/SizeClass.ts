/** A context's staging slots of one size, and which stream has each. */
import type { Core } from "../context/Core.js"
import { race, type Task, type Wait } from "../scheduling/task.js"
import { WaitQueue } from "../scheduling/WaitQueue.js"
import type { StreamImpl } from "../stream/Stream.js"
import { HostBlock } from "./HostBlock.js"

export interface Limits {
  readonly slotBytes: number
  /** Locking pages is slow, so slots are made this many at a time. */
  readonly slotsPerBlock: number
  readonly maxSlots: number
  /** Less than the whole, so that a stream stuck behind a slow kernel leaves slots for the others. */
  readonly maxPerStream: number
}

export interface Slot {
  readonly sizeClass: SizeClass
  readonly address: number
  readonly bytes: Uint8Array
  /** The sequence number of the copy that uses it, on the stream that has it. */
  sequence: number
}

/** The slots that one stream has. */
interface Share {
  taken: number
  /** Slots that their transfer is done with, but that the GPU may still be copying. */
  readonly inFlight: Set<Slot>
  /** Transfers that wait because the stream has all the slots that it may. */
  readonly waiting: WaitQueue
}

export class SizeClass {
  private readonly blocks: Array<HostBlock> = []
  private readonly shares = new Map<StreamImpl, Share>()
  private readonly free: Array<Slot> = []
  /** Transfers that wait because every slot is taken. */
  private readonly waiting = new WaitQueue()

  constructor(
    private readonly core: Core,
    private readonly limits: Limits
  ) {}

  get canGrow(): boolean {
    return this.slotCount < this.limits.maxSlots
  }

  /** Whether the stream has all the slots that one stream may. */
  isAtLimit(stream: StreamImpl): boolean {
    return (this.shares.get(stream)?.taken ?? 0) >= this.limits.maxPerStream
  }

  /** A slot, unless the stream is at its limit or none is free. */
  take(stream: StreamImpl): Slot | undefined {
    const known = this.shares.get(stream)
    if (known !== undefined) this.reclaim(stream, known, this.isAtLimit(stream))
    if (this.isAtLimit(stream)) return undefined
    if (this.free.length === 0) this.reclaimAll()
    const slot = this.free.pop()
    if (slot === undefined) return undefined
    const share = known ?? { taken: 0, inFlight: new Set(), waiting: new WaitQueue() }
    this.shares.set(stream, share)
    share.taken++
    slot.sequence = 0
    return slot
  }

  /** The slot becomes free once the stream has passed its `sequence`. */
  giveBack(stream: StreamImpl, slot: Slot): void {
    const share = this.shares.get(stream)
    if (share === undefined) return
    share.inFlight.add(slot)
    if (share.waiting.size + this.waiting.size === 0) return
    // The waiters look again: the slot is free, or there is now a position in the stream to wait for.
    queueMicrotask(() => {
      share.waiting.wake(() => share.taken < this.limits.maxPerStream || share.inFlight.size > 0)
      this.waiting.wake()
    })
  }

  /** Whether three quarters of the slots are in use, even after taking back those that the GPU is done with. */
  isScarce(): boolean {
    if (!this.mostAreTaken) return false
    this.reclaimAll()
    return this.mostAreTaken
  }

  *grow(): Task<void> {
    const { slotBytes, slotsPerBlock } = this.limits
    const block = yield* HostBlock.register(this.core, slotBytes * slotsPerBlock, false)
    this.blocks.push(block)
    for (let at = 0; at < slotBytes * slotsPerBlock; at += slotBytes) {
      const bytes = new Uint8Array(block.buffer, block.offset + at, slotBytes)
      this.free.push({ sizeClass: this, address: block.address + at, bytes, sequence: 0 })
    }
  }

  /** After `take` gave the stream nothing, waits until it might give a slot. */
  untilSlotMayBeFree(stream: StreamImpl): Wait {
    const own = this.isAtLimit(stream) ? this.shares.get(stream) : undefined
    const waits = [(own?.waiting ?? this.waiting).wait]
    for (const [holder, share] of this.shares) {
      if (share.inFlight.size === 0 || (own !== undefined && share !== own)) continue
      const sequence = Math.min(...Array.from(share.inFlight, (slot) => slot.sequence))
      holder.progress.markFor(sequence)
      waits.push(holder.waits.until(sequence))
    }
    return race(waits)
  }

  /** One task for each block. Where a stream could not be drained the memory stays locked, and alive. */
  close(): Array<Task<void>> {
    const blocks = this.blocks.splice(0)
    const drained = Array.from(this.shares.keys()).every((stream) => stream.progress.completed === Infinity)
    return drained ? blocks.map((block) => block.unregister()) : []
  }

  private get slotCount(): number {
    return this.blocks.length * this.limits.slotsPerBlock
  }

  private get mostAreTaken(): boolean {
    return this.slotCount - this.free.length >= 0.75 * this.limits.maxSlots
  }

  private reclaimAll(): void {
    for (const [stream, share] of this.shares) this.reclaim(stream, share, true)
  }

  /** Frees the stream's slots that the GPU is done with. Without `askDriver` it goes by what is already known. */
  private reclaim(stream: StreamImpl, share: Share, askDriver: boolean): void {
    const { progress } = stream
    for (const slot of share.inFlight) {
      const isDone = askDriver ? progress.pollPast(slot.sequence) : progress.completed >= slot.sequence
      if (!isDone) continue
      share.inFlight.delete(slot)
      share.taken--
      this.free.push(slot)
    }
    if (share.taken === 0 && stream.ended !== undefined) this.shares.delete(stream)
  }
}

/**
 * Page-locked slots that ordinary arrays are copied through. The driver would otherwise block the thread on a
 * pageable copy, and would hold the address of an array that its owner can detach.
 */
import type { Core } from "../context/Core.js"
import { HostBlock } from "./HostBlock.js"
import type { StreamImpl } from "../stream/Stream.js"
import { Job, race, type Task, type Wait, WaitQueue } from "../scheduling/task.js"
import type { Usage } from "../stream/Usage.js"

interface Limits {
  readonly slotBytes: number
  readonly slotsPerBlock: number
  readonly maxSlots: number
  /** Less than the whole, so that a stream stuck behind a slow kernel leaves slots for the others. */
  readonly maxPerStream: number
}

const SMALL: Limits = { slotBytes: 64 * 1024, slotsPerBlock: 16, maxSlots: 256, maxPerStream: 16 }
const MEDIUM: Limits = { slotBytes: 2 ** 20, slotsPerBlock: 4, maxSlots: 16, maxPerStream: 4 }
const LARGE: Limits = { slotBytes: 16 * 2 ** 20, slotsPerBlock: 1, maxSlots: 9, maxPerStream: 3 }

export interface Slot {
  readonly shelf: Shelf
  readonly address: number
  readonly bytes: Uint8Array
  /** The work on its stream that uses it. */
  sequence: number
}

/** The slots that one stream has. */
interface Lane {
  taken: number
  /** Given back by their copy, but not yet by the GPU. */
  readonly inFlight: Set<Slot>
  readonly waiting: WaitQueue
}

/** Slots of one size. */
class Shelf {
  readonly blocks: Array<HostBlock> = []
  readonly lanes = new Map<StreamImpl, Lane>()
  private readonly free: Array<Slot> = []
  private readonly waiting = new WaitQueue()

  constructor(
    private readonly core: Core,
    private readonly limits: Limits
  ) {}

  /** A slot, or what stands in the way of one. */
  take(stream: StreamImpl): Slot | "grow" | "stream is full" | "all taken" {
    const own = this.lanes.get(stream)
    if (own !== undefined) this.collect(stream, own, own.taken >= this.limits.maxPerStream)
    if (own !== undefined && own.taken >= this.limits.maxPerStream) return "stream is full"
    if (this.free.length === 0) for (const [other, lane] of this.lanes) this.collect(other, lane, true)
    const slot = this.free.pop()
    if (slot === undefined) {
      return this.blocks.length * this.limits.slotsPerBlock < this.limits.maxSlots ? "grow" : "all taken"
    }
    const lane = this.lanes.get(stream) ?? own ?? { taken: 0, inFlight: new Set(), waiting: new WaitQueue() }
    this.lanes.set(stream, lane)
    lane.taken++
    slot.sequence = 0
    return slot
  }

  give(stream: StreamImpl, slot: Slot): void {
    const lane = this.lanes.get(stream)
    if (lane === undefined) return
    lane.inFlight.add(slot)
    if (lane.waiting.size + this.waiting.size === 0) return
    // The waiters look again: the slot is free, or there is now a position in the stream to wait for.
    queueMicrotask(() => {
      lane.waiting.wake(() => lane.taken < this.limits.maxPerStream || lane.inFlight.size > 0)
      this.waiting.wake()
    })
  }

  /** Whether three quarters of the slots are in use. */
  isScarce(): boolean {
    const scarce = () =>
      this.blocks.length * this.limits.slotsPerBlock - this.free.length >= 0.75 * this.limits.maxSlots
    if (!scarce()) return false
    for (const [stream, lane] of this.lanes) this.collect(stream, lane, true)
    return scarce()
  }

  *grow(): Task<void> {
    const { slotBytes, slotsPerBlock } = this.limits
    const block = yield* HostBlock.register(this.core, slotBytes * slotsPerBlock, false)
    this.blocks.push(block)
    for (let at = 0; at < slotBytes * slotsPerBlock; at += slotBytes) {
      const bytes = new Uint8Array(block.buffer, block.offset + at, slotBytes)
      this.free.push({ shelf: this, address: block.address + at, bytes, sequence: 0 })
    }
  }

  /** Ends when one of this stream's slots, or with no stream any slot, may have come free. */
  change(only: StreamImpl | undefined): Wait {
    const own = only === undefined ? undefined : this.lanes.get(only)
    const waits = [(own?.waiting ?? this.waiting).wait]
    for (const [stream, { inFlight }] of this.lanes) {
      if (inFlight.size === 0 || (only !== undefined && stream !== only)) continue
      const sequence = Math.min(...Array.from(inFlight, (slot) => slot.sequence))
      stream.markFor(sequence)
      waits.push(stream.until(sequence))
    }
    return race(waits)
  }

  private collect(stream: StreamImpl, lane: Lane, ask: boolean): void {
    for (const slot of lane.inFlight) {
      if (!(ask ? stream.seemsPast(slot.sequence) : stream.completed >= slot.sequence)) continue
      lane.inFlight.delete(slot)
      lane.taken--
      this.free.push(slot)
    }
    if (lane.taken === 0 && stream.ended !== undefined) this.lanes.delete(stream)
  }
}

export class Staging {
  private readonly shelves: readonly [Shelf, Shelf, Shelf]

  constructor(private readonly core: Core) {
    this.shelves = [new Shelf(core, SMALL), new Shelf(core, MEDIUM), new Shelf(core, LARGE)]
  }

  private isScarce(): boolean {
    return this.shelves[0].isScarce()
  }

  /** A small slot for all of `bytes`, if one is free and the stream admits work now. */
  takeNow(stream: StreamImpl, bytes: number): Slot | undefined {
    if (bytes > SMALL.slotBytes || stream.obstacle() !== undefined || this.isScarce()) return undefined
    const answer = this.shelves[0].take(stream)
    return typeof answer === "object" ? answer : undefined
  }

  /**
   * A slot for part or all of `bytes`, at a moment when the stream admits work. A copy that already holds slots
   * passes `patient: false` and gets nothing in place of a wait, which could be a wait for its own slots.
   */
  *take(stream: StreamImpl, usage: Usage, bytes: number, patient: boolean): Task<Slot | undefined> {
    for (let caughtUp = false; ;) {
      yield* stream.admit()
      if (!caughtUp && this.isScarce()) {
        if (!patient) return undefined
        // The last slots go only to copies that can run at once, so that stuck streams cannot take them all.
        for (const [other, sequence] of [...usage.pending(), [stream, stream.submitted] as const])
          yield* other.reach(sequence)
        caughtUp = true
        continue
      }
      let size = bytes > MEDIUM.slotBytes ? 2 : bytes > SMALL.slotBytes ? 1 : 0
      let shelf = this.shelves[size] as Shelf
      let answer = shelf.take(stream)
      while (answer === "all taken" && size > 0 && patient)
        answer = (shelf = this.shelves[--size] as Shelf).take(stream)
      if (typeof answer === "object") return answer
      // The registration outlives a cancelled copy, so that the block is always on its shelf.
      if (answer === "grow") yield* this.core.jobs.add(new Job(shelf.grow())).join()
      else if (patient) yield shelf.change(answer === "stream is full" ? stream : undefined)
      else return undefined
    }
  }

  /** One task for each block. Where a stream could not be drained the memory stays locked, and alive. */
  close(): Array<Task<void>> {
    return this.shelves.flatMap((shelf) => {
      const blocks = shelf.blocks.splice(0)
      const drained = Array.from(shelf.lanes.keys()).every((stream) => stream.completed === Infinity)
      return drained ? blocks.map((block) => block.unregister()) : []
    })
  }
}

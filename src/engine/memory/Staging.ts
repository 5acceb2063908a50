/**
 * Page-locked slots that ordinary arrays are copied through. The driver would otherwise block the thread on a
 * pageable copy, and would hold the address of an array that its owner can detach.
 */
import type { Core } from "../context/Core.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import type { StreamImpl } from "../stream/Stream.js"
import type { Point, Usage } from "../stream/Usage.js"
import { type Limits, SizeClass, type Slot } from "./SizeClass.js"

const SMALL: Limits = { slotBytes: 64 * 1024, slotsPerBlock: 16, maxSlots: 256, maxPerStream: 16 }
const MEDIUM: Limits = { slotBytes: 2 ** 20, slotsPerBlock: 4, maxSlots: 16, maxPerStream: 4 }
const LARGE: Limits = { slotBytes: 16 * 2 ** 20, slotsPerBlock: 1, maxSlots: 9, maxPerStream: 3 }

export class Staging {
  private readonly small: SizeClass
  private readonly medium: SizeClass
  private readonly large: SizeClass

  constructor(private readonly core: Core) {
    this.small = new SizeClass(core, SMALL)
    this.medium = new SizeClass(core, MEDIUM)
    this.large = new SizeClass(core, LARGE)
  }

  /** A small slot for all of `bytes`, if one is free and the stream admits work now. */
  takeNow(stream: StreamImpl, bytes: number): Slot | undefined {
    if (bytes > SMALL.slotBytes || stream.admission.obstacle() !== undefined || this.small.isScarce()) return undefined
    return this.small.take(stream)
  }

  /**
   * A slot for part or all of `bytes`, at a moment when the stream admits work. A copy that already holds slots
   * passes `mayWait: false` and gets nothing in place of a wait, which could be a wait for its own slots.
   */
  *take(stream: StreamImpl, usage: Usage, bytes: number, mayWait: boolean): Task<Slot | undefined> {
    let canRunAtOnce = false
    for (;;) {
      yield* stream.admission.admit()
      if (!canRunAtOnce && this.small.isScarce()) {
        if (!mayWait) return undefined
        // The last slots go only to copies that can run at once, so that stuck streams cannot take them all.
        const earlierWork: Array<Point> = [...usage.pending(), [stream, stream.progress.submitted]]
        for (const [other, sequence] of earlierWork) yield* other.waits.reach(sequence)
        canRunAtOnce = true
        continue
      }

      const sizeClass = this.fitting(bytes)
      const slot = sizeClass.take(stream)
      if (slot !== undefined) return slot
      const atLimit = sizeClass.isAtLimit(stream)
      if (!atLimit && sizeClass.canGrow) {
        // The registration outlives a cancelled copy, so that its block is never lost.
        yield* this.core.jobs.add(new Job(sizeClass.grow())).join()
      } else if (!mayWait) {
        return undefined
      } else if (!atLimit && sizeClass !== this.small) {
        // Other streams have every slot of this size, and a smaller piece is better than a wait for them.
        return yield* this.take(stream, usage, sizeClass === this.large ? MEDIUM.slotBytes : SMALL.slotBytes, true)
      } else {
        yield sizeClass.untilSlotMayBeFree(stream)
      }
    }
  }

  /** The tasks that unlock the memory. */
  close(): Array<Task<void>> {
    return [this.small, this.medium, this.large].flatMap((sizeClass) => sizeClass.close())
  }

  private fitting(bytes: number): SizeClass {
    if (bytes > MEDIUM.slotBytes) return this.large
    return bytes > SMALL.slotBytes ? this.medium : this.small
  }
}

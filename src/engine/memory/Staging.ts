/**
 * Page-locked slots that ordinary arrays are copied through. The driver would otherwise block the thread on a
 * pageable copy, and would hold the address of an array that its owner can detach.
 */
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { admittedStream, type Route, streamFor } from "../stream/Route.js"
import type { StreamImpl } from "../stream/Stream.js"
import type { Point, Usage } from "../stream/Usage.js"
import { type Limits, SizeClass, type Slot } from "./SizeClass.js"
import type { StagingBlock } from "./StagingBlock.js"

const SMALL: Limits = { slotBytes: 64 * 1024, slotsPerBlock: 16, maxSlots: 256, maxPerStream: 64 }
const MEDIUM: Limits = { slotBytes: 2 ** 20, slotsPerBlock: 4, maxSlots: 16, maxPerStream: 4 }
/** Downloads measured fastest in pieces of this size. */
const LARGE: Limits = { slotBytes: 8 * 2 ** 20, slotsPerBlock: 1, maxSlots: 18, maxPerStream: 3 }

export class Staging {
  private readonly small: SizeClass
  private readonly medium: SizeClass
  private readonly large: SizeClass

  constructor(private readonly core: Core) {
    this.small = new SizeClass(core, SMALL)
    this.medium = new SizeClass(core, MEDIUM)
    this.large = new SizeClass(core, LARGE)
  }

  /** A slot for all of `bytes`, if they take one step to copy, a slot is free and the stream admits work now. */
  takeNow(stream: StreamImpl, bytes: number): Slot | undefined {
    const sizeClass = this.fitting(bytes)
    if (sizeClass === this.large || sizeClass.hasWaiters(stream) || !stream.admission.tryAdmit()) return undefined
    return this.small.isScarce() ? undefined : sizeClass.take(stream)
  }

  /** A slot for part or all of `bytes`, at a moment when its stream, which is the route's, admits work. */
  take(route: Route | undefined, usage: Usage, bytes: number): Task<Slot> {
    const sizeClass = this.fitting(bytes)
    return sizeClass.lineOf(streamFor(route, this.core)).pass(this.waitForSlot(route, usage, sizeClass))
  }

  /** `take` for a copy that already holds slots. It gives nothing in place of a wait, which could be for those. */
  *takeAnother(route: Route | undefined, bytes: number): Task<Slot | undefined> {
    const sizeClass = this.fitting(bytes)
    for (;;) {
      const stream = yield* admittedStream(route, this.core)
      if (this.small.isScarce()) return undefined
      const slot = sizeClass.take(stream)
      if (slot !== undefined || sizeClass.isAtLimit(stream) || !sizeClass.canGrow) return slot
      yield* sizeClass.grow()
    }
  }

  /** Gives up the blocks that no copy is using, for the caller to unlock. The driver may be called. */
  takeUnusedBlocks(): Array<StagingBlock> {
    return [this.small, this.medium, this.large].flatMap((sizeClass) => sizeClass.takeUnusedBlocks())
  }

  /** Gives the blocks to free, once the last transfer has ended. */
  *close(): Task<Array<StagingBlock>> {
    return [...(yield* this.small.close()), ...(yield* this.medium.close()), ...(yield* this.large.close())]
  }

  private *waitForSlot(route: Route | undefined, usage: Usage, preferred: SizeClass): Task<Slot> {
    let sizeClass = preferred
    let canRunAtOnce = false
    for (;;) {
      const stream = yield* admittedStream(route, this.core)
      if (!canRunAtOnce && this.small.isScarce()) {
        // The last slots go only to copies that can run at once, so that stuck streams cannot take them all.
        const earlierWork: Array<Point> = [...usage.pending(), [stream, stream.progress.submitted]]
        for (const [other, sequence] of earlierWork) yield* other.waits.reach(sequence)
        canRunAtOnce = true
        continue
      }

      const slot = sizeClass.take(stream)
      if (slot !== undefined) return slot
      if (sizeClass.isAtLimit(stream)) yield* sizeClass.untilBelowLimit(stream)
      else if (sizeClass.canGrow) yield* sizeClass.grow()
      else if (sizeClass === this.small) yield* sizeClass.untilOneIsFree()
      // Other streams have every slot of this size, and a smaller piece is better than a wait for them.
      else sizeClass = sizeClass === this.large ? this.medium : this.small
    }
  }

  private fitting(bytes: number): SizeClass {
    if (bytes > MEDIUM.slotBytes) return this.large
    return bytes > SMALL.slotBytes ? this.medium : this.small
  }
}

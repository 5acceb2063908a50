import { Line } from "../scheduling/Line.js"
import type { Task } from "../scheduling/task.js"
import { WaitQueue } from "../scheduling/WaitQueue.js"

/**
 * A lock on one resource, for an operation that takes several steps to queue. It keeps other work from being queued
 * between those steps. Readers share it, and claims are granted in the order in which they were asked for.
 */
export class Claims {
  private readers = 0
  private writer = false
  private readonly line = new Line()
  /** The first in line. */
  private readonly waiting = new WaitQueue()

  get isIdle(): boolean {
    return this.allows(true)
  }

  /** Whether a read or a write may be queued now, with no claim of its own. */
  allows(writes: boolean): boolean {
    return this.line.isEmpty && !this.conflictsWith(writes)
  }

  *claim(writes: boolean): Task<void> {
    if (!this.allows(writes)) yield* this.line.pass(this.untilNoConflict(writes))
    if (writes) this.writer = true
    else this.readers++
  }

  release(writes: boolean): void {
    if (writes) this.writer = false
    else this.readers--
    // The next task starts after the releasing one has finished its step.
    if (this.readers === 0 && this.waiting.size > 0) queueMicrotask(() => this.waiting.wakeAll())
  }

  private conflictsWith(writes: boolean): boolean {
    return this.writer || (writes && this.readers > 0)
  }

  private *untilNoConflict(writes: boolean): Task<void> {
    while (this.conflictsWith(writes)) yield this.waiting.wait
  }
}

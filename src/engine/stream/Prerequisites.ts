import type { Task } from "../scheduling/task.js"
import type { StreamImpl } from "./Stream.js"

/** Work that has run is forgotten each time that the list has doubled. */
const FIRST_PRUNE = 16

/**
 * Work of other contexts or of communicators that a result depends on, and that is not known to have run. A wait on the GPU
 * also ends if the work that it waits for dies with its device or is aborted, so the result is good only once this work is confirmed.
 */
export class Prerequisites {
  /** The latest sequence number that is needed of each stream. */
  private readonly needed = new Map<StreamImpl, number>()
  private pruneAt = FIRST_PRUNE

  get isEmpty(): boolean {
    return this.needed.size === 0
  }

  add(stream: StreamImpl, sequence: number): void {
    if (stream.progress.hasRun(sequence) || sequence <= (this.needed.get(stream) ?? 0)) return
    this.needed.set(stream, sequence)
    if (this.needed.size < this.pruneAt) return
    this.dropConfirmed()
    this.pruneAt = FIRST_PRUNE + 2 * this.needed.size
  }

  /** Adds those of `other` that are still in doubt. */
  addAll(other: Prerequisites): this {
    other.dropConfirmed()
    for (const [stream, sequence] of other.needed) this.add(stream, sequence)
    return this
  }

  /** Forgets the work that has run. It queries marks, and so needs no lock. */
  dropConfirmed(): void {
    for (const [stream, sequence] of this.needed) {
      stream.progress.pollPast(sequence)
      if (stream.progress.hasRun(sequence)) this.needed.delete(stream)
    }
  }

  /** Forgets the work that can never run. */
  dropDead(): void {
    for (const stream of this.needed.keys()) if (stream.isDead) this.needed.delete(stream)
  }

  forget(stream: StreamImpl): void {
    this.needed.delete(stream)
  }

  /** Waits until the work has run, and fails if it died. */
  *confirm(): Task<void> {
    for (const [stream, sequence] of Array.from(this.needed)) yield* stream.waits.reach(sequence)
    this.dropConfirmed()
  }

  /** As `confirm`, for something that is used again after a failure: later calls do not fail for the same work. */
  *confirmOnce(): Task<void> {
    try {
      yield* this.confirm()
    } catch (error) {
      this.dropDead()
      throw error
    }
  }
}

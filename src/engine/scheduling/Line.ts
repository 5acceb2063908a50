import type { Task } from "./task.js"
import { WaitQueue } from "./WaitQueue.js"

/**
 * Tasks that all need the same scarce thing. Only the first in line waits for the thing itself, so freeing a few places
 * wakes a few tasks, however many are waiting.
 */
export class Line {
  private readonly behind = new WaitQueue()
  private occupied = false

  get isEmpty(): boolean {
    return !this.occupied
  }

  /** Runs `task` once those ahead have run theirs. The caller can use the result before the next in line starts. */
  *pass<A>(task: Task<A>): Task<A> {
    if (this.occupied) yield this.behind.wait
    this.occupied = true
    try {
      return yield* task
    } finally {
      if (this.behind.size === 0) this.occupied = false
      else queueMicrotask(this.callNext)
    }
  }

  private readonly callNext = (): void => {
    if (this.behind.size === 0) this.occupied = false
    else this.behind.wakeFirst()
  }
}

import type { Wait, Wake } from "./task.js"

/** Tasks waiting their turn, woken first come, first served. */
export class WaitQueue {
  private readonly waiters = new Set<Wake>()

  readonly wait: Wait = (wake) => {
    this.waiters.add(wake)
    return () => this.waiters.delete(wake)
  }

  get size(): number {
    return this.waiters.size
  }

  /** Wakes those that wait now, for as long as `proceed` holds. The rest keep their places. */
  wake(proceed: () => boolean = () => true): void {
    let remaining = this.waiters.size
    for (const wake of this.waiters) {
      if (remaining-- === 0 || !proceed()) return
      this.waiters.delete(wake)
      wake()
    }
  }
}

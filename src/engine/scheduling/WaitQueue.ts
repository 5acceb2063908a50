import { type Wait, type Wake, WAKE_BATCH } from "./task.js"

interface Place {
  /** Undefined once the task has been woken or cancelled. */
  wake: Wake | undefined
  next: Place | undefined
}

/** Tasks waiting their turn, woken first come, first served. Waking one costs the same however many there are. */
export class WaitQueue {
  private first: Place | undefined = undefined
  private last: Place | undefined = undefined
  private count = 0

  readonly wait: Wait = (wake) => {
    const place: Place = { wake, next: undefined }
    if (this.last === undefined) this.first = place
    else this.last.next = place
    this.last = place
    this.count++
    return () => this.leave(place)
  }

  get size(): number {
    return this.count
  }

  /** Wakes those that wait now. */
  wakeAll(): void {
    for (let remaining = this.count; remaining > 0; remaining--) this.wakeFirst()
  }

  /** Wakes a batch of those that wait now, for as long as `proceed` holds. The rest keep their places. */
  wakeBatch(proceed: () => boolean): void {
    for (let left = Math.min(this.count, WAKE_BATCH); left > 0 && this.count > 0 && proceed(); left--) this.wakeFirst()
  }

  /** Wakes the task that has waited longest, if there is one. */
  wakeFirst(): void {
    for (let place = this.first; place !== undefined; place = place.next) {
      const { wake } = place
      if (wake === undefined) continue
      this.first = place
      this.leave(place)
      return wake()
    }
  }

  private leave(place: Place): void {
    if (place.wake === undefined) return
    place.wake = undefined
    if (--this.count === 0) this.first = this.last = undefined
  }
}

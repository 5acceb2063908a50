/**
 * The latest small buffers that were released, kept for the next request of the same size. It saves the driver's free and
 * allocation, and follows the same rule as the driver's pool: memory is used again on the stream that released it, or
 * once that stream has got past the release.
 */
import type { StreamImpl } from "../stream/Stream.js"
import type { Allocation } from "./Allocation.js"

const MAX_KEPT = 64

export class RecentFrees {
  /** Oldest first. */
  private readonly kept: Array<Allocation> = []

  /** Keeps an allocation whose work is all on this stream. If that leaves one too many, it gives the oldest, to free. */
  keep(allocation: Allocation, stream: StreamImpl): Allocation | undefined {
    allocation.usage.after(stream, true)
    return this.kept.push(allocation) > MAX_KEPT ? this.kept.shift() : undefined
  }

  /** The address of memory of just this size that the stream's next work may use, if there is any. */
  take(stream: StreamImpl, bytes: number): number | undefined {
    const { kept } = this
    for (let index = kept.length - 1; index >= 0; index--) {
      const { address, byteLength, usage } = kept[index] as Allocation
      if (byteLength !== bytes || (usage.lastStream !== stream && !usage.isKnownUnused)) continue
      if (index === kept.length - 1) kept.pop()
      else kept.splice(index, 1)
      return address
    }
    return undefined
  }

  takeAll(): Array<Allocation> {
    return this.kept.splice(0)
  }
}

/** How each kind of device memory is freed. */
import { failing, type Task } from "../scheduling/task.js"
import type { StreamImpl } from "../stream/Stream.js"
import type { Allocation, FreeStrategy } from "./Allocation.js"
import type { Pool } from "./Pool.js"

/** A buffer of no elements has no memory. */
export const emptyMemory: FreeStrategy = {
  owned: true,
  releasesInBackground: () => true,
  free: () => undefined
}

/** Other native code may free its memory as soon as the scope has closed, so the scope waits for our work on it. */
export const borrowedMemory: FreeStrategy = {
  owned: false,
  releasesInBackground: () => false,
  free: (allocation) => allocation.untilUnused()
}

/** Memory from `cuMemAlloc`, on a device that has no pools. */
export const plainMemory: FreeStrategy = {
  owned: true,
  releasesInBackground: ({ core }) => core.session.isBusy(),
  *free(allocation) {
    const { calls, health } = allocation.core
    yield* allocation.untilUnused()
    // After a reset the address may belong to a newer buffer.
    if (yield* health.stillExists()) yield* calls.slow("cuMemFree_v2", allocation.address)
  }
}

/** The stream that last used the memory if it can still take work, and otherwise the context's own. */
const lastLiveStream = ({ core, usage }: Allocation): StreamImpl => {
  const last = usage.lastStream
  return last !== undefined && last.ended === undefined && last.core === core ? last : core.stream
}

const streamToFreeOn = (allocation: Allocation): StreamImpl =>
  allocation.core.allocator.finishedFrees.streamFor(allocation.usage) ?? lastLiveStream(allocation)

/** Memory from a context's pool. Its free is queued behind the work that uses it, and needs no room in the queue. */
export class PooledMemory implements FreeStrategy {
  readonly owned = true

  constructor(private readonly pool: Pool) {}

  releasesInBackground(): boolean {
    return true
  }

  free(allocation: Allocation): Task<void> | undefined {
    const { byteLength, core, usage } = allocation
    const stream = lastLiveStream(allocation)
    const isWorthKeeping = byteLength <= core.backend.maxReusedBytes && core.health.ended === undefined
    if (!isWorthKeeping || stream.mayHaveForeignWork || !usage.confinedTo(stream)) return this.freeInDriver(allocation)
    const oldest = this.pool.recentFrees.keep(allocation, stream)
    return oldest && this.freeInDriver(oldest)
  }

  freeInDriver(allocation: Allocation): Task<void> | undefined {
    try {
      return this.tryFreeNow(allocation) ? undefined : this.freeLater(allocation)
    } catch (error) {
      return failing(error)
    }
  }

  private tryFreeNow(allocation: Allocation): boolean {
    const { core, usage } = allocation
    if (core.pacer.locked || !core.health.exists()) return false
    const stream = streamToFreeOn(allocation)
    if (!usage.confinedTo(stream)) return false
    this.pool.queueFree(allocation, stream)
    return true
  }

  private *freeLater(allocation: Allocation): Task<void> {
    const { health, pacer } = allocation.core
    // Work on a second stream is waited for here, because making one stream wait for the other would hold it up.
    if ((yield* health.stillExists()) && !allocation.usage.confinedTo(streamToFreeOn(allocation))) {
      yield* allocation.untilUnused()
    }
    yield* pacer.ready()
    if (health.exists()) this.pool.queueFree(allocation, streamToFreeOn(allocation))
    else this.pool.freeAtClose(allocation)
  }
}

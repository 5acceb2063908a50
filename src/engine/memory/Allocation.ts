import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { type Ending, Resource } from "../Resource.js"
import type { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { totals } from "../totals.js"

/** How one kind of device memory is given back. A new kind of memory brings its own. */
export interface FreeStrategy {
  /** Whether the memory is ours, and so counts in `CudaMetrics.deviceBytes`. */
  readonly owned: boolean
  /** Whether a scope that closes now goes on without waiting for the free. */
  releasesInBackground(allocation: Allocation): boolean
  /** Frees at once and returns nothing, or returns the task that will. It does not throw. */
  free(allocation: Allocation): Task<void> | undefined
}

/** A block of device memory. Users get it as one or more typed ranges. */
export class Allocation extends Resource {
  readonly core: Core

  constructor(
    readonly context: ContextImpl,
    readonly address: number,
    override readonly byteLength: number,
    private readonly strategy: FreeStrategy
  ) {
    super("device buffer", context)
    this.core = context.core
    if (strategy.owned) totals.deviceBytes.add(byteLength)
  }

  releasesInBackground(): boolean {
    return this.strategy.releasesInBackground(this)
  }

  override release(ending?: Ending): Job<void> | undefined {
    const job = super.release(ending)
    return job === undefined ? undefined : this.core.allocator.pendingFrees.add(job)
  }

  protected dispose(): Task<void> | undefined {
    if (this.strategy.owned) totals.deviceBytes.add(-this.byteLength)
    return this.strategy.free(this)
  }
}

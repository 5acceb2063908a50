/** Where a context's streams come from. Creating one can wait for running kernels, so idle ones are kept for reuse. */
import { StreamFlag } from "../../native/cuda/constants.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"

/** For each priority. An allocation can cost a microsecond more for each stream that has ever freed memory. */
const MAX_SPARE = 32

export class StreamPool {
  private readonly byPriority = new Map<number, Array<number>>()

  constructor(private readonly core: Core) {}

  get handles(): Array<number> {
    return Array.from(this.byPriority.values()).flat()
  }

  /** The handle of an idle stream. The driver may be called. */
  *take(priority: number): Task<number> {
    const spare = this.byPriority.get(priority)?.pop()
    return spare ?? (yield* this.core.calls.readSlow("cuStreamCreateWithPriority", StreamFlag.nonBlocking, priority))
  }

  /** Keeps or destroys an idle stream whose handle nothing else knows. The driver may be called. */
  giveBack(handle: number, priority: number): void {
    const spare = this.byPriority.get(priority) ?? []
    this.byPriority.set(priority, spare)
    if (spare.length < MAX_SPARE) spare.push(handle)
    else this.core.calls.call("cuStreamDestroy_v2", handle)
  }

  /** Empties the pool, for the caller to destroy its streams. */
  takeAll(): Array<number> {
    return Array.from(this.byPriority.values()).flatMap((spare) => spare.splice(0))
  }
}

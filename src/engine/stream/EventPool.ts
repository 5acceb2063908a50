/** A context's supply of untimed events, and waiting on one event. */
import { EventFlag } from "../../native/cuda/constants.js"
import type { Core } from "../context/Core.js"
import type { Task, Wait } from "../scheduling/task.js"
import { WaitQueue } from "../scheduling/WaitQueue.js"

export class EventPool {
  private readonly spare: Array<number> = []
  /** How many tasks are in `waitForTaken`. */
  private waiting = 0
  /** The tasks in `allReturned`, which are closing the context. */
  private readonly closers = new WaitQueue()

  constructor(private readonly core: Core) {}

  create(flags: number): number {
    const { calls, session } = this.core
    return calls.create("cuEventCreate", [flags], (event) => session.api.cuEventDestroy_v2(event))
  }

  take(): number {
    return this.spare.pop() ?? this.create(EventFlag.disableTiming)
  }

  /** A pending event may come back too: streams that wait for it keep the recording they were given. */
  giveBack(event: number): void {
    this.spare.push(event)
  }

  /** Empties the pool, for the caller to destroy its events. */
  takeAll(): Array<number> {
    return this.spare.splice(0)
  }

  /** Waits for an event from `take`, and synchronizes it. `allReturned` waits meanwhile, so the event is not destroyed. */
  *waitForTaken(event: number): Task<void> {
    this.waiting++
    try {
      yield this.until(event, () => undefined, true)
    } finally {
      // The caller gives the event back in this same step, so a closing context goes on only in a later one.
      if (--this.waiting === 0) queueMicrotask(() => this.closers.wakeAll())
    }
  }

  *allReturned(): Task<void> {
    while (this.waiting > 0) yield this.closers.wait
  }

  /** Waits for an event that belongs to no stream's marks. `assertLive` throws once the event may be destroyed. */
  until(event: number, assertLive: () => void, synchronize = false): Wait {
    const { completion, health, session } = this.core
    return session.poller.until(() => {
      health.assertHealthyUnlessLocked()
      assertLive()
      return completion.isDone("event", event, synchronize)
    })
  }
}

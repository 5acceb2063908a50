/** A context's supply of untimed events, and waiting on one event. */
import { EventFlag } from "../../native/cuda/constants.js"
import type { Out } from "../../native/cuda/signatures.js"
import { Status } from "../../errors/status.js"
import type { Core } from "../context/Core.js"
import type { Polled } from "../scheduling/Poller.js"
import { type Task, type Wait, WaitQueue } from "../scheduling/task.js"

export class EventPool {
  private readonly spare: Array<number> = []
  private waiting = 0
  private readonly draining = new WaitQueue()

  constructor(private readonly core: Core) {}

  create(flags: number): number {
    const out: Out = [0]
    this.core.create("cuEventCreate", [out, flags], () => this.core.api.cuEventDestroy_v2(out[0]))
    return out[0]
  }

  take(): number {
    return this.spare.pop() ?? this.create(EventFlag.disableTiming)
  }

  /** A pending event may come back too: streams that wait for it keep the recording they were given. */
  give(event: number): void {
    this.spare.push(event)
  }

  /** Empties the pool, for the caller to destroy its events. */
  drain(): Array<number> {
    return this.spare.splice(0)
  }

  isDone(event: number): boolean {
    const status = this.core.api.cuEventQuery(event)
    if (status === Status.SUCCESS) return true
    if (status === Status.NOT_READY) return false
    const retried = this.core.retryBound("cuEventQuery", [event], status)
    if (retried === Status.NOT_READY) return false
    this.core.check("cuEventQuery", retried)
    return true
  }

  /** Waits for an event from `take`. The pool cannot be drained meanwhile. */
  *waitForOwn(event: number): Task<void> {
    this.waiting++
    try {
      yield this.until(event, () => undefined)
    } finally {
      if (--this.waiting === 0) queueMicrotask(() => this.draining.wake())
    }
  }

  *allReturned(): Task<void> {
    while (this.waiting > 0) yield this.draining.wait
  }

  /** Waits for an event that belongs to no stream's marks. `assertLive` throws once the event may be destroyed. */
  until(event: number, assertLive: () => void): Wait {
    const { core } = this
    return (wake) => {
      const stop = () => core.session.poller.unwatch(target)
      const target: Polled = {
        poll: () => {
          let failure: unknown
          try {
            core.assertHealthyUnlessLocked()
            assertLive()
            if (!this.isDone(event)) return false
          } catch (error) {
            failure = error
          }
          stop()
          wake(failure)
          return true
        }
      }
      core.session.poller.watch(target)
      return stop
    }
  }
}

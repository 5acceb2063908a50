/** The tasks that wait for a stream to reach some sequence number. The poller asks on their behalf. */
import { performance } from "node:perf_hooks"
import type { Polled } from "../scheduling/Poller.js"
import type { Task, Wait, Wake } from "../scheduling/task.js"
import { Spinner } from "./Spinner.js"
import type { StreamImpl } from "./Stream.js"

export class Waits implements Polled {
  waitStarted = 0
  expectedAt = -Infinity
  private readonly spinner: Spinner
  /** The sequence number that each waiter needs. */
  private readonly waiters = new Map<Wake, number>()

  constructor(private readonly stream: StreamImpl) {
    this.spinner = new Spinner(stream)
  }

  /** The quick way through a wait for the whole stream. It gives false if the caller must use `untilIdle`. */
  becomesIdleAtOnce(): boolean {
    const { core } = this.stream
    this.stream.assertLive()
    if (core.pacer.delay() !== undefined) return false
    core.health.assertHealthy()
    return this.spinner.becomesIdle()
  }

  /** Waits for all the work queued so far, other native code's included. */
  *untilIdle(): Task<void> {
    const { admission, progress } = this.stream
    yield* this.stream.ready()
    const sequence = this.stream.sequenceOfAllWork
    if (sequence > progress.submitted && progress.endsWithMark) {
      // A mark for each waiter would fill the queue. They share one, made when the last is done or before more work.
      admission.markBeforeNextWork()
      yield* this.reach(progress.submitted)
    }
    yield* this.reach(sequence)
  }

  /** Waits until the work up to `sequence` is done. It may be the next number, which a new mark then takes. */
  *reach(sequence: number): Task<void> {
    const { core, progress } = this.stream
    if (sequence > progress.lastMarked) yield* core.pacer.unlocked()
    if (sequence <= progress.completed) return
    if (sequence > progress.lastMarked) {
      core.health.assertHealthy()
      if (this.spinner.becomesIdle()) return
      progress.recordMark()
    }
    yield this.until(sequence)
  }

  /** Waits until the work up to `sequence` can no longer touch anything: it is done, or it died with the device. */
  *drain(sequence: number): Task<void> {
    try {
      yield* this.reach(sequence)
    } catch {
      const { calls, health } = this.stream.core
      if (health.fault !== undefined || !(yield* health.stillExists())) return
      // A last resort, since it keeps every other call waiting until the device is idle.
      yield* calls.slow("cuCtxSynchronize")
      this.stream.progress.advance(sequence)
    }
  }

  /** Has the poller wake a task when `sequence` is done. The stream must already have a mark at or after it. */
  until(sequence: number): Wait {
    return (wake) => {
      if (this.waiters.size === 0) this.startTiming(performance.now())
      this.waiters.set(wake, sequence)
      this.stream.core.session.poller.watch(this)
      return () => this.remove(wake)
    }
  }

  poll(): boolean {
    const { core, progress } = this.stream
    let failure: unknown
    try {
      core.health.assertHealthyUnlessLocked()
      progress.refresh()
    } catch (error) {
      failure = error
    }
    const due: Array<Wake> = []
    for (const [wake, sequence] of this.waiters) {
      if (failure !== undefined || sequence <= progress.completed) due.push(wake)
    }
    if (due.length === 0) return false

    const now = performance.now()
    this.spinner.notePolledWait(now - this.waitStarted)
    this.startTiming(now)
    // A waiter that wakes may cancel another.
    for (const wake of due) if (this.remove(wake)) wake(failure)
    return true
  }

  private startTiming(now: number): void {
    this.waitStarted = now
    this.expectedAt = now + this.spinner.lastWaitMs
  }

  /** Says whether the waiter was still there. */
  private remove(wake: Wake): boolean {
    const wasWaiting = this.waiters.delete(wake)
    if (this.waiters.size === 0) this.stream.core.session.poller.unwatch(this)
    return wasWaiting
  }
}

/** The tasks that wait for a stream to reach some sequence number. The poller asks on their behalf. */
import { performance } from "node:perf_hooks"
import type { Polled } from "../scheduling/Poller.js"
import { type Task, type Wait, type Wake, WAKE_BATCH } from "../scheduling/task.js"
import { Spinner } from "./Spinner.js"
import type { StreamImpl } from "./Stream.js"

export class Waits implements Polled {
  waitStarted = 0
  expectedAt = -Infinity
  private readonly spinner: Spinner
  /** The sequence number that each waiter needs. */
  private readonly waiters = new Map<Wake, number>()
  /** No waiter needs less than this. */
  private soonest = Infinity

  constructor(private readonly stream: StreamImpl) {
    this.spinner = new Spinner(stream)
  }

  /** The quick way through a wait for the whole stream. It gives false if the caller must use `untilIdle`. */
  becomesIdleAtOnce(): boolean {
    const { core } = this.stream
    if (core.pacer.delay() !== undefined || !this.stream.collectPrerequisites().isEmpty) return false
    core.health.assertHealthy()
    return this.spinner.becomesIdle()
  }

  /** Whether a wait for the whole stream would succeed, by what is already known. */
  isKnownDone(): boolean {
    const { stream } = this
    const isUsable = stream.ended === undefined && !stream.core.health.isDead
    return isUsable && stream.isKnownIdle && stream.collectPrerequisites().isEmpty
  }

  /** Waits for all the work queued so far, other native code's included. The stream may be released meanwhile. */
  *untilIdle(): Task<void> {
    const { stream } = this
    yield* stream.collectPrerequisites().confirmOnce()
    yield* stream.core.health.ready()
    yield* this.reach(stream.sequenceOfAllWork)
  }

  /** Whether all the work queued so far is done. It fails if that work needed work that died. */
  *isIdle(): Task<boolean> {
    const { stream } = this
    yield* stream.ready()
    if (!stream.progress.query()) return false
    yield* stream.collectPrerequisites().confirmOnce()
    return true
  }

  /**
   * Waits until the work up to `sequence` has run, and fails if it died. `sequence` may be the next number, which a new
   * mark then takes.
   */
  *reach(sequence: number): Task<void> {
    const { admission, core, progress } = this.stream
    for (;;) {
      if (sequence > progress.lastMarked) yield* core.pacer.unlocked()
      if (progress.hasRun(sequence)) return
      if (sequence <= progress.completed) throw this.stream.causeOfDeath
      if (sequence <= progress.lastMarked) break
      core.health.assertHealthy()
      if (this.spinner.becomesIdle()) {
        if (this.stream.isDead && !progress.hasRun(sequence)) throw this.stream.causeOfDeath
        return
      }
      if (progress.endsWithMark) {
        // A mark for each waiter would fill the queue. They share one, made when the last is done or before more work.
        admission.markBeforeNextWork()
        yield this.until(progress.lastMarked)
      } else {
        progress.recordMark()
      }
    }
    yield this.until(sequence)
  }

  /** Waits until the work up to `sequence` can no longer touch anything: it is done, or it died with the device. */
  *drain(sequence: number): Task<void> {
    try {
      yield* this.reach(sequence)
    } catch (error) {
      const { calls, health } = this.stream.core
      if (sequence <= this.stream.progress.completed) return
      // A wait fails with this only when the work is over.
      if (this.stream.isDead && error === this.stream.causeOfDeath) return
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
      this.soonest = Math.min(this.soonest, sequence)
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
    const due = this.findDue(failure === undefined ? progress.completed : Infinity)
    if (due.length === 0) return false

    const now = performance.now()
    this.spinner.notePolledWait(now - this.waitStarted)
    this.startTiming(now)
    // A waiter that wakes may cancel another.
    for (const [wake, sequence] of due) {
      if (!this.remove(wake)) continue
      wake(failure ?? (progress.hasRun(sequence) ? undefined : this.stream.causeOfDeath))
    }
    return true
  }

  /** The first waiters that need no more than `reached`. */
  private findDue(reached: number): Array<readonly [wake: Wake, sequence: number]> {
    const due: Array<readonly [Wake, number]> = []
    if (this.soonest > reached) return due
    let soonest = Infinity
    for (const waiter of this.waiters) {
      if (due.length === WAKE_BATCH) return due
      if (waiter[1] <= reached) due.push(waiter)
      else soonest = Math.min(soonest, waiter[1])
    }
    this.soonest = soonest
    return due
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

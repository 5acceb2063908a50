/**
 * When a stream may take more work: the stream and its context are live, the event loop is not due a turn, and the
 * driver's queue has room. Work is queued in the same synchronous step in which it is admitted.
 */
import type { Pacer } from "../scheduling/Pacer.js"
import type { Task, Wait } from "../scheduling/task.js"
import type { Progress } from "./Progress.js"
import type { StreamImpl } from "./Stream.js"

/** A run of launches makes the full checks once in this many. */
const LAUNCHES_PER_CHECK = 32
/** A long run of work is marked this often, so that a full queue reopens before it runs dry. */
const MARK_INTERVAL = 256

export class Admission {
  private readonly progress: Progress
  private readonly pacer: Pacer
  /** Launches need no check while `submitted` is below this, and the pacer is still in `checkedEpoch`. */
  private uncheckedUntil = 0
  private checkedEpoch = -1
  /** A sequence number that must have a mark before more work is admitted. */
  private markDue = 0

  constructor(private readonly stream: StreamImpl) {
    this.progress = stream.progress
    this.pacer = stream.core.pacer
  }

  /** What must be waited for before work is queued, if anything. It throws if work can never be. */
  obstacle(): Wait | undefined {
    const { progress, stream } = this
    stream.assertLive()
    const delay = this.pacer.delay()
    if (delay !== undefined) return delay
    stream.core.health.assertHealthy()
    if (progress.needsMark(this.markDue)) progress.recordMark()
    if (progress.submitted - progress.lastMarked >= MARK_INTERVAL) progress.mark()
    return this.isCrowded() ? stream.waits.until(progress.nextMark().sequence) : undefined
  }

  *admit(): Task<void> {
    for (let wait = this.obstacle(); wait !== undefined; wait = this.obstacle()) yield wait
  }

  /** Admits a launch if that takes no wait. Most of the time it makes no call either. */
  tryAdmitLaunch(): boolean {
    if (this.progress.submitted < this.uncheckedUntil && this.checkedEpoch === this.pacer.epoch) return true
    if (this.obstacle() !== undefined) return false
    this.startRunOfLaunches()
    return true
  }

  *admitLaunch(): Task<void> {
    yield* this.admit()
    this.startRunOfLaunches()
  }

  /** As `tryAdmitLaunch`, except that a requested mark is not made yet: it belongs just before the next kernel. */
  tryAdmitAllocation(): boolean {
    return this.progress.markRequested ? this.obstacle() === undefined : this.tryAdmitLaunch()
  }

  /** Whether the queue lacks room for a whole run of launches. */
  isCrowded(): boolean {
    const { completed, submitted } = this.progress
    if (completed >= submitted) return false
    const afterRun = submitted + LAUNCHES_PER_CHECK
    const mustBeDone = afterRun - this.stream.core.queueLimit.limitFor(afterRun - completed)
    return mustBeDone > this.progress.completed && !this.progress.pollPast(Math.min(mustBeDone, submitted))
  }

  /** Marks before any more work, so that those who wait for the work so far do not wait for that too. */
  markBeforeNextWork(): void {
    this.markDue = this.progress.submitted + 1
    this.checkNextLaunch()
  }

  /** Marks before the next launch, so that streams which need only the work so far do not wait for that kernel. */
  markBeforeNextLaunch(): void {
    this.progress.requestMark()
    this.checkNextLaunch()
  }

  /** The same, unless the context has no other stream that could want the mark. */
  markBeforeNextLaunchIfShared(): void {
    if (this.stream.core.streams.size > 1) this.markBeforeNextLaunch()
  }

  checkNextLaunch(): void {
    this.uncheckedUntil = 0
  }

  private startRunOfLaunches(): void {
    this.progress.markIfRequested()
    this.uncheckedUntil = this.progress.submitted + LAUNCHES_PER_CHECK
    this.checkedEpoch = this.pacer.epoch
  }
}

/**
 * When a stream may take more work: the stream and its context are live, the event loop is not due a turn, and the
 * driver's queue has room. Work is queued in the same synchronous step in which it is admitted. Its `weight` is the
 * number of places that it takes in that queue.
 */
import { Line } from "../scheduling/Line.js"
import type { Pacer } from "../scheduling/Pacer.js"
import type { Task } from "../scheduling/task.js"
import type { Progress } from "./Progress.js"
import { LAUNCHES_PER_CHECK, type Room } from "./QueueLimit.js"
import type { StreamImpl } from "./Stream.js"

/** A long run of work is marked this often, so that a full queue reopens before it runs dry. */
const MARK_INTERVAL = 256

export class Admission {
  private readonly progress: Progress
  private readonly pacer: Pacer
  /** The tasks that wait for room in the queue. Nothing goes ahead of them, or heavy work might never get in. */
  private readonly line = new Line()
  /** Launches need no check while `load` stays within this, and the pacer is still in `checkedEpoch`. */
  private uncheckedUntil = -1
  private checkedEpoch = -1
  /** A sequence number that must have a mark before more work is admitted. */
  private markDue = 0

  constructor(private readonly stream: StreamImpl) {
    this.progress = stream.progress
    this.pacer = stream.core.pacer
  }

  /** Admits work if that takes no wait. It throws if work can never be. */
  tryAdmit(weight = 1): boolean {
    this.stream.assertLive()
    return this.line.isEmpty && this.pacer.delay() === undefined && this.reserve(weight) === "enough"
  }

  /**
   * Waits until the work is admitted, and gives true. It gives false if the stream is released first. Work that is too
   * heavy ever to find room is admitted once the stream is idle, and must then be queued on the driver thread.
   */
  *admit(weight = 1): Task<boolean> {
    yield* this.pacer.ready()
    if (this.stream.ended !== undefined) return false
    if (this.line.isEmpty && this.reserve(weight) === "enough") return true
    this.checkNextLaunch()
    return yield* this.line.pass(this.waitForRoom(weight))
  }

  /** Reserves room for work that `admit` has just admitted. It gives false if the work is too heavy to have any. */
  tryReserve(weight: number): boolean {
    return this.reserve(weight) === "enough"
  }

  /** As `tryAdmit`, for a launch. Most of the time it makes no call. */
  tryAdmitLaunch(weight: number): boolean {
    if (this.progress.load + weight <= this.uncheckedUntil && this.checkedEpoch === this.pacer.epoch) return true
    if (!this.tryAdmit(weight)) return false
    this.startRunOfLaunches()
    return true
  }

  /** Call before a launch that `admit` has just admitted. */
  startRunOfLaunches(): void {
    this.progress.markIfRequested()
    const mustCheckEach = this.stream.core.queueLimit.isSharing || !this.line.isEmpty
    this.uncheckedUntil = mustCheckEach ? -1 : this.progress.load + LAUNCHES_PER_CHECK
    this.checkedEpoch = this.pacer.epoch
  }

  /** As `tryAdmitLaunch`, except that a requested mark is not made yet: it belongs just before the next kernel. */
  tryAdmitAllocation(): boolean {
    if (this.progress.markRequested) return this.tryAdmit()
    // An allocation adds no load, so it shortens the run itself.
    this.uncheckedUntil--
    return this.tryAdmitLaunch(0)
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
    this.uncheckedUntil = -1
  }

  /** Makes the checks and the marks that are due, and asks for room. The driver may be called. */
  private reserve(weight: number): Room {
    const { progress, stream } = this
    const { health, queueLimit } = stream.core
    health.assertHealthy()
    if (progress.needsMark(this.markDue)) progress.recordMark()
    if (progress.loadSinceMark >= MARK_INTERVAL) progress.mark()
    return queueLimit.reserve(stream, weight)
  }

  private *waitForRoom(weight: number): Task<boolean> {
    const { progress, stream } = this
    const { queueLimit } = stream.core
    for (;;) {
      yield* this.pacer.ready()
      if (stream.ended !== undefined) return false
      const room = this.reserve(weight)
      if (room === "enough") return true
      if (room === "others' work" && !queueLimit.isHeavy(weight)) yield* queueLimit.untilOthersMakeRoom(stream, weight)
      else if (progress.pendingLoad > 0) yield stream.waits.until(progress.nextMark().sequence)
      else return true
    }
  }
}

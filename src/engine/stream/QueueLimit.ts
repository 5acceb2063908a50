/**
 * How much work a context's streams may have queued, so that no call blocks on a full hardware queue.
 *
 * The driver gives a stream that becomes busy a queue to itself, as long as one is free. After that it puts streams
 * on any queue, however full. So once more streams are busy than there are queues, all new work counts as shared, and
 * the shared work together must fit behind the longest queue that there was before. For example, if the longest then
 * held 800 places of 990, all streams together may add 190, and more as either kind of work finishes.
 */
import type { Queues } from "../../native/cuda/queues.js"
import type { Session } from "../context/Session.js"
import { Line } from "../scheduling/Line.js"
import type { Task } from "../scheduling/task.js"
import type { StreamImpl } from "./Stream.js"

/** The part of a queue that one stream may fill. The rest is for the streams that may come to share it. */
const ONE_STREAM = 7 / 8
/** The part that all streams together may fill. The rest is for marks, which are recorded without asking. */
const ALL_STREAMS = 31 / 32
/** The part that a stream may have however many others are busy, if there is room. */
const LEAST_SHARE = 1 / 16

/** Room for the marks that go before and after a piece of work. */
const MARKS_PER_OPERATION = 2
/** Unless streams share queues, a reservation covers a run of this many launches. */
export const LAUNCHES_PER_CHECK = 32

/** Whose work has to finish before there is room. */
export type Room = "enough" | "own work" | "others' work"

interface Account {
  /** The stream's `load` when sharing began. The work before that is on a queue that no other such work is on. */
  unsharedUntil: number
  /** The places that it has, or has been promised, since sharing began. */
  shared: number
}

export class QueueLimit {
  /** Every stream that has queued work must be here. `reserve` and `addUnreserved` see to that. */
  private readonly busy = new Map<StreamImpl, Account>()
  private readonly line = new Line()
  private sharing = false
  private sharedLoad = 0
  private longestUnshared = 0
  /** Counting and polling each visit every busy stream, so each is done once in an epoch of the pacer. */
  private countedInEpoch = -1
  private polledInEpoch = -1

  constructor(
    private readonly session: Session,
    private readonly queues: Queues
  ) {}

  /** Whether streams share queues. Each piece of work must then be reserved by itself. */
  get isSharing(): boolean {
    return this.sharing
  }

  /** Whether work of this weight may never find room, even on an idle stream. */
  isHeavy(weight: number): boolean {
    return weight + MARKS_PER_OPERATION > this.queues.depth * LEAST_SHARE
  }

  /** Promises the stream room for work of this weight, or says why not. The driver may be called. */
  reserve(stream: StreamImpl, weight: number): Room {
    const { epoch } = this.session.pacer
    if (this.sharing && this.countedInEpoch !== epoch) this.recount()
    if (this.lacksQueueFor(stream)) this.recount()
    if (this.lacksQueueFor(stream)) this.poll()
    const room = this.reserveByKnownProgress(stream, weight)
    if (room === "enough") return room
    if (this.sharing) this.poll()
    stream.progress.pollPast(stream.progress.lastMarked)
    return this.reserveByKnownProgress(stream, weight)
  }

  /** Waits for other streams' work, in line with the other streams that do. It also ends if the stream is released. */
  untilOthersMakeRoom(stream: StreamImpl, weight: number): Task<void> {
    return this.line.pass(this.pollForRoom(stream, weight))
  }

  /** Accounts for work that was queued though it had no room. */
  addUnreserved(stream: StreamImpl): void {
    if (!this.busy.has(stream)) this.busy.set(stream, { unsharedUntil: 0, shared: 0 })
    for (const other of this.busy.keys()) other.admission.checkNextLaunch()
    this.recount()
  }

  /** Call when a stream can run nothing more. */
  forget(stream: StreamImpl): void {
    this.sharedLoad -= this.busy.get(stream)?.shared ?? 0
    this.busy.delete(stream)
  }

  private *pollForRoom(stream: StreamImpl, weight: number): Task<void> {
    const { pacer, poller } = this.session
    const isOver = () => {
      if (pacer.delay() !== undefined) return false
      stream.core.health.assertHealthy()
      return stream.ended !== undefined || this.reserve(stream, weight) !== "others' work"
    }
    yield* pacer.ready()
    if (!isOver()) yield poller.until(isOver)
  }

  private reserveByKnownProgress(stream: StreamImpl, weight: number): Room {
    if (this.lacksQueueFor(stream)) this.startSharing()
    const { depth } = this.queues
    const { pendingLoad } = stream.progress
    const places = Math.max(weight + MARKS_PER_OPERATION, this.sharing ? 0 : LAUNCHES_PER_CHECK)
    const account = this.busy.get(stream) ?? { unsharedUntil: 0, shared: 0 }
    if (pendingLoad + places > this.limitForOneStream()) return "own work"
    if (this.sharing) {
      const shared = this.sharedWork(stream, account) + places
      const total = this.sharedLoad - account.shared + shared
      if (this.longestUnshared + total > depth * ALL_STREAMS) return "others' work"
      account.shared = shared
      this.sharedLoad = total
    }
    this.busy.set(stream, account)
    return "enough"
  }

  /** While sharing, a share is left over for a stream that is not busy yet. */
  private limitForOneStream(): number {
    const alone = this.queues.depth * ONE_STREAM
    return this.sharing ? Math.max(this.queues.depth * LEAST_SHARE, alone / (this.busy.size + 1)) : alone
  }

  /** The places that a stream has taken since sharing began, and one for a mark that a wait may yet add. */
  private sharedWork({ progress }: StreamImpl, { unsharedUntil }: Account): number {
    const places = Math.min(progress.pendingLoad, progress.load - unsharedUntil)
    return places === 0 || progress.endsWithMark ? places : places + 1
  }

  /** Whether the stream would be the first to share a queue. */
  private lacksQueueFor(stream: StreamImpl): boolean {
    return !this.sharing && this.busy.size >= this.queues.count && !this.busy.has(stream)
  }

  private startSharing(): void {
    this.sharing = true
    for (const [stream, account] of this.busy) {
      account.unsharedUntil = stream.progress.load
      stream.admission.checkNextLaunch()
      this.longestUnshared = Math.max(this.longestUnshared, stream.progress.pendingLoad)
    }
  }

  /** Asks the driver how far the busy streams have got. */
  private poll(): void {
    const { epoch } = this.session.pacer
    if (this.polledInEpoch === epoch) return
    this.polledInEpoch = epoch
    for (const stream of this.busy.keys()) {
      const { progress } = stream
      // A stream that has failed, or is borrowed, can be idle though its progress does not show it.
      if (progress.pollIdle()) this.drop(stream)
      else progress.pollPast(progress.lastMarked)
    }
    this.recount()
  }

  /** Brings the accounts up to the progress that is known. Sharing ends when no work can be behind another stream's. */
  private recount(): void {
    this.countedInEpoch = this.session.pacer.epoch
    for (const stream of this.busy.keys()) if (stream.progress.pendingLoad === 0) this.drop(stream)
    this.sharedLoad = 0
    this.longestUnshared = 0
    for (const [stream, account] of this.busy) {
      const { load, pendingLoad } = stream.progress
      account.shared = this.sharing ? this.sharedWork(stream, account) : 0
      this.sharedLoad += account.shared
      this.longestUnshared = Math.max(this.longestUnshared, pendingLoad - (load - account.unsharedUntil))
    }
    if (this.sharedLoad === 0 || this.busy.size <= 1) this.sharing = false
  }

  private drop(stream: StreamImpl): void {
    this.forget(stream)
    stream.admission.checkNextLaunch()
  }
}

/** A queue also holds only about 2.9 MB of kernel arguments, so a launch with many counts as several operations. */
export const ARGUMENT_BYTES_PER_PLACE = 2048

/** Which streams use a resource, so that use and release on other streams order themselves. */
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { WaitQueue } from "../scheduling/WaitQueue.js"
import { Claims } from "./Claims.js"
import type { Prerequisites } from "./Prerequisites.js"
import type { StreamImpl } from "./Stream.js"

/** A position in a stream's queue. */
export type Point = readonly [stream: StreamImpl, sequence: number]

let usagesMade = 0

export class Usage {
  /** A task that claims several resources takes them in this order, so that no two tasks wait for each other. */
  readonly rank = usagesMade++
  /** What the contents need of other contexts, apart from the latest write. */
  prerequisites: Prerequisites | undefined = undefined
  private claims: Claims | undefined = undefined
  private pins = 0
  private unpinned: WaitQueue | undefined = undefined
  private writer: StreamImpl | undefined = undefined
  private written = 0
  /** The latest reader since the write. Earlier ones on other streams are in `readers`. */
  private reader: StreamImpl | undefined = undefined
  private read = 0
  private readers: Map<StreamImpl, number> | undefined = undefined
  private pruneAt = 16
  /**
   * A reader on another stream waits for the first mark after the write. If the writer's stream has by then queued a
   * read of its own, that mark would come after the read too. So the writer's stream marks before it reads. That costs
   * a call, so it is done only once, unless a second stream does read the resource.
   */
  private markBeforeRead: "once" | "always" | "never" = "once"

  /** Whether the contents need nothing of any other context than this one. */
  isSettledFor(core: Core): boolean {
    const { writer } = this
    if (this.prerequisites !== undefined) return false
    return writer === undefined || writer.core === core || writer.progress.hasRun(this.written)
  }

  /** Whether a read or a write may be queued now, with no claim of its own. */
  isUnclaimed(writes: boolean): boolean {
    return this.claims === undefined || this.claims.allows(writes)
  }

  claim(writes: boolean): Task<void> {
    return (this.claims ??= new Claims()).claim(writes)
  }

  releaseClaim(writes: boolean): void {
    this.claims?.release(writes)
    if (this.claims?.isIdle === true) this.claims = undefined
  }

  get isPinned(): boolean {
    return this.pins > 0
  }

  /** Holds back the resource's release, while another thread queues work on it that has no sequence number yet. */
  pin(): void {
    this.pins++
  }

  unpin(): void {
    if (--this.pins === 0) this.unpinned?.wakeAll()
  }

  *untilUnpinned(): Task<void> {
    this.unpinned ??= new WaitQueue()
    while (this.isPinned) yield this.unpinned.wait
  }

  /** Adds the work that must have run for the contents to be right, as seen from a context or, with none, the host. */
  addPrerequisitesTo(all: Prerequisites, core?: Core): Prerequisites {
    if (this.prerequisites !== undefined) all.addAll(this.prerequisites)
    if (this.prerequisites?.isEmpty === true) this.prerequisites = undefined
    if (this.writer !== undefined && this.writer.core !== core) all.add(this.writer, this.written)
    return all
  }

  /** For memory that the host can fill again by itself, once it has been told that the work on it died. */
  forgetDeadWork(): void {
    this.prerequisites?.dropDead()
    if (this.writer?.isDead === true) this.writer = undefined
  }

  /** Makes `stream` wait for the work that a read or a write must follow. */
  before(stream: StreamImpl, writes: boolean): void {
    if (writes) this.beforeWrite(stream)
    else if (this.reader !== stream) this.beforeRead(stream)
  }

  /** Notes that the work just queued on `stream` reads or writes the resource. */
  after(stream: StreamImpl, writes: boolean): void {
    if (writes) {
      if (this.writer !== stream) this.writer = stream
      this.written = stream.progress.submitted
      if (this.reader !== undefined) this.reader = this.readers = undefined
    } else {
      if (this.reader !== stream) this.changeReader(stream)
      this.read = stream.progress.submitted
    }
  }

  private beforeRead(stream: StreamImpl): void {
    if (this.writer !== stream) {
      if (this.writer === undefined) return
      this.markBeforeRead = "always"
      stream.follow(this.writer, this.written)
    } else if (this.reader === undefined && this.markBeforeRead !== "never") {
      if (this.markBeforeRead === "once") this.markBeforeRead = "never"
      stream.progress.markFor(this.written)
    }
  }

  private beforeWrite(stream: StreamImpl): void {
    if (this.writer !== stream && this.writer !== undefined) stream.follow(this.writer, this.written)
    if (this.reader !== stream && this.reader !== undefined) stream.follow(this.reader, this.read)
    if (this.readers === undefined) return
    for (const [other, sequence] of this.readers) if (other !== stream) stream.follow(other, sequence)
  }

  get lastStream(): StreamImpl | undefined {
    return this.reader ?? this.writer
  }

  /** Whether all the work that is not known to be done is on `stream`. */
  confinedTo(stream: StreamImpl): boolean {
    if (this.readers === undefined && this.writer === stream && (this.reader ?? stream) === stream) return true
    return (
      this.isKnownUnused ||
      this.pending().every(([other, sequence]) => other === stream || other.progress.pollPast(sequence))
    )
  }

  /** Whether `pending` is empty. */
  get isKnownUnused(): boolean {
    const { reader, writer } = this
    if (writer !== undefined && writer.progress.completed < this.written) return false
    if (reader !== undefined && reader.progress.completed < this.read) return false
    return this.readers === undefined || this.pending().length === 0
  }

  /** The work that is not known to be done. */
  pending(): Array<Point> {
    const points: Array<Point> = Array.from(this.readers ?? [])
    if (this.writer !== undefined) points.push([this.writer, this.written])
    if (this.reader !== undefined) points.push([this.reader, this.read])
    return points.filter(([stream, sequence]) => stream.progress.completed < sequence)
  }

  private changeReader(stream: StreamImpl): void {
    if (this.reader !== undefined && this.reader.progress.completed < this.read) {
      const readers = (this.readers ??= new Map<StreamImpl, number>())
      readers.set(this.reader, this.read)
      if (readers.size >= this.pruneAt) {
        for (const [other, sequence] of readers) if (other.progress.completed >= sequence) readers.delete(other)
        this.pruneAt = 2 * readers.size + 16
      }
    }
    this.reader = stream
  }
}

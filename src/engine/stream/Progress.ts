/**
 * How far a stream has got. Each piece of queued work has a sequence number. A mark is an event that was recorded after
 * some number, so querying the marks tells which numbers are done. Only this class changes the numbers.
 */
import { Status } from "../../errors/status.js"
import type { StreamImpl } from "./Stream.js"

export interface Mark {
  readonly sequence: number
  readonly event: number
  /** The stream's `load` when it was recorded. */
  readonly load: number
}

export class Progress {
  private queued = 0
  private done = 0
  private marked = 0
  /** The number of the last work known to have run, if the stream's later work died. */
  private diedAfter = Infinity
  private loadQueued = 0
  private loadDone = 0
  private loadMarked = 0
  private markWanted = false
  /** Oldest first. None is known to be done. */
  private readonly marks: Array<Mark> = []

  constructor(private readonly stream: StreamImpl) {}

  /** The number of the latest work queued. */
  get submitted(): number {
    return this.queued
  }

  /** The number of the latest work known to be done. It is infinite once the stream can run nothing more. */
  get completed(): number {
    return this.done
  }

  /** How many places in the driver's queue all the work so far has taken. */
  get load(): number {
    return this.loadQueued
  }

  /** How many of those places are not known to be free again. */
  get pendingLoad(): number {
    return this.loadQueued - this.loadDone
  }

  /** How many of those places were taken after the latest mark. */
  get loadSinceMark(): number {
    return this.loadQueued - this.loadMarked
  }

  /** The number of the latest mark. */
  get lastMarked(): number {
    return this.marked
  }

  /** Whether the latest thing to take a place in the queue is a mark that is not known to be done. */
  get endsWithMark(): boolean {
    return this.marks.at(-1)?.load === this.loadQueued
  }

  /** Whether `requestMark` was called since the latest mark. */
  get markRequested(): boolean {
    return this.markWanted
  }

  /** Whether `sequence` is neither known to be done nor covered by a mark. */
  needsMark(sequence: number): boolean {
    return sequence > this.done && sequence > this.marked
  }

  /** Whether the work up to `sequence` is known to have run to its end. Work that died is completed, but has not run. */
  hasRun(sequence: number): boolean {
    return sequence <= this.done && sequence <= this.diedAfter
  }

  /** Gives a number to work that was just queued, and that takes `weight` places in the driver's queue. */
  count(weight = 1): void {
    this.queued++
    this.loadQueued += weight
  }

  /** Notes that the work up to `sequence` is proved done. */
  advance(sequence: number): void {
    if (sequence > this.done) this.done = sequence
    for (let mark = this.marks[0]; mark !== undefined && mark.sequence <= sequence; mark = this.marks[0]) {
      this.marks.shift()
      this.loadDone = Math.max(this.loadDone, mark.load)
      this.stream.core.events.giveBack(mark.event)
    }
    if (sequence >= this.queued) this.loadDone = this.loadQueued
  }

  /** The stream can run nothing more. Work that is not proved done by now has died. */
  close(): void {
    if (this.done < this.queued) this.distrustTheRest()
    this.advance(Infinity)
  }

  /** Work that is not proved done by now will never count as having run, even when it ends. */
  distrustTheRest(): void {
    this.diedAfter = Math.min(this.diedAfter, this.done)
  }

  /** The context is gone, and its work and events with it. */
  abandon(): void {
    this.marks.length = 0
    this.close()
  }

  /** A mark after all the work queued so far. It is recorded now, unless the latest mark is already there. */
  mark(): Mark {
    const last = this.marks.at(-1)
    this.markWanted = false
    return last?.sequence === this.queued ? last : this.recordMark()
  }

  /** Records a new mark, which takes the next number. */
  recordMark(): Mark {
    const { stream } = this
    this.markWanted = false
    const event = stream.core.events.take()
    try {
      stream.enqueue("cuEventRecord", event, stream.raw)
    } catch (error) {
      stream.core.events.giveBack(event)
      throw error
    }
    const mark = { sequence: this.queued, event, load: this.loadQueued }
    this.marks.push(mark)
    this.marked = mark.sequence
    this.loadMarked = mark.load
    return mark
  }

  /** The earliest mark that covers `sequence`, made now if there is none. Nothing, if that work is known to be done. */
  markFor(sequence: number): Mark | undefined {
    if (sequence <= this.done) return undefined
    return sequence > this.marked ? this.mark() : this.marks.find((mark) => mark.sequence >= sequence)
  }

  /** The mark that will be done first, made now if there is none. */
  nextMark(): Mark {
    return this.marks[0] ?? this.mark()
  }

  requestMark(): void {
    this.markWanted = true
  }

  markIfRequested(): void {
    if (this.markWanted && this.done < this.queued) this.mark()
    this.markWanted = false
  }

  /** Queries the marks. `cuEventQuery` does not block while a slow call holds the driver's lock. */
  refresh(): void {
    for (let mark = this.marks[0]; mark !== undefined; mark = this.marks[0]) {
      if (!this.isDone("event", mark.event, mark.sequence)) return
      this.advance(mark.sequence)
    }
  }

  /** Queries the marks, and says whether `sequence` is done. A failure counts as no: the next wait reports it. */
  pollPast(sequence: number): boolean {
    try {
      if (sequence > this.done && sequence <= this.marked) this.refresh()
    } catch {
      return false
    }
    return sequence <= this.done
  }

  /** Asks the driver whether everything on the stream is done, other native code's work included. */
  query(): boolean {
    const { stream } = this
    if (stream.borrowed) return this.queryBorrowed()
    if (!this.isDone("stream", stream.raw, this.queued)) return false
    this.advance(this.queued)
    return true
  }

  /** As `query`, for our own work alone. It never throws: a stream that has failed runs nothing, so it counts as idle. */
  pollIdle(): boolean {
    try {
      return this.done >= this.queued || !this.stream.core.health.exists() || this.query()
    } catch {
      return true
    }
  }

  /** Lets the pool see every free on the stream, however small, unless the stream is busy. */
  showFreesIfIdle(): void {
    const { borrowed, core, frees, raw, transient } = this.stream
    // A request's stream may have come with the small frees of the request before.
    const mayHaveUnshown = transient || !frees.areShown
    if (!borrowed && mayHaveUnshown && core.completion.isDone("stream", raw, true)) frees.noteShown(this.queued)
  }

  private isDone(kind: "event" | "stream", handle: number, sequence: number): boolean {
    const { core, frees } = this.stream
    const showFrees = frees.areWorthShowing
    const isDone = core.completion.isDone(kind, handle, showFrees)
    if (isDone && showFrees) frees.noteShown(sequence)
    return isDone
  }

  /**
   * Another thread may add to a borrowed stream at any moment, so synchronizing it could block. Without that a query
   * leaves things undone, so only the marks advance such a stream.
   */
  private queryBorrowed(): boolean {
    const { stream } = this
    const status = stream.status("cuStreamQuery", [stream.raw])
    if (status === Status.NOT_READY) return false
    stream.core.calls.check("cuStreamQuery", status)
    this.refresh()
    return true
  }
}

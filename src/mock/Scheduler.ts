/**
 * Runs stream work on later turns of the event loop. Streams take turns, the newest first, so that work which lacks
 * an ordering overtakes the older stream's work that it depends on.
 */
import { performance } from "node:perf_hooks"
import { setImmediate } from "node:timers"
import type { Mark, Operation, Stream, Work } from "./model.js"

/** How long work may keep the event loop, in milliseconds. */
const SLICE = 2
/** An operation that has run this long lets other streams run between its slices. */
const LONG = 50

export interface Observer {
  starting(work: Work): void
  /** Work threw. The observer must abandon the stream. */
  failed(stream: Stream, cause: unknown): void
}

interface Waiter {
  readonly ready: () => boolean
  readonly resolve: () => void
}

export const isDone = (marks: ReadonlyArray<Mark> | undefined): boolean => marks?.every((mark) => mark.done) ?? true

const weightless = new Set<Work["kind"]>(["allocate", "free", "wait"])

export const placesOf = (work: Work): number => (weightless.has(work.kind) ? 0 : (work.places ?? 1))

const addDepth = (stream: Stream, places: number): void => {
  stream.depth += places
  if (stream.queue !== undefined) stream.queue.depth += places
}

const priorityOf = ({ head }: Stream): number => head?.work.priority ?? 0

/** Puts last the stream whose turn is next: one whose launch has a higher priority, or else the newer. */
const byTurn = (first: Stream, second: Stream): number =>
  priorityOf(second) - priorityOf(first) || first.serial - second.serial

export class Scheduler {
  /** Simulated microseconds. Each operation adds its cost when it finishes. */
  clock = 0
  /** Streams with queued work. */
  readonly busy = new Set<Stream>()
  private holds = 0
  private sequence = 0
  private scheduled = false
  private waiters: Array<Waiter> = []
  /** Streams yet to have their turn in this round, the next one last, and the latest operation that the round covers. */
  private round: Array<Stream> = []
  private roundEnd = 0

  constructor(private readonly observer: Observer) {}

  enqueue(stream: Stream, work: Work): Mark {
    const mark = { done: false, time: 0 }
    const operation: Operation = { work, mark, sequence: ++this.sequence, step: undefined, spent: 0, next: undefined }
    if (stream.tail === undefined) stream.head = operation
    else stream.tail.next = operation
    stream.tail = operation
    if (work.kind !== "record") stream.latest = operation
    addDepth(stream, placesOf(work))
    for (const used of work.uses) used.pending++
    this.busy.add(stream)
    this.wake()
    return mark
  }

  /** Stops one stream, or all, until the returned function is called. */
  hold(stream: Stream | undefined): () => void {
    let held = true
    const count = (change: number) => {
      if (stream === undefined) this.holds += change
      else stream.holds += change
      this.wake()
    }
    count(1)
    return () => {
      if (held) count(-1)
      held = false
    }
  }

  /** For the step in progress, whose work has to wait for something outside this scheduler. It holds that stream. */
  holdRunning(): () => void {
    return this.hold(this.round.at(-1))
  }

  /** Resolves once all the work queued so far is done, held, or waiting for work that is held. */
  settled(): Promise<void> {
    const end = this.sequence
    return this.until(() => ![...this.busy].some((stream) => this.canRun(stream, end)))
  }

  until(ready: () => boolean): Promise<void> {
    return ready() ? Promise.resolve() : new Promise((resolve) => this.waiters.push({ ready, resolve }))
  }

  /** Runs all that can run, now, for a call that blocks the main thread. */
  drain(): void {
    while (this.advance(Infinity));
  }

  /** Drops these streams' work without running it. None of it counts as pending for a free among it. */
  abandon(streams: ReadonlyArray<Stream>): void {
    const dropped: Array<Work> = []
    for (const stream of streams) {
      while (stream.head !== undefined) dropped.push(this.retire(stream, stream.head))
    }
    for (const work of dropped) work.finish?.()
    this.wake()
  }

  private canRun(stream: Stream, end: number): boolean {
    const { head } = stream
    return head !== undefined && head.sequence <= end && this.holds + stream.holds === 0 && isDone(head.work.after)
  }

  private wake(): void {
    if (this.scheduled) return
    this.scheduled = true
    setImmediate(() => {
      const deadline = performance.now() + SLICE
      let more = true
      while (more && performance.now() < deadline) more = this.advance(SLICE)
      this.scheduled = false
      if (more) this.wake()
      const waiters = this.waiters
      this.waiters = []
      for (const waiter of waiters) {
        if (waiter.ready()) waiter.resolve()
        else this.waiters.push(waiter)
      }
    })
  }

  /** Runs one step of one operation, and says whether there was one. */
  private advance(milliseconds: number): boolean {
    while (this.round.length > 0 && !this.canRun(this.round.at(-1)!, this.roundEnd)) this.round.pop()
    if (this.round.length === 0) {
      this.roundEnd = this.sequence
      this.round = [...this.busy].filter((stream) => this.canRun(stream, Infinity)).sort(byTurn)
    }
    const stream = this.round.at(-1)
    if (stream === undefined) return false
    const operation = stream.head!
    try {
      const finished = this.step(operation, Math.min(milliseconds, LONG))
      // A stand-in may have faulted the device, and so dropped its own operation.
      if (finished && !operation.mark.done) this.retire(stream, operation).finish?.()
      else if (operation.spent > LONG) this.round.pop()
    } catch (cause) {
      this.observer.failed(stream, cause)
    }
    return true
  }

  private step(operation: Operation, milliseconds: number): boolean {
    const { work } = operation
    if (work.start === undefined) return true
    const began = performance.now()
    if (operation.step === undefined) {
      this.observer.starting(work)
      operation.step = work.start()
    }
    const finished = operation.step(milliseconds)
    operation.spent += performance.now() - began
    return finished
  }

  private retire(stream: Stream, { mark, next, work }: Operation): Work {
    stream.head = next
    if (stream.latest?.mark === mark) stream.latest = undefined
    if (next === undefined) {
      stream.tail = undefined
      this.busy.delete(stream)
      if (stream.destroyed) stream.context.streams.delete(stream)
    }
    addDepth(stream, -placesOf(work))
    for (const used of work.uses) used.pending--
    this.clock += work.cost
    mark.time = this.clock
    mark.done = true
    return work
  }
}

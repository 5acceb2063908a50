/**
 * A stream and its progress. Queued work is numbered. A mark is an event recorded after some number, and querying
 * marks tells how far the GPU has got.
 */
import { performance } from "node:perf_hooks"
import { StreamFlag } from "../../native/cuda/constants.js"
import type { CallArgs, CallName, Out } from "../../native/cuda/signatures.js"
import { Status } from "../../errors/status.js"
import type { Core } from "../context/Core.js"
import type { Polled } from "../scheduling/Poller.js"
import { ContextResource, type Owner } from "../Resource.js"
import type { Task, Wait, Wake } from "../scheduling/task.js"

/** A run of launches makes the full checks once in this many. */
const STRIDE = 32
/** A long run of work is marked this often, so that a full queue reopens before it runs dry. */
const MARK_INTERVAL = 256
/** A tiny kernel ends sooner than the event loop can turn, so a wait first spins for this long. */
const SPIN_MS = 0.03
/** It spins for this long if the stream's last wait was no longer. */
const LONG_SPIN_MS = 0.15
/** Handles up to this one stand for a default stream of whichever context is current. */
export const LAST_IMPLICIT_HANDLE = 2

export const priorityRangeOf = (core: Core): { readonly least: number; readonly greatest: number } => {
  const [least, greatest]: [Out, Out] = [[0], [0]]
  core.callBound("cuCtxGetStreamPriorityRange", least, greatest)
  return { least: least[0], greatest: greatest[0] }
}

interface Mark {
  readonly sequence: number
  readonly event: number
}

export class StreamImpl extends ContextResource implements Polled {
  readonly _tag = "CudaStream"
  /** The number of the latest work queued, and of the latest known to be done. */
  submitted = 0
  completed = 0
  /** Whether other native code may have queued work here that has no number. */
  exposed: boolean
  /** The number of the latest free queued here. */
  lastFree = 0
  /** Whether work that is still routed here after its release goes to the enclosing stream, instead of failing. */
  transient = false
  /** Work may be queued with no further check while `submitted` is below this and the epoch is unchanged. */
  private allowance = 0
  private epoch = -1
  private markRequested = false
  private lastMarked = 0
  private spunFor = -1
  /** Workloads repeat, so the length of the last wait is the best guess at the next. */
  private lastWaitMs = 0
  waitStarted = 0
  expectedAt = -Infinity
  private readonly marks: Array<Mark> = []
  private readonly waiters = new Map<Wake, number>()
  /** How far along each other stream this one already waits. */
  private readonly followed = new WeakMap<StreamImpl, number>()

  constructor(
    core: Core,
    owner: Owner | undefined,
    readonly raw: number,
    readonly priority: number,
    private readonly borrowed: boolean
  ) {
    super("stream", core, owner)
    this.exposed = borrowed
    core.streams.add(this)
  }

  static create(core: Core, owner: Owner | undefined, priority: number): StreamImpl {
    const out: Out = [0]
    core.create("cuStreamCreateWithPriority", [out, StreamFlag.nonBlocking, priority], () =>
      core.api.cuStreamDestroy_v2(out[0])
    )
    return new StreamImpl(core, owner, out[0], priority, false)
  }

  /** The owner of a borrowed stream may destroy it as soon as the scope has closed. */
  override get wouldWait(): boolean {
    return !this.borrowed
  }

  get handle(): bigint {
    this.exposed = true
    return BigInt(this.raw)
  }

  toJSON() {
    return { _id: this._tag, priority: this.priority, released: this.ended !== undefined }
  }

  /** Makes a call that queues work here. */
  enqueue<N extends CallName>(name: N, ...args: CallArgs<N>): void {
    this.core.check(name, this.status(name, args))
    this.submitted++
  }

  status<N extends CallName>(name: N, args: CallArgs<N>): number {
    return this.raw <= LAST_IMPLICIT_HANDLE ? this.core.boundStatus(name, args) : this.core.status(name, args)
  }

  /** Whether a launch may be queued now. Most of the time it is answered with no call. */
  admitsLaunch(): boolean {
    if (this.submitted < this.allowance && this.epoch === this.core.pacer.epoch) return true
    if (this.obstacle() !== undefined) return false
    this.allowLaunches()
    return true
  }

  /** The same for an allocation, which leaves a requested mark for the launch that it was requested for. */
  admitsAllocation(): boolean {
    return this.markRequested ? this.obstacle() === undefined : this.admitsLaunch()
  }

  *admitLaunch(): Task<void> {
    yield* this.admit()
    this.allowLaunches()
  }

  private allowLaunches(): void {
    if (this.markRequested && this.completed < this.submitted) this.mark()
    this.markRequested = false
    this.allowance = this.submitted + STRIDE
    this.epoch = this.core.pacer.epoch
  }

  /** What must be waited for before work is queued, if anything. It throws if work can never be. */
  obstacle(): Wait | undefined {
    this.assertLive()
    const delay = this.core.pacer.delay()
    if (delay !== undefined) return delay
    this.core.assertHealthy()
    if (this.submitted - this.lastMarked >= MARK_INTERVAL) this.mark()
    return this.isCrowded() ? this.until((this.marks[0] ?? this.mark()).sequence) : undefined
  }

  *admit(): Task<void> {
    for (let wait = this.obstacle(); wait !== undefined; wait = this.obstacle()) yield wait
  }

  /** Whether the queue is too full for more work. */
  isCrowded(): boolean {
    if (this.completed >= this.submitted) return false
    const excess = this.submitted + STRIDE - this.core.queueLimit.for(this.submitted + STRIDE - this.completed)
    return excess > this.completed && !this.seemsPast(Math.min(excess, this.submitted))
  }

  /** Notes work that a later stream may want to wait for without waiting for the kernel after it. */
  suggestMark(): void {
    if (this.core.streams.size > 1) this.requestMark()
  }

  /** Marks before the next launch, so that streams which need only the work so far do not wait for that kernel. */
  requestMark(): void {
    this.markRequested = true
    this.allowance = 0
  }

  /** The earliest mark that covers `sequence`, made now if there is none. Nothing, if that work is known to be done. */
  markFor(sequence: number): Mark | undefined {
    if (sequence <= this.completed) return undefined
    return sequence > this.lastMarked ? this.mark() : this.marks.find((mark) => mark.sequence >= sequence)
  }

  /** Makes later work here wait, on the GPU, for another stream to reach `sequence`. */
  follow(other: StreamImpl, sequence: number): void {
    if (sequence <= other.completed || sequence <= (this.followed.get(other) ?? 0)) return
    if (other.core !== this.core && !other.core.exists()) return
    const mark = other.markFor(sequence)
    if (mark === undefined) return
    this.enqueue("cuStreamWaitEvent", this.raw, mark.event, 0)
    this.followed.set(other, mark.sequence)
  }

  /** Whether the marks show that `sequence` is done. A failed query counts as no: the wait that follows reports it. */
  seemsPast(sequence: number): boolean {
    try {
      if (sequence > this.completed && sequence <= this.lastMarked) this.refresh()
    } catch {
      return false
    }
    return sequence <= this.completed
  }

  /** Asks the driver whether everything here is done. */
  query(): boolean {
    const status = this.status("cuStreamQuery", [this.raw])
    if (status === Status.NOT_READY) return false
    this.core.check("cuStreamQuery", status)
    this.advance(this.submitted)
    return true
  }

  /** As `query`, but spins for a moment unless other fibers are waiting or the GPU is simulated on this thread. */
  queryBriefly(): boolean {
    if (this.query()) return true
    const { backend, poller } = this.core.session
    if (!backend.runsCubins || !poller.idle || this.spunFor === this.submitted) return false
    this.spunFor = this.submitted
    const started = performance.now()
    const limit = this.lastWaitMs < LONG_SPIN_MS ? LONG_SPIN_MS : SPIN_MS
    for (let spent = 0; spent < limit; spent = performance.now() - started) {
      if (!this.query()) continue
      this.lastWaitMs = spent
      return true
    }
    return false
  }

  /** The quick way through a wait, if the driver may be called now. */
  finishesBriefly(): boolean {
    this.assertLive()
    if (this.core.pacer.delay() !== undefined) return false
    this.core.assertHealthy()
    return this.queryBriefly()
  }

  /** A guess that never throws, for choosing between waiting for a release and leaving it to the background. */
  looksIdle(): boolean {
    try {
      return this.completed >= this.submitted || !this.core.exists() || this.query()
    } catch {
      return true
    }
  }

  /** The number to wait for so that everything queued so far is covered, other native code's work included. */
  everything(): number {
    if (this.exposed) this.submitted++
    return this.submitted
  }

  /** Waits until the work up to `sequence` is done. */
  *reach(sequence: number): Task<void> {
    if (sequence > this.lastMarked) yield* this.core.pacer.unlocked()
    if (sequence <= this.completed) return
    if (sequence > this.lastMarked) {
      this.core.assertHealthy()
      if (this.queryBriefly()) return
      this.mark()
    }
    yield this.until(sequence)
  }

  /** Waits until the work up to `sequence` can no longer touch anything: it is done, or it died with the device. */
  *drain(sequence: number): Task<void> {
    try {
      yield* this.reach(sequence)
    } catch {
      if (this.core.fault !== undefined || !(yield* this.core.stillExists())) return
      yield* this.core.synchronizeOnDriverThread()
      this.advance(sequence)
    }
  }

  poll(): boolean {
    let failure: unknown
    try {
      this.core.assertHealthyUnlessLocked()
      this.refresh()
    } catch (error) {
      failure = error
    }
    const due: Array<Wake> = []
    for (const [wake, sequence] of this.waiters) if (failure !== undefined || sequence <= this.completed) due.push(wake)
    if (due.length > 0) {
      const now = performance.now()
      this.lastWaitMs = SPIN_MS + now - this.waitStarted
      this.waitStarted = now
      this.expectedAt = now + this.lastWaitMs
    }
    for (const wake of due) if (this.stopWaiting(wake)) wake(failure)
    return due.length > 0
  }

  /** The context is gone, and its work and events with it. */
  abandon(): void {
    this.marks.length = 0
    this.completed = Infinity
  }

  protected override dispose(): Task<void> {
    return this.retire()
  }

  /** A stream that cannot be proved drained keeps its handle and its marks, so work on it is still ordered. */
  *retire(): Task<void> {
    this.allowance = 0
    yield* this.drain(this.borrowed ? this.submitted : this.everything())
    this.advance(Infinity)
    this.core.streams.delete(this)
    if (yield* this.core.stillExists()) this.free()
  }

  protected free(): void {
    if (!this.borrowed) this.core.call("cuStreamDestroy_v2", this.raw)
  }

  private mark(): Mark {
    const last = this.marks.at(-1)
    this.markRequested = false
    if (last?.sequence === this.submitted) return last
    const event = this.core.events.take()
    try {
      this.enqueue("cuEventRecord", event, this.raw)
    } catch (error) {
      this.core.events.give(event)
      throw error
    }
    const mark = { sequence: this.submitted, event }
    this.marks.push(mark)
    this.lastMarked = mark.sequence
    return mark
  }

  /** `cuEventQuery` does not block while a slow call holds the driver's lock. */
  private refresh(): void {
    for (let mark = this.marks[0]; mark !== undefined; mark = this.marks[0]) {
      if (!this.core.events.isDone(mark.event)) return
      this.advance(mark.sequence)
    }
  }

  /** Notes that the work up to `sequence` is proved done. */
  advance(sequence: number): void {
    if (sequence > this.completed) this.completed = sequence
    for (let mark = this.marks[0]; mark !== undefined && mark.sequence <= sequence; mark = this.marks[0]) {
      this.marks.shift()
      this.core.events.give(mark.event)
    }
  }

  /** A mark at or after `sequence` exists. */
  until(sequence: number): Wait {
    return (wake) => {
      if (this.waiters.size === 0) {
        this.waitStarted = performance.now()
        this.expectedAt = this.waitStarted + this.lastWaitMs
      }
      this.waiters.set(wake, sequence)
      this.core.session.poller.watch(this)
      return () => this.stopWaiting(wake)
    }
  }

  private stopWaiting(wake: Wake): boolean {
    const waiting = this.waiters.delete(wake)
    if (this.waiters.size === 0) this.core.session.poller.unwatch(this)
    return waiting
  }
}

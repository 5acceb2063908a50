/** A stream: its handle, its lifetime and the calls that queue work on it. Its parts number, admit and await that work. */
import { instance } from "../../errors/validate.js"
import type { CallArgs, QuickCall } from "../../native/cuda/signatures.js"
import type { Core } from "../context/Core.js"
import { ContextResource, type Owner } from "../Resource.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { Admission } from "./Admission.js"
import { Frees } from "./Frees.js"
import type { PartitionImpl } from "./Partition.js"
import { Prerequisites } from "./Prerequisites.js"
import { type Mark, Progress } from "./Progress.js"
import type { StreamPool } from "./StreamPool.js"
import { Waits } from "./Waits.js"

/** Handles up to this one stand for a default stream of whichever context is current. */
export const LAST_IMPLICIT_HANDLE = 2

export class StreamImpl extends ContextResource {
  readonly _tag = "CudaStream"
  readonly handle: bigint
  readonly progress: Progress
  readonly admission: Admission
  readonly waits: Waits
  /** What its work waits for in other contexts. */
  readonly prerequisites = new Prerequisites()
  readonly frees = new Frees()
  /** Whether work that is still routed here after its release goes to the enclosing stream, instead of failing. */
  transient = false
  private handedOut = false
  private spoiledBy: Error | undefined = undefined
  /** How far along each other stream this one already waits. */
  private followed: WeakMap<StreamImpl, number> | undefined = undefined

  constructor(
    core: Core,
    owner: Owner | undefined,
    readonly raw: number,
    readonly priority: number,
    readonly borrowed: boolean,
    /** It owns the stream, in place of `owner`. */
    readonly partition?: PartitionImpl
  ) {
    super("stream", core, partition ?? owner)
    this.handle = BigInt(raw)
    this.progress = new Progress(this)
    this.admission = new Admission(this)
    this.waits = new Waits(this)
    core.streams.add(this)
  }

  /** The driver may be called. */
  static *create(core: Core, owner: Owner | undefined, priority: number, partition?: PartitionImpl): Task<StreamImpl> {
    function* making() {
      const raw = yield* (partition ?? core).spareStreams.take(priority)
      return new StreamImpl(core, owner, raw, priority, false, partition)
    }
    if (partition === undefined) return yield* making()
    partition.assertLive()
    // A partition that is released meanwhile waits for the stream, and then releases it.
    const stream = yield* partition.jobs.add(new Job(making())).join()
    partition.assertLive()
    return stream
  }

  /** Whether its work that has not run by now never will. */
  get isDead(): boolean {
    return this.spoiledBy !== undefined || this.core.health.isDead
  }

  /** Why work that was queued here never ran to its end. */
  get causeOfDeath(): Error {
    return this.core.health.fault ?? this.spoiledBy ?? this.core.health.causeOfDeath
  }

  /** Call before its kernels are made to end early. A wait for any that has not finished then fails with `cause`. */
  spoil(cause: Error): void {
    this.progress.pollPast(this.progress.lastMarked)
    this.progress.distrustTheRest()
    this.spoiledBy ??= cause
  }

  /** Whether other native code may have queued work here, which has no sequence numbers. */
  get mayHaveForeignWork(): boolean {
    return this.borrowed || this.handedOut
  }

  /**
   * Whether all its work is known to have run, with no need to ask the driver. Small frees do not count, since nothing
   * depends on them.
   */
  get isKnownIdle(): boolean {
    const { frees, progress } = this
    if (this.mayHaveForeignWork || frees.areWorthShowing) return false
    return progress.hasRun(frees.latestOtherWork(progress.submitted))
  }

  /**
   * The sequence number to wait for, to cover all the work queued so far. What other native code queues through the
   * handle has no number, so if there may be any, only the next number is sure to come after it.
   */
  get sequenceOfAllWork(): number {
    return this.mayHaveForeignWork ? this.progress.submitted + 1 : this.progress.submitted
  }

  /** The work of other contexts that must have run for a wait on this stream to succeed. */
  collectPrerequisites(): Prerequisites {
    return this.core.hostResults.addPrerequisitesTo(this.prerequisites, this)
  }

  /** Call before user code gets the stream, since it can pass the handle to other native code. */
  handOut(): this {
    this.handedOut = true
    return this
  }

  /** A borrowed stream drains first, since its owner may then destroy it. */
  override releasesInBackground(): boolean {
    return !this.borrowed
  }

  /** Makes a call that queues work here. */
  enqueue<N extends QuickCall>(name: N, ...args: CallArgs<N>): void {
    this.core.calls.check(name, this.status(name, args))
    this.progress.count()
  }

  /** The same for a call that takes no place in the driver's queue. */
  enqueueWeightless<N extends QuickCall>(name: N, ...args: CallArgs<N>): void {
    this.core.calls.check(name, this.status(name, args))
    this.progress.count(0)
  }

  /** Makes a call about this stream, and gives its status. */
  status<N extends QuickCall>(name: N, args: CallArgs<N>): number {
    const { allocator, calls } = this.core
    // With no context current, the driver refuses a copy that spans two pieces of virtual memory.
    const needsContext = this.raw <= LAST_IMPLICIT_HANDLE || allocator.hasVirtualMemory
    return needsContext ? calls.statusInContext(name, args) : calls.status(name, args)
  }

  /** Makes later work here wait, on the GPU, for another stream to reach `sequence`. */
  follow(other: StreamImpl, sequence: number): void {
    if (sequence <= other.progress.completed || sequence <= (this.followed?.get(other) ?? 0)) return
    const mark = other.core === this.core ? other.progress.markFor(sequence) : other.markUnlessDead(sequence)
    if (mark === undefined) return
    this.enqueueWeightless("cuStreamWaitEvent", this.raw, mark.event, 0)
    this.followed ??= new WeakMap()
    this.followed.set(other, mark.sequence)
  }

  /** Drains and destroys the stream. If it cannot be proved drained it keeps its handle and marks, to stay ordered. */
  *retire(): Task<void> {
    this.admission.checkNextLaunch()
    // The owner of a borrowed stream waits for its own work.
    yield* this.waits.drain(this.borrowed ? this.progress.submitted : this.sequenceOfAllWork)
    this.leaveContext()
    if (yield* this.core.health.stillExists()) this.free()
  }

  override toJSON() {
    return { _id: this._tag, priority: this.priority, released: this.ended !== undefined }
  }

  private get pool(): StreamPool {
    return (this.partition ?? this.core).spareStreams
  }

  /** Work that has died touches nothing more, so it needs no wait. `Prerequisites` keeps track of its missing results. */
  private markUnlessDead(sequence: number): Mark | undefined {
    const { health } = this.core
    try {
      return health.exists() && !health.isDead ? this.progress.markFor(sequence) : undefined
    } catch (error) {
      if (health.isDead) return undefined
      throw error
    }
  }

  private leaveContext(): void {
    this.progress.close()
    this.core.streams.delete(this)
    this.core.queueLimit.forget(this)
  }

  /** A request's stream is usually idle by its release, and is then kept for the next with no call. */
  protected override dispose(): Task<void> | undefined {
    if (!this.transient || !this.isKnownIdle || !this.pool.hasRoom) return this.retire()
    this.admission.checkNextLaunch()
    this.progress.advance(this.progress.submitted)
    this.leaveContext()
    this.free()
    return undefined
  }

  protected free(): void {
    if (this.borrowed) return
    if (this.handedOut) this.pool.destroy(this.raw)
    else this.pool.giveBack(this.raw, this.priority)
  }
}

export const streamOf = (stream: unknown): StreamImpl => instance("stream", StreamImpl, "a CudaStream", stream)

/** What belongs to one driver context, however many times it is retained or borrowed. */
import type { Backend } from "../../native/Backend.js"
import type { CallArgs, CallName, DriverApi, Out } from "../../native/cuda/signatures.js"
import { describeCall, released } from "../../errors/classify.js"
import { type DeviceFault, ResourceReleased } from "../../errors/CudaError.js"
import { isSticky, Status } from "../../errors/status.js"
import { CallError } from "../../errors/thrown.js"
import { isGone } from "./ContextStack.js"
import type { ContextImpl } from "./Context.js"
import type { DeviceImpl } from "./Device.js"
import { EventPool } from "../stream/EventPool.js"
import { Memory } from "../memory/Allocator.js"
import type { Pacer } from "../scheduling/Pacer.js"
import type { Peering } from "./PeerAccess.js"
import { QueueLimit } from "../stream/QueueLimit.js"
import type { Ending } from "../Resource.js"
import type { Session } from "./Session.js"
import { Staging } from "../memory/Staging.js"
import { StreamImpl } from "../stream/Stream.js"
import { Job, JobSet, type Task } from "../scheduling/task.js"
import type { Point } from "../stream/Usage.js"

export class Core {
  readonly api: DriverApi
  readonly pacer: Pacer
  /** Set once the context takes no new work. */
  ended: Ending | undefined = undefined
  /** Whether the driver's context is gone. Its handles may since have been given to others. */
  gone = false
  /** Whether it was other native code that ended it. */
  lost = false
  readonly leases = new Set<ContextImpl>()
  readonly streams = new Set<StreamImpl>()
  readonly queueLimit: QueueLimit
  readonly jobs = new JobSet()
  readonly events = new EventPool(this)
  readonly memory = new Memory(this)
  readonly staging = new Staging(this)
  /** The contexts whose memory this one may reach. */
  readonly peers = new Map<Core, Peering>()
  /** Where work goes outside any `CudaStream.use`. */
  readonly stream: StreamImpl
  private teardown: Job<Array<unknown>> | undefined
  private readonly out: Out = [0]

  constructor(
    readonly session: Session,
    public backend: Backend,
    readonly device: DeviceImpl,
    readonly raw: number,
    readonly id: number
  ) {
    this.api = session.api
    this.pacer = session.pacer
    this.queueLimit = new QueueLimit(this.streams, this.pacer)
    this.stream = StreamImpl.create(this, undefined, 0)
    session.cores.add(this)
  }

  get fault(): DeviceFault | undefined {
    return this.session.faults.get(this.device.ordinal)
  }

  /** Whether the driver still has this context. Other native code can reset it at any time. */
  exists(): boolean {
    if (this.gone) return false
    const status = this.api.cuCtxGetId(this.raw, this.out)
    if (status === Status.SUCCESS ? this.out[0] !== this.id : isGone(status)) this.lose()
    else if (isSticky(status)) this.session.failure("cuCtxGetId", status, this.device.ordinal)
    else this.check("cuCtxGetId", status)
    return !this.gone
  }

  /** `exists`, once the driver may be called. */
  *stillExists(): Task<boolean> {
    if (!this.gone) yield* this.pacer.unlocked()
    return this.exists()
  }

  assertNotFaulted(): void {
    if (this.gone) throw released("context", this.ended)
    if (this.session.faults.size > 0 && this.fault !== undefined) throw this.fault
  }

  assertHealthy(): void {
    this.exists()
    this.assertNotFaulted()
  }

  /** Waits until the driver may be called, then checks that the context can take calls. */
  *ready(): Task<void> {
    yield* this.pacer.ready()
    this.assertHealthy()
  }

  /** As `ready`, for something that may be released during the wait. */
  *readyFor(subject: { assertLive(): void }): Task<void> {
    subject.assertLive()
    yield* this.ready()
    subject.assertLive()
  }

  /** For a poll, which cannot wait for the driver's lock. */
  assertHealthyUnlessLocked(): void {
    if (this.pacer.locked) this.assertNotFaulted()
    else this.assertHealthy()
  }

  check(name: CallName, status: number): void {
    if (status === Status.SUCCESS) return
    if (status !== Status.CONTEXT_IS_DESTROYED) throw this.session.failure(name, status, this.device.ordinal)
    const advice = "The context was reset or destroyed by other code. Acquire a new one."
    throw new ResourceReleased({ resource: "context", ...describeCall(new CallError(name, status), advice) })
  }

  /** A quick call on a handle, which tells recent drivers the context. */
  status<N extends CallName>(name: N, args: CallArgs<N>): number {
    const status = this.session.status(name, args)
    return status === Status.SUCCESS ? status : this.retryBound(name, args, status)
  }

  /** Older drivers want the context current even when a handle implies it. */
  retryBound<N extends CallName>(name: N, args: CallArgs<N>, status: number): number {
    const aboutContext =
      status === Status.INVALID_CONTEXT || status === Status.INVALID_HANDLE || status === Status.CONTEXT_IS_DESTROYED
    return aboutContext ? this.boundStatus(name, args) : status
  }

  boundStatus<N extends CallName>(name: N, args: CallArgs<N>): number {
    return this.session.bindings.within(this.raw, () => this.session.status(name, args))
  }

  call<N extends CallName>(name: N, ...args: CallArgs<N>): void {
    this.check(name, this.status(name, args))
  }

  /** A quick call that acts on the current context. */
  callBound<N extends CallName>(name: N, ...args: CallArgs<N>): void {
    this.check(name, this.boundStatus(name, args))
  }

  /** A quick call that makes something in the current context. It is undone if the thread cannot be restored. */
  create<N extends CallName>(name: N, args: CallArgs<N>, undo: () => void): void {
    this.session.bindings.within(this.raw, () => this.check(name, this.session.status(name, args)), undo)
  }

  /** A slow call, made on the driver thread with this context current. */
  *slowStatus<N extends CallName>(name: N, args: CallArgs<N>): Task<number> {
    if (!(yield* this.stillExists())) throw released("context", this.ended)
    return yield* this.session.offload(this.backend, this.raw, name, args)
  }

  *slow<N extends CallName>(name: N, ...args: CallArgs<N>): Task<void> {
    this.check(name, yield* this.slowStatus(name, args))
  }

  /** Waits for everything queued in the context so far. The driver may be called. */
  *synchronize(): Task<void> {
    const points = Array.from(this.streams, (stream): Point => [stream, stream.submitted])
    if (!this.session.library.has("cuCtxRecordEvent")) {
      for (const [stream, sequence] of points) yield* stream.reach(sequence)
      return yield* this.synchronizeOnDriverThread()
    }
    const event = this.events.take()
    try {
      this.call("cuCtxRecordEvent", this.raw, event)
      if (!this.events.isDone(event)) yield* this.events.waitForOwn(event)
    } finally {
      this.events.give(event)
    }
    for (const [stream, sequence] of points) stream.advance(sequence)
  }

  /** A last resort, since it keeps every other call waiting until the device is idle. */
  *synchronizeOnDriverThread(): Task<void> {
    yield* this.slow("cuCtxSynchronize")
  }

  /**
   * Releases everything in the context, children first, once the GPU is done with it. Every step is tried, and the
   * failures go to the first caller alone so that each is logged once.
   */
  *close(ending: Ending): Task<Array<unknown>> {
    if (this.teardown !== undefined) {
      yield* this.teardown.settled()
      return []
    }
    this.ended ??= ending
    this.pacer.epoch++
    this.teardown = new Job(this.releaseAll(this.ended))
    return yield* this.teardown.join()
  }

  private *releaseAll(ending: Ending): Task<Array<unknown>> {
    const failures: Array<unknown> = []
    function* attempt(task: Task<unknown> | undefined): Task<void> {
      try {
        if (task !== undefined) yield* task
      } catch (error) {
        failures.push(error)
      }
    }
    for (const job of Array.from(this.leases).flatMap((lease) => lease.end(ending))) yield* attempt(job.join())
    // An acquisition that was under way starts a release when it ends.
    while (this.jobs.size > 0) yield* this.jobs.settled()

    yield* attempt(this.stream.release(ending)?.join())
    // Any that are left could not be drained when they were released.
    for (const stream of Array.from(this.streams)) yield* attempt(stream.retire())
    for (const task of this.staging.close()) yield* attempt(task)
    yield* attempt(this.memory.close())
    // A fiber that waits on the whole context holds one of these events.
    yield* attempt(this.events.allReturned())
    for (const event of this.events.drain()) yield* attempt(this.destroyEvent(event))
    this.session.cores.delete(this)
    this.gone = true
    return failures
  }

  private *destroyEvent(event: number): Task<void> {
    yield* this.pacer.ready()
    if (this.exists()) this.call("cuEventDestroy_v2", event)
  }

  /** Other native code reset or destroyed the context. Everything in it is ended with no driver call. */
  private lose(): void {
    this.gone = this.lost = true
    this.ended = "its context was reset or destroyed"
    this.pacer.epoch++
    for (const stream of this.streams) stream.abandon()
    for (const lease of this.leases) lease.end(this.ended)
    this.stream.release(this.ended)
    this.session.cores.delete(this)
  }
}

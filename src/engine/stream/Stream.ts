/** A stream: its handle, its lifetime and the calls that queue work on it. Its parts number, admit and await that work. */
import { instance } from "../../errors/validate.js"
import { StreamFlag } from "../../native/cuda/constants.js"
import type { CallArgs, QuickCall } from "../../native/cuda/signatures.js"
import type { Core } from "../context/Core.js"
import { ContextResource, type Owner } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import { Admission } from "./Admission.js"
import { Progress } from "./Progress.js"
import { Waits } from "./Waits.js"

/** Handles up to this one stand for a default stream of whichever context is current. */
export const LAST_IMPLICIT_HANDLE = 2

export class StreamImpl extends ContextResource {
  readonly _tag = "CudaStream"
  readonly handle: bigint
  readonly progress: Progress
  readonly admission: Admission
  readonly waits: Waits
  /** The sequence number of the latest free queued here. */
  lastFree = 0
  /** Whether work that is still routed here after its release goes to the enclosing stream, instead of failing. */
  transient = false
  private handedOut = false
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
    this.handle = BigInt(raw)
    this.progress = new Progress(this)
    this.admission = new Admission(this)
    this.waits = new Waits(this)
    core.streams.add(this)
  }

  static create(core: Core, owner: Owner | undefined, priority: number): StreamImpl {
    const destroy = (handle: number) => core.session.api.cuStreamDestroy_v2(handle)
    const raw = core.calls.create("cuStreamCreateWithPriority", [StreamFlag.nonBlocking, priority], destroy)
    return new StreamImpl(core, owner, raw, priority, false)
  }

  /**
   * The sequence number to wait for, to cover all the work queued so far. What other native code queues through the
   * handle has no number, so if there may be any, only the next number is sure to come after it.
   */
  get sequenceOfAllWork(): number {
    const mayHaveForeignWork = this.borrowed || this.handedOut
    return mayHaveForeignWork ? this.progress.submitted + 1 : this.progress.submitted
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

  /** Makes a call about this stream, and gives its status. */
  status<N extends QuickCall>(name: N, args: CallArgs<N>): number {
    const { calls } = this.core
    return this.raw <= LAST_IMPLICIT_HANDLE ? calls.statusInContext(name, args) : calls.status(name, args)
  }

  /** Makes later work here wait, on the GPU, for another stream to reach `sequence`. */
  follow(other: StreamImpl, sequence: number): void {
    if (sequence <= other.progress.completed || sequence <= (this.followed.get(other) ?? 0)) return
    if (other.core !== this.core && !other.core.health.exists()) return
    const mark = other.progress.markFor(sequence)
    if (mark === undefined) return
    this.enqueue("cuStreamWaitEvent", this.raw, mark.event, 0)
    this.followed.set(other, mark.sequence)
  }

  /** Drains and destroys the stream. If it cannot be proved drained it keeps its handle and marks, to stay ordered. */
  *retire(): Task<void> {
    this.admission.checkNextLaunch()
    // The owner of a borrowed stream waits for its own work.
    yield* this.waits.drain(this.borrowed ? this.progress.submitted : this.sequenceOfAllWork)
    this.progress.advance(Infinity)
    this.core.streams.delete(this)
    if (yield* this.core.health.stillExists()) this.free()
  }

  override toJSON() {
    return { _id: this._tag, priority: this.priority, released: this.ended !== undefined }
  }

  protected override dispose(): Task<void> {
    return this.retire()
  }

  protected free(): void {
    if (!this.borrowed) this.core.calls.call("cuStreamDestroy_v2", this.raw)
  }
}

export const streamOf = (stream: unknown): StreamImpl => instance("stream", StreamImpl, "a CudaStream", stream)

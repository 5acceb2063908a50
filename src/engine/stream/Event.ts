import { ArgumentError } from "../../errors/thrown.js"
import { instance } from "../../errors/validate.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { ContextResource } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import { Prerequisites } from "./Prerequisites.js"
import type { StreamImpl } from "./Stream.js"
import type { Point } from "./Usage.js"

export class EventImpl extends ContextResource {
  readonly _tag = "CudaEvent"
  readonly handle: bigint
  /** Where it was last recorded, if that was on a stream. A wait follows this, so a later recording does not move it. */
  point: Point | undefined = undefined
  recorded = false
  /** What the work before its latest recording needs of other contexts. */
  private prerequisites = new Prerequisites()
  /** The work of its own context that comes before its latest recording. */
  private covered: ReadonlyArray<Point> = []

  constructor(
    readonly context: ContextImpl,
    readonly raw: number,
    readonly timing: boolean
  ) {
    super("event", context.core, context)
    this.handle = BigInt(raw)
  }

  /** The driver lets a pending event be destroyed, so the release only ever waits for the driver's lock. */
  override releasesInBackground(): boolean {
    return true
  }

  /** Records it after the work queued so far on the stream, which has just admitted work. */
  recordOn(stream: StreamImpl): void {
    this.assertLive()
    stream.enqueue("cuEventRecord", this.raw, stream.raw)
    this.point = [stream, stream.progress.submitted]
    this.recorded = true
    this.prerequisites = new Prerequisites().addAll(stream.collectPrerequisites())
    this.covered = [this.point]
    // A wait for the event uses the stream's next mark. Marking now keeps that wait from covering a later launch too.
    stream.progress.markFor(stream.progress.submitted)
  }

  /** Records it after the work queued so far on every stream of its context. The driver may be called. */
  recordOnContext(): void {
    const streams = Array.from(this.core.streams)
    this.covered = streams.map((stream) => [stream, stream.progress.submitted])
    for (const [{ progress }, sequence] of this.covered) progress.markFor(sequence)
    this.core.calls.call("cuCtxRecordEvent", this.core.raw, this.raw)
    this.point = undefined
    this.recorded = true
    this.prerequisites = this.core.hostResults.addPrerequisitesTo(new Prerequisites())
    for (const stream of streams) this.prerequisites.addAll(stream.prerequisites)
  }

  /** The handle, for a stream or context that is to wait for it. */
  rawFor(core: Core): number {
    if (core.session !== this.core.session) throw new ArgumentError("event", "must be on the same driver")
    if (core !== this.core) this.core.health.exists()
    this.assertCanHappen()
    return this.raw
  }

  /** Notes that the stream's later work waits for this event. */
  noteAwaitedBy(stream: StreamImpl): void {
    stream.prerequisites.addAll(this.prerequisites)
    if (this.core !== stream.core) for (const point of this.covered) stream.prerequisites.add(...point)
  }

  /** Whether the latest recording has happened. It fails if the work before it needed work that died. */
  *hasHappened(): Task<boolean> {
    yield* this.ready()
    this.assertCanHappen()
    if (!this.core.completion.isDone("event", this.raw)) return false
    yield* this.prerequisites.confirm()
    return true
  }

  /** Waits until the latest recording has happened. */
  *happened(): Task<void> {
    const { core, point, prerequisites } = this
    yield* this.ready()
    yield* prerequisites.confirm()
    if (point !== undefined) yield* point[0].waits.reach(point[1])
    // Other native code may have recorded it through its handle.
    if (this.ended !== undefined || this.point !== point || core.completion.isDone("event", this.raw)) return
    yield core.events.until(this.raw, () => this.assertCanHappen())
  }

  override toJSON() {
    return { _id: this._tag, timing: this.timing, released: this.ended !== undefined }
  }

  /** Throws if it is released, or if it is known that a wait for it would never end. */
  protected assertCanHappen(): void {
    this.assertLive()
  }

  protected free(): void {
    this.core.calls.call("cuEventDestroy_v2", this.raw)
  }
}

export const eventOf = (event: unknown, argument = "event"): EventImpl =>
  instance(argument, EventImpl, "a CudaEvent", event)

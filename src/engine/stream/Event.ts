import { ArgumentError } from "../../errors/thrown.js"
import type { CudaEvent } from "../../resources/CudaEvent.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { ContextResource } from "../Resource.js"
import type { StreamImpl } from "./Stream.js"
import type { Task } from "../scheduling/task.js"
import type { Point } from "./Usage.js"
import { instance } from "../../errors/validate.js"

export class EventImpl extends ContextResource implements CudaEvent {
  readonly _tag = "CudaEvent"
  readonly handle: bigint
  /** Where it was last recorded, if that was on a stream. A wait follows this, so a later recording does not move it. */
  point: Point | undefined = undefined
  recorded = false

  constructor(
    readonly context: ContextImpl,
    readonly raw: number,
    readonly timing: boolean
  ) {
    super("event", context.core, context)
    this.handle = BigInt(raw)
  }

  /** The driver lets a pending event be destroyed, so the release only ever waits for the driver's lock. */
  override get wouldWait(): boolean {
    return true
  }

  /** The stream has just admitted work. */
  recordOn(stream: StreamImpl): void {
    this.assertLive()
    stream.enqueue("cuEventRecord", this.raw, stream.raw)
    this.point = [stream, stream.submitted]
    this.recorded = true
    // A launch after this must not come between the event and the mark that a wait for it uses.
    stream.markFor(stream.submitted)
  }

  /** The handle, for a stream or context that is to wait for it. */
  rawFor(core: Core): number {
    if (core.session !== this.core.session) throw new ArgumentError("event", "must be on the same driver")
    if (core !== this.core) this.core.exists()
    this.assertLive()
    return this.raw
  }

  *happened(): Task<void> {
    const { core, point } = this
    yield* this.ready()
    if (point !== undefined) yield* point[0].reach(point[1])
    // Other native code may have recorded it through its handle.
    if (this.ended !== undefined || this.point !== point || core.events.isDone(this.raw)) return
    yield core.events.until(this.raw, () => this.assertLive())
  }

  toJSON() {
    return { _id: this._tag, timing: this.timing, released: this.ended !== undefined }
  }

  protected free(): void {
    this.core.call("cuEventDestroy_v2", this.raw)
  }
}

export const eventOf = (event: CudaEvent, argument = "event"): EventImpl =>
  instance(argument, EventImpl, "a CudaEvent", event)

/**
 * A download keeps a few pieces in flight, so that the GPU fills one slot while this thread empties another. It claims
 * its buffer until its last piece is queued, so that other work sees it as one operation.
 */
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { Prerequisites } from "../stream/Prerequisites.js"
import type { Route } from "../stream/Route.js"
import { arrayToFill } from "./hostAllocation.js"
import type { DeviceRange } from "./ranges.js"
import { type Piece, SERIAL_PIECE_BYTES, StagedCopy } from "./StagedCopy.js"
import type { HostArray } from "./types.js"

export class StagedDownload {
  private readonly core: Core
  private readonly copy: StagedCopy
  /** Oldest first. */
  private readonly inFlight: Array<Piece> = []

  constructor(
    route: Route | undefined,
    private readonly buffer: DeviceRange,
    /** Without one, a new array is made. */
    private array: HostArray | undefined
  ) {
    this.core = buffer.context.core
    this.copy = new StagedCopy(route, buffer, "down")
  }

  /** Ends when the array is filled, and gives it. */
  *run(): Task<HostArray> {
    const { buffer, copy, core, inFlight } = this
    try {
      const whole = buffer.usage.isSettledFor(core) ? copy.wholeNow() : undefined
      if (whole === undefined) yield* this.queuePieces()
      else this.queue(whole)
      while (inFlight.length > 0) yield* this.receiveOldest()
      return this.takeArray()
    } finally {
      for (const piece of inFlight) copy.finish(piece)
    }
  }

  private *queuePieces(): Task<void> {
    const { copy, core, inFlight } = this
    const { byteLength, isVariable, usage } = this.buffer
    // A variable's kernels may write it, though their launches only read its module.
    yield* usage.claim(isVariable)
    try {
      if (!usage.isSettledFor(core)) yield* usage.addPrerequisitesTo(new Prerequisites(), core).confirm()
      for (let offset = 0; offset < byteLength;) {
        const piece = yield* inFlight.length === 0 ? copy.next(offset) : copy.another(offset)
        if (piece === undefined) yield* this.receiveOldest()
        else this.queue(piece)
        offset += piece?.bytes ?? 0
      }
    } finally {
      usage.releaseClaim(isVariable)
    }
  }

  /** A new array is made only once a piece is queued, so that making it overlaps the GPU's work. */
  private takeArray(): HostArray {
    return (this.array ??= arrayToFill(this.buffer.type, this.buffer.length))
  }

  private queue(piece: Piece): void {
    this.inFlight.push(piece)
    this.copy.enqueue(piece)
  }

  private *receiveOldest(): Task<void> {
    const { copy, core, inFlight } = this
    const piece = inFlight[0] as Piece
    const array = this.takeArray()
    yield* piece.slot.stream.waits.reach(piece.slot.sequence)
    if (piece.bytes >= SERIAL_PIECE_BYTES) yield* core.pacer.yieldIfOverdue()
    // A reset may have freed the slot.
    core.health.assertHealthyUnlessLocked()
    copy.copyOnHost(piece, array)
    inFlight.shift()
    copy.finish(piece)
  }
}

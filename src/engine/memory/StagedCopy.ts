/** One upload or download of an ordinary typed array, piece by piece through staging slots. */
import { performance } from "node:perf_hooks"
import { ArgumentError, PlainError } from "../../errors/thrown.js"
import type { HostCopier } from "../../native/Backend.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { issue } from "../stream/Command.js"
import { directStreamFor, type Route } from "../stream/Route.js"
import type { DeviceRange } from "./ranges.js"
import type { Slot } from "./SizeClass.js"
import type { HostArray } from "./types.js"

/** From this size on, a copy is worth sharing between threads. So are the page faults of a new array. */
const PARALLEL_BYTES = 256 * 1024
/** What this thread copies alone between two looks at the clock. Fresh pages make that slow. */
export const SERIAL_PIECE_BYTES = 2 ** 20
/** Shared pieces start small, so that the GPU starts early, and are then sized to take about this long. */
const PIECE_MS = 0.6
const MIN_SHARED_PIECE_BYTES = 2 * 2 ** 20

export interface Piece {
  readonly slot: Slot
  readonly offset: number
  readonly bytes: number
}

const pieceIn = (slot: Slot, offset: number, wanted: number): Piece => ({
  slot,
  offset,
  bytes: Math.min(wanted, slot.sizeClass.limits.slotBytes)
})

export class StagedCopy {
  private readonly core: Core
  private readonly copier: HostCopier | undefined
  private threadsAreReady = false
  private sharedBytes = MIN_SHARED_PIECE_BYTES

  constructor(
    private readonly route: Route | undefined,
    private readonly buffer: DeviceRange,
    private readonly direction: "up" | "down"
  ) {
    this.core = buffer.context.core
    this.copier = buffer.byteLength >= PARALLEL_BYTES ? buffer.context.device.backend.copier : undefined
  }

  /** The whole of a small copy as one piece, if nothing has to be waited for. It needs no claim on the buffer. */
  wholeNow(): Piece | undefined {
    const { byteLength: bytes, isVariable, usage } = this.buffer
    const stream = directStreamFor(this.route, this.core)
    if (bytes === 0 || stream === undefined || !usage.isUnclaimed(this.direction === "up" || isVariable))
      return undefined
    this.warmThreads()
    const slot = this.core.staging.takeNow(stream, bytes)
    return slot && { slot, offset: 0, bytes }
  }

  /** The piece at `offset`, at a moment when its stream admits it. */
  *next(offset: number): Task<Piece> {
    const wanted = this.bytesWantedAt(offset)
    return pieceIn(yield* this.core.staging.take(this.route, this.buffer.usage, wanted), offset, wanted)
  }

  /** `next` for a copy that holds slots already. It gives nothing if no more are free. */
  *another(offset: number): Task<Piece | undefined> {
    const wanted = this.bytesWantedAt(offset)
    const slot = yield* this.core.staging.takeAnother(this.route, wanted)
    return slot && pieceIn(slot, offset, wanted)
  }

  /** Reads one piece of an upload and queues it. */
  send(piece: Piece, array: HostArray): void {
    try {
      this.copyOnHost(piece, array)
      this.enqueue(piece)
    } finally {
      this.finish(piece)
    }
  }

  finish({ slot }: Piece): void {
    slot.sizeClass.giveBack(slot)
  }

  /** Queues the copy between the slot and the device. */
  enqueue({ bytes, offset, slot }: Piece): void {
    const { buffer, direction } = this
    const { stream } = slot
    const isLast = offset + bytes === buffer.byteLength
    // Until its last piece, an upload leaves some of the old contents, and so whatever spoiled them.
    const access = direction === "up" && isLast ? buffer.overwrite() : buffer.access(direction === "up")
    issue(stream, {
      context: buffer.context,
      accesses: [access],
      issue() {
        if (direction === "up")
          stream.enqueue("cuMemcpyHtoDAsync_v2", buffer.raw + offset, slot.address, bytes, stream.raw)
        else stream.enqueue("cuMemcpyDtoHAsync_v2", slot.address, buffer.raw + offset, bytes, stream.raw)
        slot.sequence = stream.progress.submitted
      }
    })
    if (bytes < buffer.byteLength) stream.progress.markFor(slot.sequence)
    if (direction === "up" && isLast) stream.admission.markBeforeNextLaunchIfShared()
  }

  /** Copies between the slot and the array. No JavaScript runs between the check and the end of the copy. */
  copyOnHost({ bytes, offset, slot }: Piece, array: HostArray): void {
    const { buffer, direction } = this
    const { library } = this.core.session
    if (array.byteLength < buffer.byteLength) {
      throw new ArgumentError("array", "was detached or shrunk during the copy. Leave it alone until the effect ends")
    }
    if (this.copier === undefined || !this.threadsAreReady || bytes < PARALLEL_BYTES) {
      const part = new Uint8Array(array.buffer, array.byteOffset + offset, bytes)
      return direction === "up" ? library.heap.write(slot.address, part) : library.heap.read(slot.address, part)
    }
    const address = library.addressOf(array.buffer) + array.byteOffset + offset
    const started = performance.now()
    try {
      if (direction === "up") this.copier.copy(slot.address, address, bytes)
      else this.copier.copy(address, slot.address, bytes)
    } catch (cause) {
      throw new PlainError("DriverRuntimeFailure", {
        message: `A copy thread failed: ${String(cause)}. Run the copy again.`
      })
    }
    const fitting = Math.min(
      (bytes * PIECE_MS) / (performance.now() - started),
      2 * this.sharedBytes,
      buffer.byteLength / 4
    )
    this.sharedBytes = Math.max(MIN_SHARED_PIECE_BYTES, Math.floor(fitting / 2 ** 20) * 2 ** 20)
  }

  private warmThreads(): void {
    this.threadsAreReady = this.copier?.warm(this.buffer.byteLength) === true
  }

  private bytesWantedAt(offset: number): number {
    this.warmThreads()
    return Math.min(this.buffer.byteLength - offset, this.threadsAreReady ? this.sharedBytes : SERIAL_PIECE_BYTES)
  }
}

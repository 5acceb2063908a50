/** Uploads and downloads of ordinary typed arrays, piece by piece through staging slots. */
import { performance } from "node:perf_hooks"
import { ArgumentError, PlainError } from "../../errors/thrown.js"
import type { HostCopier } from "../../native/Backend.js"
import type { Task } from "../scheduling/task.js"
import { issue } from "../stream/Command.js"
import type { StreamImpl } from "../stream/Stream.js"
import type { DeviceRange } from "./ranges.js"
import type { Slot } from "./SizeClass.js"
import type { HostArray } from "./types.js"

/** From this size on, a copy is worth sharing between threads. */
const PARALLEL_BYTES = 4 * 2 ** 20
/** What this thread copies alone between two looks at the clock. Fresh pages make that slow. */
const SERIAL_PIECE_BYTES = 2 ** 20
/** Shared pieces start small, so that the GPU starts early, and are then sized to take about this long. */
const PIECE_MS = 0.6
const MIN_SHARED_PIECE_BYTES = 2 * 2 ** 20

interface Piece {
  readonly slot: Slot
  readonly offset: number
  readonly bytes: number
}

class Transfer {
  private readonly copier: HostCopier | undefined
  private sharedBytes = MIN_SHARED_PIECE_BYTES

  constructor(
    private readonly stream: StreamImpl,
    private readonly buffer: DeviceRange,
    private readonly array: HostArray,
    private readonly direction: "up" | "down"
  ) {
    this.copier = buffer.byteLength >= PARALLEL_BYTES ? buffer.context.device.backend.copier : undefined
  }

  /** The piece at `offset`, at a moment when the stream admits it. */
  *next(offset: number, mayWait: boolean): Task<Piece | undefined> {
    if (offset > 0 && this.direction === "up") yield* this.stream.core.pacer.yieldIfOverdue()
    const parallel = this.copier?.warm() === true
    const wanted = Math.min(this.buffer.byteLength - offset, parallel ? this.sharedBytes : SERIAL_PIECE_BYTES)
    const slot = yield* this.stream.core.staging.take(this.stream, this.buffer.usage, wanted, mayWait)
    return slot === undefined ? undefined : { slot, offset, bytes: Math.min(wanted, slot.bytes.length) }
  }

  /** Reads one piece of an upload and queues it. */
  send(piece: Piece): void {
    try {
      this.copyOnHost(piece)
      this.enqueue(piece)
    } finally {
      this.finish(piece)
    }
  }

  finish({ slot }: Piece): void {
    slot.sizeClass.giveBack(this.stream, slot)
  }

  /** Queues the copy between the slot and the device. */
  enqueue({ bytes, offset, slot }: Piece): void {
    const { buffer, direction, stream } = this
    issue(stream, {
      context: buffer.context,
      accesses: [buffer.access(direction === "up")],
      issue() {
        if (direction === "up")
          stream.enqueue("cuMemcpyHtoDAsync_v2", buffer.raw + offset, slot.address, bytes, stream.raw)
        else stream.enqueue("cuMemcpyDtoHAsync_v2", slot.address, buffer.raw + offset, bytes, stream.raw)
        slot.sequence = stream.progress.submitted
      }
    })
    if (bytes < buffer.byteLength) stream.progress.markFor(slot.sequence)
  }

  /** Copies between the slot and the array. No JavaScript runs between the check and the end of the copy. */
  copyOnHost({ bytes, offset, slot }: Piece): void {
    const { array, buffer, direction } = this
    if (array.byteLength < buffer.byteLength) {
      throw new ArgumentError("array", "was detached or shrunk during the copy. Leave it alone until the effect ends")
    }
    if (this.copier === undefined || bytes <= SERIAL_PIECE_BYTES) {
      const part = new Uint8Array(array.buffer, array.byteOffset + offset, bytes)
      return direction === "up" ? slot.bytes.set(part) : part.set(slot.bytes.subarray(0, bytes))
    }
    const address = buffer.context.session.library.addressOf(array.buffer) + array.byteOffset + offset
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
}

/** The whole of a small upload in one step, unless there is something to wait for. */
export const uploadNow = (stream: StreamImpl, buffer: DeviceRange, array: HostArray): boolean => {
  const bytes = buffer.byteLength
  const slot = bytes === 0 ? undefined : stream.core.staging.takeNow(stream, bytes)
  if (slot === undefined) return false
  new Transfer(stream, buffer, array, "up").send({ slot, offset: 0, bytes })
  stream.admission.markBeforeNextLaunchIfShared()
  return true
}

/** Ends when the array has been read, which may be before the GPU has the data. */
export function* upload(stream: StreamImpl, buffer: DeviceRange, array: HostArray): Task<void> {
  const transfer = new Transfer(stream, buffer, array, "up")
  for (let offset = 0; offset < buffer.byteLength;) {
    const piece = yield* transfer.next(offset, true)
    if (piece === undefined) continue
    transfer.send(piece)
    offset += piece.bytes
  }
  stream.admission.markBeforeNextLaunchIfShared()
}

/** Keeps a few pieces in flight, so that the GPU fills one slot while this thread empties another. */
export function* download(stream: StreamImpl, buffer: DeviceRange, array: HostArray): Task<void> {
  const transfer = new Transfer(stream, buffer, array, "down")
  const pieces: Array<Piece> = []
  try {
    for (let offset = 0; offset < buffer.byteLength || pieces.length > 0;) {
      const piece = offset < buffer.byteLength ? yield* transfer.next(offset, pieces.length === 0) : undefined
      const oldest = pieces[0]
      if (piece !== undefined) {
        pieces.push(piece)
        transfer.enqueue(piece)
        offset += piece.bytes
      } else if (oldest !== undefined) {
        yield* stream.waits.reach(oldest.slot.sequence)
        if (oldest.bytes >= SERIAL_PIECE_BYTES) yield* stream.core.pacer.yieldIfOverdue()
        // Work that died in a reset or a fault counts as finished, but never filled the slot.
        const { health } = stream.core
        if (health.lost || health.fault !== undefined) health.assertNotFaulted()
        transfer.copyOnHost(oldest)
        pieces.shift()
        transfer.finish(oldest)
      }
    }
  } finally {
    for (const piece of pieces) transfer.finish(piece)
  }
}

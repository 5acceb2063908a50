/**
 * Lets other processes see which of a context's exports still exist. The driver cannot say: it reuses memory and
 * handles, so the handle of something released may open whatever took its place. Each export therefore has a slot in a
 * block of device memory that importers can read, and the slot holds a random token until the export is released.
 */
import { randomInt } from "node:crypto"
import { PlainError } from "../../errors/thrown.js"
import type { Core } from "../context/Core.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { admittedStream } from "../stream/Route.js"
import { allocateExportable, type ExportableMemory } from "./driverHandles.js"
import type { Origin } from "./handles.js"

/** The driver shares memory in blocks of this size. With one to itself, the table is mapped and unmapped on its own. */
export const TABLE_BYTES = 2 ** 21

export const SLOT_BYTES = 4

export const SLOTS = TABLE_BYTES / SLOT_BYTES

const NO_TOKEN = 0

/** One export's place in the table. */
export interface Entry {
  readonly table: ExportableMemory
  readonly slot: number
  readonly token: number
  /** The sequence number, on the context's own stream, of the work that writes the token. */
  readonly written: number
  /** Whether a handle with this token has been given out. */
  isPublished: boolean
}

export class ExportTable {
  private allocating: Job<ExportableMemory> | undefined = undefined
  private readonly freeSlots: Array<number> = []
  private slotsUsed = 0

  constructor(private readonly core: Core) {}

  /** Takes a slot, and queues the write of a new token to it. */
  *add(): Task<Entry> {
    if (this.allocating === undefined || this.allocating.state === "failed") {
      this.allocating = new Job(allocateExportable(this.core, TABLE_BYTES))
    }
    const table = yield* this.allocating.join()
    const slot = this.takeSlot()
    const token = randomInt(NO_TOKEN + 1, 2 ** 32)
    try {
      return { table, slot, token, written: yield* this.write(table, slot, token), isPublished: false }
    } catch (error) {
      this.freeSlots.push(slot)
      throw error
    }
  }

  /** Waits until importers can see the token, and gives what they need to find it. */
  *publish(entry: Entry, driverHandle: Uint8Array): Task<Origin> {
    const { device, stream } = this.core
    const { slot, table, token, written } = entry
    yield* stream.waits.reach(written)
    entry.isPublished = true
    return { pid: process.pid, device: device.uuid, table: table.driverHandle, slot, token, driverHandle }
  }

  /** Gives the slot back. When this ends, no handle with its token can be imported. */
  *remove({ isPublished, slot, table }: Entry): Task<void> {
    const { health, stream } = this.core
    if (isPublished && (yield* health.stillExists()))
      yield* stream.waits.drain(yield* this.write(table, slot, NO_TOKEN))
    this.freeSlots.push(slot)
  }

  /** Call once the context's work is done. */
  *close(): Task<void> {
    const { allocating, core } = this
    this.allocating = undefined
    if (allocating?.state !== "succeeded" || !(yield* core.health.stillExists())) return
    yield* core.calls.slow("cuMemFree_v2", allocating.value.address)
  }

  private takeSlot(): number {
    if (this.freeSlots.length > 0 || this.slotsUsed < SLOTS) return this.freeSlots.pop() ?? this.slotsUsed++
    throw new PlainError("OutOfMemory", {
      message: `A context can have ${SLOTS} shareable buffers and events at once. Release some, or share slices of fewer buffers.`
    })
  }

  /** Every write goes to the context's own stream, so those to one slot stay in order. It gives the sequence number. */
  private *write(table: ExportableMemory, slot: number, token: number): Task<number> {
    const stream = yield* admittedStream(undefined, this.core)
    stream.enqueue("cuMemsetD32Async", table.address + slot * SLOT_BYTES, token, 1, stream.raw)
    const sequence = stream.progress.submitted
    // Marking now keeps a wait for the write from covering a later kernel too.
    stream.progress.markFor(sequence)
    return sequence
  }
}

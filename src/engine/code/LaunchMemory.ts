/** Memory with a known address for launch blocks. A buffer of its own would cost each more than its launch does. */
import type { Library } from "../../native/Backend.js"
import { alignUp } from "./packing.js"

/** A slab is collected with the last block that is in it. */
const SLAB_BYTES = 32 * 1024
const MAX_SHARED_BYTES = 4096

export interface Space {
  readonly view: DataView
  readonly address: number
}

export class LaunchMemory {
  private slab = new ArrayBuffer(0)
  private slabAddress = 0
  private usedBytes = 0

  constructor(private readonly library: Library) {}

  /** Zeroed memory, aligned to 16 bytes. */
  take(bytes: number): Space {
    if (bytes > MAX_SHARED_BYTES) {
      const buffer = new ArrayBuffer(bytes)
      return { view: new DataView(buffer), address: this.library.addressOf(buffer) }
    }
    if (this.usedBytes + bytes > this.slab.byteLength) {
      this.slab = new ArrayBuffer(SLAB_BYTES)
      this.slabAddress = this.library.addressOf(this.slab)
      this.usedBytes = 0
    }
    const offset = this.usedBytes
    this.usedBytes = alignUp(offset + bytes, 16)
    return { view: new DataView(this.slab, offset, bytes), address: this.slabAddress + offset }
  }
}

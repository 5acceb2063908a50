import { asBuffer } from "./steps.js"
import { ImageError } from "./types.js"

const cure = "Copy or build the file again, and read it as bytes, not as text."

/** Little-endian reads of a binary image, where a read past the end is an `ImageError`. */
export class Reader {
  readonly bytes: Buffer
  /** The end of the furthest range claimed so far. */
  extent = 0

  constructor(
    bytes: Uint8Array,
    private readonly label: string
  ) {
    this.bytes = asBuffer(bytes)
  }

  /** Checks that a range which the image declares is really there. */
  claim(what: string, offset: number, size: number): void {
    const end = offset + size
    if (end > this.bytes.length) {
      throw new ImageError(
        `The ${this.label} is truncated or damaged: ${what} should end at byte ${end}, but there are only ${this.bytes.length} bytes. ${cure}`
      )
    }
    if (end > this.extent) this.extent = end
  }

  damaged(why: string): ImageError {
    return new ImageError(`The ${this.label} is damaged: ${why}. ${cure}`)
  }

  u8(offset: number): number {
    return this.read(offset, 1)
  }

  u16(offset: number): number {
    return this.read(offset, 2)
  }

  u32(offset: number): number {
    return this.read(offset, 4)
  }

  /** Inexact above 2^53, which is past the end of any image either way. */
  u64(offset: number): number {
    return this.read(offset, 4) + this.read(offset + 4, 4) * 2 ** 32
  }

  private read(offset: number, size: number): number {
    this.claim("a field", offset, size)
    return this.bytes.readUIntLE(offset, size)
  }
}

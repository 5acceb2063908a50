/** Made-up addresses for JavaScript buffers. Like a real address, one does not keep its buffer alive. */
import type { HostHeap } from "../native/ffi/hostHeap.js"
import { roundUp } from "./model.js"
import { rangeAt } from "./search.js"

const PAGE = 4096
/** What malloc puts before a large block, so that no buffer is page-aligned by luck. */
const HEADER = 16

interface Region {
  readonly base: number
  readonly bytes: number
  buffer: WeakRef<ArrayBufferLike>
}

export class HostMemory implements HostHeap {
  private readonly known = new WeakMap<ArrayBufferLike, Region>()
  private regions: Array<Region> = []
  /** The heap's live allocations, by address. */
  private readonly allocations = new Map<number, ArrayBuffer>()
  private next = 2 ** 47
  private sweepAt = 1024

  addressOf(buffer: ArrayBufferLike): number {
    const known = this.known.get(buffer)
    if (known !== undefined && known.bytes >= buffer.byteLength) return known.base
    if (this.regions.length >= this.sweepAt) {
      this.regions = this.regions.filter((region) => region.buffer.deref() !== undefined)
      this.sweepAt = 1024 + 2 * this.regions.length
    }
    const region = { base: this.next + HEADER, bytes: buffer.byteLength, buffer: new WeakRef(buffer) }
    this.next += roundUp(HEADER + region.bytes, PAGE) + PAGE
    this.known.set(buffer, region)
    this.regions.push(region)
    return region.base
  }

  /** Gives a buffer the address of the detached one whose memory it has. */
  moveAddress(detached: ArrayBuffer, renewed: ArrayBuffer): void {
    const region = this.known.get(detached)
    if (region === undefined) return
    region.buffer = new WeakRef(renewed)
    this.known.set(renewed, region)
  }

  allocate(bytes: number): number {
    const buffer = new ArrayBuffer(bytes)
    const address = this.addressOf(buffer)
    this.allocations.set(address, buffer)
    return address
  }

  free(address: number): void {
    const buffer = this.allocations.get(address)
    if (buffer === undefined) throw new Error(`The heap was asked to free ${address}, which it did not allocate`)
    this.allocations.delete(address)
    // Detaching it makes any later use an error.
    structuredClone(buffer, { transfer: [buffer] })
  }

  read(address: number, target: Uint8Array): void {
    target.set(this.expect(address, target.length))
  }

  write(address: number, source: Uint8Array): void {
    this.expect(address, source.length).set(source)
  }

  readString(address: number): string {
    const bytes = this.expect(address)
    return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)))
  }

  /** `bytes` at the address, or all up to the end of its buffer. A string says why they are not there. */
  find(address: number, bytes?: number): Uint8Array | string {
    const region = rangeAt(this.regions, address)
    if (region === undefined || address > region.base + region.bytes) return "is in no live buffer"
    const buffer = region.buffer.deref()
    if (buffer === undefined) return "is in a buffer that was garbage collected"
    const offset = address - region.base
    const length = bytes ?? region.bytes - offset
    if (offset + length > region.bytes) return `runs past the end of its ${region.bytes}-byte buffer`
    if (offset + length > buffer.byteLength) return "is in a buffer that was detached or shrunk"
    return length === 0 ? new Uint8Array(0) : new Uint8Array(buffer, offset, length)
  }

  /** As `find`, where the real process would crash. */
  private expect(address: number, bytes?: number): Uint8Array {
    const found = this.find(address, bytes)
    if (typeof found === "string") throw new Error(`Host address ${address} ${found}`)
    return found
  }
}

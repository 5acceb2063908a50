/** Device memory: addresses, and the bytes behind them. */
import { Status } from "../errors/status.js"
import { readU64 } from "../native/cuda/structs.js"
import { type Context, type Device, hex, type MemoryPool, refuse, type TexelEntity, type Usable } from "./model.js"
import type { DeviceMemory, Segment } from "./ptx/types.js"
import { rangeAt } from "./search.js"

/** Fresh memory reads as NaN in every floating-point type, and as a large number in every integer type. */
const POISON = 0x7ffd7ffd
/** Unmapped addresses after each allocation, so that an overrun does not land in the next. */
const GAP = 2 ** 20
const LARGEST_WHOLE = 2 ** 30
const PIECE = 2 ** 24
/** The host's addresses start at twice this, which leaves room for allocations. */
const END_OF_RESERVATIONS = 2 ** 46

/** Repeats a little-endian word, in step with the start of the array's buffer. */
const paint = (bytes: Uint8Array, word: number): void => {
  const start = bytes.byteOffset
  const head = Math.min(bytes.length, (4 - (start % 4)) % 4)
  const words = Math.floor((bytes.length - head) / 4)
  const paintByte = (index: number) => (bytes[index] = word >>> (8 * ((start + index) % 4)))
  for (let index = 0; index < head; index++) paintByte(index)
  if (words > 0) new Uint32Array(bytes.buffer, start + head, words).fill(word)
  for (let index = head + 4 * words; index < bytes.length; index++) paintByte(index)
}

const hasWordBetween = (bytes: Uint8Array, least: number, most: number): boolean => {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  for (let offset = 0; offset + 8 <= bytes.length; offset += 8) {
    const word = readU64(view, offset)
    if (word >= least && word <= most) return true
  }
  return false
}

/** A range of addresses that one allocation after another occupies. */
export interface Block {
  readonly base: number
  readonly capacity: number
  /** The first is in place. Each later one takes over when a stream reaches the free of the one before. */
  readonly tenants: Array<Allocation>
  /** The size of the latest tenant to leave. */
  vacatedBytes: number
}

export type Owner =
  | { readonly kind: "plain" | "variable" | "array"; readonly context: Context }
  /** Page-locked memory that is mapped to the device. A string says why its bytes are gone. */
  | { readonly kind: "host"; readonly context: Context; readonly bytes: () => Uint8Array | string }
  /** Another machine's memory. `opens` counts the times that the context has opened it and not yet closed it. */
  | { readonly kind: "imported"; readonly context: Context; readonly source: Allocation; opens: number }
  | { readonly kind: "virtual"; readonly device: Device }
  | { readonly kind: "pool"; readonly pool: MemoryPool }

export class Allocation implements Usable {
  pending = 0
  state: Usable["state"] = "live"
  /** Whether a free has been asked for, though no stream may have reached it. */
  freed = false
  /** For mapped host memory, how many times work has reached its bytes. */
  hostVisits = 0
  readonly base: number
  readonly device: Device
  /** A piece that nothing has read yet is only the word that fills it. */
  private readonly pieces = new Map<number, Segment | number>()

  constructor(
    readonly block: Block,
    public bytes: number,
    readonly owner: Owner
  ) {
    this.base = block.base
    this.device = owner.kind === "virtual" ? owner.device : (owner.kind === "pool" ? owner.pool : owner.context).device
  }

  get description(): string {
    const what = this.owner.kind === "imported" ? "import" : "allocation"
    return `the ${this.bytes}-byte ${what} at ${hex(this.base)} on device ${this.device.ordinal}`
  }

  holds(address: number): boolean {
    return address >= this.base && address < this.base + this.bytes
  }

  /** Whether any aligned 64 bits of it are a number from `least` to `most`. */
  hasWordBetween(least: number, most: number): boolean {
    const { owner } = this
    if (owner.kind === "imported") return owner.source.hasWordBetween(least, most)
    const parts =
      owner.kind === "host"
        ? [owner.bytes()]
        : Array.from(this.pieces.values(), (piece) => (typeof piece === "number" ? piece : piece.bytes))
    return parts.some((part) => part instanceof Uint8Array && hasWordBetween(part, least, most))
  }

  /** Whether kernels of the context can reach it. */
  visibleTo(context: Context): boolean {
    const { owner } = this
    if (owner.kind === "pool") return this.device === context.device || owner.pool.access.has(context.device)
    if (owner.kind === "virtual") return this.device === context.device
    return owner.context === context || context.peers.has(owner.context)
  }

  segmentAt(address: number): Segment {
    if (this.owner.kind === "host") return this.hostSegment(this.owner.bytes())
    if (this.owner.kind === "imported") return this.importedSegment(this.owner.source, address)
    const index = Math.floor((address - this.base) / this.pieceBytes)
    const piece = this.pieces.get(index) ?? POISON
    if (typeof piece !== "number") return piece
    const segment = { base: this.base + index * this.pieceBytes, bytes: new Uint8Array(this.lengthOf(index)) }
    if (piece !== 0) paint(segment.bytes, piece)
    this.pieces.set(index, segment)
    return segment
  }

  /** Visits the contiguous parts of a range, each with its offset in the range. */
  visit(address: number, bytes: number, visitor: (part: Uint8Array, offset: number) => void): void {
    for (let offset = 0; offset < bytes;) {
      const segment = this.segmentAt(address + offset)
      const start = address + offset - segment.base
      const part = segment.bytes.subarray(start, start + bytes - offset)
      visitor(part, offset)
      offset += part.length
    }
  }

  fill(address: number, bytes: number, word: number): void {
    const { owner } = this
    if (owner.kind === "imported") return owner.source.fill(owner.source.base + address - this.base, bytes, word)
    const end = address - this.base + bytes
    for (let offset = address - this.base; offset < end;) {
      const index = Math.floor(offset / this.pieceBytes)
      const length = Math.min(end, (index + 1) * this.pieceBytes) - offset
      if (length === this.lengthOf(index) && owner.kind !== "host") this.pieces.set(index, word)
      else this.visit(this.base + offset, length, (part) => paint(part, word))
      offset += length
    }
  }

  /** Adds poisoned memory at its end. */
  grow(bytes: number): void {
    const old = Array.from(this.pieces, ([index, piece]) => ({
      piece,
      offset: index * this.pieceBytes,
      length: this.lengthOf(index)
    }))
    this.pieces.clear()
    this.bytes = bytes
    for (const { length, offset, piece } of old) {
      if (typeof piece === "number") this.fill(this.base + offset, length, piece)
      else if (length === this.pieceBytes) this.pieces.set(offset / length, piece)
      else this.visit(piece.base, length, (part, at) => part.set(piece.bytes.subarray(at, at + part.length)))
    }
  }

  /** Gives the host its memory back. */
  discard(): void {
    this.state = "released"
    this.freed = true
    this.pieces.clear()
  }

  private get pieceBytes(): number {
    return this.bytes > LARGEST_WHOLE ? PIECE : this.bytes
  }

  private hostSegment(bytes: Uint8Array | string): Segment {
    this.hostVisits++
    if (typeof bytes !== "string") return { base: this.base, bytes }
    return refuse(Status.ILLEGAL_ADDRESS, `work used mapped host memory that ${bytes}`)
  }

  /** The source's own bytes, at this machine's addresses. */
  private importedSegment(source: Allocation, address: number): Segment {
    const shift = source.base - this.base
    const { base, bytes } = source.segmentAt(address + shift)
    return { base: base - shift, bytes }
  }

  private lengthOf(index: number): number {
    return Math.min(this.pieceBytes, this.bytes - index * this.pieceBytes)
  }
}

/** Blocks come in powers of two, so that a freed address is soon given out again. */
export const capacityFor = (bytes: number): number => 2 ** Math.ceil(Math.log2(Math.max(bytes, 512)))

export class AddressSpace {
  /** In order of allocation. */
  readonly live = new Set<Allocation>()
  private readonly blocks: Array<Block> = []
  private readonly vacant = new Map<number, Array<Block>>()
  private next = 2 ** 44

  constructor(private readonly findTexelObject: (handle: number) => TexelEntity | undefined) {}

  /** `block`, if given, is one whose tenants are all about to leave. */
  allocate(bytes: number, owner: Owner, block: Block = this.vacantBlock(capacityFor(bytes))): Allocation {
    const allocation = new Allocation(block, bytes, owner)
    block.tenants.push(allocation)
    this.live.add(allocation)
    return allocation
  }

  release(allocation: Allocation): void {
    if (!this.live.delete(allocation)) return
    const { block } = allocation
    allocation.discard()
    block.tenants.splice(block.tenants.indexOf(allocation), 1)
    block.vacatedBytes = allocation.bytes
    if (block.tenants.length === 0 && allocation.owner.kind !== "virtual") this.unreserve(block)
  }

  /** Addresses with no memory behind them, if so many are left. */
  reserve(bytes: number): Block | undefined {
    const capacity = capacityFor(bytes)
    const isThereRoom = this.next + capacity <= END_OF_RESERVATIONS || (this.vacant.get(capacity)?.length ?? 0) > 0
    return isThereRoom ? this.vacantBlock(capacity) : undefined
  }

  unreserve(block: Block): void {
    this.vacant.get(block.capacity)!.push(block)
  }

  /** The allocation that a call made now means by this address. */
  named(address: number): Allocation | undefined {
    const allocation = rangeAt(this.blocks, address)?.tenants.at(-1)
    return allocation !== undefined && address < allocation.base + allocation.bytes ? allocation : undefined
  }

  /** The allocation that running work of this context finds at the address. */
  reachable(context: Context, address: number): Allocation | undefined {
    const allocation = rangeAt(this.blocks, address)?.tenants[0]
    if (allocation === undefined || address >= allocation.base + allocation.bytes) return undefined
    return allocation.visibleTo(context) ? allocation : undefined
  }

  /** Whether a pointer into the allocation is stored anywhere that a kernel could load it from. It may read all memory. */
  holdsPointerInto({ base, bytes }: Allocation): boolean {
    const smallestFirst = Array.from(this.live).sort((first, second) => first.bytes - second.bytes)
    return smallestFirst.some((allocation) => allocation.hasWordBetween(base, base + bytes))
  }

  viewFrom(context: Context): DeviceMemory {
    return {
      segmentAt: (address) => this.reachable(context, address)?.segmentAt(address),
      describe: (address) => this.describe(address),
      texelObjectAt: (handle) => {
        const object = this.findTexelObject(handle)
        return object?.context === context ? object : undefined
      }
    }
  }

  /** Why running work finds nothing at the address. */
  describe(address: number): string {
    if (address < 4096) return address === 0 ? "a null pointer" : `${address} bytes past a null pointer`
    const block = rangeAt(this.blocks, address + GAP / 2)
    if (block === undefined || address >= this.next) return "outside every allocation"
    const tenant = block.tenants[0]
    const bytes = tenant?.bytes ?? block.vacatedBytes
    const what = `a ${bytes}-byte allocation${tenant === undefined ? " that was freed" : ""}`
    if (address < block.base) return `${block.base - address} bytes before the start of ${what}`
    if (address >= block.base + bytes) return `${address - block.base - bytes} bytes past the end of ${what}`
    if (tenant === undefined) return `inside ${what}`
    return `inside ${what} of another context, on device ${tenant.device.ordinal}, with no peer access to it`
  }

  private vacantBlock(capacity: number): Block {
    const vacant = this.vacant.get(capacity) ?? []
    this.vacant.set(capacity, vacant)
    const reused = vacant.pop()
    if (reused !== undefined) return reused
    const block = { base: this.next, capacity, tenants: [], vacatedBytes: 0 }
    this.next += capacity + GAP
    this.blocks.push(block)
    return block
  }
}

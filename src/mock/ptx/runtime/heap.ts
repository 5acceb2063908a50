/** The memory behind a kernel's `malloc`. An address is never used twice, so a use after `free` always faults. */
import type { DeviceMemory } from "../types.js"
import { Region } from "./region.js"
import { POISON, windows, WORD } from "./windows.js"

/** A GPU's default. */
const HEAP_BYTES = 8 * 2 ** 20
const SLOT_BYTES = 2 * HEAP_BYTES
const START = windows.heap * WORD

const footprint = (size: number) => Math.max(16, Math.ceil(size / 16) * 16)

export class Heap {
  private readonly live = new Map<number, Region>()
  private slots = 0
  private used = 0

  /** 0 if there is no room. */
  allocate(size: number): number {
    if (size < 0 || this.used + footprint(size) > HEAP_BYTES) return 0
    const region = Region.allocate(START + this.slots * SLOT_BYTES, size)
    region.i32.fill(POISON)
    this.live.set(this.slots++, region)
    this.used += footprint(size)
    return region.base
  }

  /** False if no live allocation starts there. */
  free(address: number): boolean {
    const region = this.near(address)
    if (region?.base !== address) return false
    this.used -= footprint(region.size)
    return this.live.delete((address - START) / SLOT_BYTES)
  }

  /** Whether the address is one that the heap has ever handed out, or close to it. */
  covers(address: number): boolean {
    return address >= START && address < START + this.slots * SLOT_BYTES
  }

  near(address: number): Region | undefined {
    return this.live.get(Math.floor((address - START) / SLOT_BYTES))
  }
}

const heaps = new WeakMap<DeviceMemory, Heap>()

/** Modules that share device memory share a heap. */
export const heapOf = (memory: DeviceMemory): Heap => {
  const heap = heaps.get(memory) ?? new Heap()
  heaps.set(memory, heap)
  return heap
}

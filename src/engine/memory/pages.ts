/**
 * The JavaScript memory behind pinned buffers.
 *
 * A byte stream detaches any ordinary buffer that it is given, even one marked untransferable, and its pages could then
 * be freed under a copy. Nothing can detach a WebAssembly memory. But each one reserves about 10 GiB of address space,
 * so small buffers share one. Its pages are never used twice, because an array keeps its contents past its scope.
 *
 * Memory that is lent is used again, so each block has a WebAssembly memory to itself. Growing that by nothing detaches
 * its views, and leaves it at its address.
 */
import { markAsUntransferable } from "node:worker_threads"
import { allocateOnHost, PAGE, toPageStart } from "./hostAllocation.js"

const WASM_PAGE = 65_536
/** An arena is collected with the last array that is in it, so this is the most that one small array can keep alive. */
const ARENA_BYTES = 4 * 2 ** 20
const MAX_SHARED_BYTES = 2 ** 20

/** Gives the address of a buffer's first byte. The mock and the native driver give different ones for the same arena. */
export type AddressOf = (buffer: ArrayBuffer) => number

export interface Pages {
  readonly buffer: ArrayBuffer
  /** Where the first whole page starts. */
  readonly offset: number
  /** Detaches the present buffer, and gives a new one over the same memory. */
  readonly renew?: () => ArrayBuffer
}

interface WasmMemory {
  readonly buffer: ArrayBuffer
  grow(pages: number): number
}

/** A WebAssembly memory has at most 4 GiB, and some runtimes have none. */
const wasmMemory = (size: number): WasmMemory | undefined => {
  const { WebAssembly } = globalThis as { WebAssembly?: { Memory: new (limits: object) => WasmMemory } }
  const pages = Math.ceil(size / WASM_PAGE)
  try {
    return WebAssembly === undefined ? undefined : new WebAssembly.Memory({ initial: pages, maximum: pages })
  } catch {
    return undefined
  }
}

const ownPages = (size: number, addressOf: AddressOf): Pages => {
  const buffer = wasmMemory(size + PAGE)?.buffer ?? allocateOnHost(size, () => new ArrayBuffer(size + PAGE))
  markAsUntransferable(buffer)
  return { buffer, offset: toPageStart(addressOf(buffer)) }
}

/** Memory to lend. Without a WebAssembly memory it has no `renew`, and so can be lent only once. */
export const detachablePages = (size: number, addressOf: AddressOf): Pages => {
  const memory = wasmMemory(size + PAGE)
  if (memory === undefined) return ownPages(size, addressOf)
  const renew = () => {
    memory.grow(0)
    return memory.buffer
  }
  return { buffer: memory.buffer, offset: toPageStart(addressOf(memory.buffer)), renew }
}

let arena: WeakRef<ArrayBuffer> | undefined
let usedBytes = 0

/** Zeroed memory of this size, which is in whole pages. */
export const takePages = (size: number, addressOf: AddressOf): Pages => {
  if (size > MAX_SHARED_BYTES) return ownPages(size, addressOf)
  let buffer = usedBytes + size <= ARENA_BYTES ? arena?.deref() : undefined
  if (buffer === undefined) {
    buffer = wasmMemory(ARENA_BYTES + PAGE)?.buffer
    // Buffers that can be detached are not shared, since detaching one would take the others with it.
    if (buffer === undefined) return ownPages(size, addressOf)
    markAsUntransferable(buffer)
    arena = new WeakRef(buffer)
    usedBytes = 0
  }
  const offset = usedBytes + toPageStart(addressOf(buffer) + usedBytes)
  usedBytes = offset + size
  return { buffer, offset }
}

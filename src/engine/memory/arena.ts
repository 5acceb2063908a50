/**
 * The JavaScript memory behind pinned buffers.
 *
 * A byte stream detaches any ordinary buffer that it is given, even one marked untransferable, and its pages could then
 * be freed under a copy. Nothing can detach a WebAssembly memory. But each one reserves about 10 GiB of address space,
 * so small buffers share one. Its pages are never used twice, because an array keeps its contents past its scope.
 */
import { markAsUntransferable } from "node:worker_threads"
import { allocateOnHost, PAGE } from "./hostAllocation.js"

const WASM_PAGE = 65_536
/** An arena is collected with the last array that is in it, so this is the most that one small array can keep alive. */
const ARENA_BYTES = 4 * 2 ** 20
const MAX_SHARED_BYTES = 2 ** 20

/** `offset` does not count the padding that aligns the buffer's start to a page. Each buffer has a spare page for it. */
export interface Pages {
  readonly buffer: ArrayBuffer
  readonly offset: number
}

/** A WebAssembly memory has at most 4 GiB, and some runtimes have none. */
const undetachable = (size: number): ArrayBuffer | undefined => {
  const { WebAssembly } = globalThis as { WebAssembly?: { Memory: new (limits: object) => { buffer: ArrayBuffer } } }
  const pages = Math.ceil(size / WASM_PAGE)
  try {
    return WebAssembly === undefined ? undefined : new WebAssembly.Memory({ initial: pages, maximum: pages }).buffer
  } catch {
    return undefined
  }
}

const ownPages = (size: number): Pages => {
  const buffer = undetachable(size + PAGE) ?? allocateOnHost(size, () => new ArrayBuffer(size + PAGE))
  markAsUntransferable(buffer)
  return { buffer, offset: 0 }
}

let arena: WeakRef<ArrayBuffer> | undefined
let usedBytes = 0

/** Zeroed memory of this size, which is in whole pages. */
export const takePages = (size: number): Pages => {
  if (size > MAX_SHARED_BYTES) return ownPages(size)
  let buffer = usedBytes + size <= ARENA_BYTES ? arena?.deref() : undefined
  if (buffer === undefined) {
    buffer = undetachable(ARENA_BYTES + PAGE)
    // Buffers that can be detached are not shared, since detaching one would take the others with it.
    if (buffer === undefined) return ownPages(size)
    markAsUntransferable(buffer)
    arena = new WeakRef(buffer)
    usedBytes = 0
  }
  const offset = usedBytes
  usedBytes += size
  return { buffer, offset }
}

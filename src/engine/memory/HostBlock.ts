/** Page-locked memory that JavaScript owns, so that a view of it can never outlive it. */
import { markAsUntransferable } from "node:worker_threads"
import { PlainError } from "../../errors/thrown.js"
import { HostRegisterFlag } from "../../native/cuda/constants.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { totals } from "../totals.js"

/** Two registrations may not share a page. Some arm64 kernels use 64 KiB pages. */
const PAGE = process.arch === "x64" ? 4096 : 65_536

/** Memory stays here until it is unregistered, for good if that fails: the GPU may still reach it. */
const registered = new Set<HostBlock>()

export const allocateOnHost = <A>(requestedBytes: number, make: () => A): A => {
  try {
    return make()
  } catch (error) {
    if (!(error instanceof RangeError)) throw error
    throw new PlainError("OutOfMemory", {
      requestedBytes,
      message: `JavaScript cannot allocate an array of ${requestedBytes} bytes (${error.message}). Work in slices.`
    })
  }
}

const WASM_PAGE = 65_536

/**
 * A byte stream detaches any ordinary buffer that it is given, even one marked untransferable, and its pages could
 * then be freed under a copy. Nothing can detach a WebAssembly memory. One has at most 4 GiB.
 */
const undetachable = (size: number): ArrayBuffer | undefined => {
  const { WebAssembly } = globalThis as { WebAssembly?: { Memory: new (limits: object) => { buffer: ArrayBuffer } } }
  const pages = Math.ceil(size / WASM_PAGE)
  try {
    return WebAssembly === undefined ? undefined : new WebAssembly.Memory({ initial: pages, maximum: pages }).buffer
  } catch {
    return undefined
  }
}

export class HostBlock {
  private constructor(
    private readonly core: Core,
    readonly buffer: ArrayBuffer,
    /** Where the locked pages start, in `buffer` and as an address. */
    readonly offset: number,
    readonly address: number,
    private readonly size: number
  ) {}

  /** `exposed` says that users will see the buffer. */
  static *register(core: Core, bytes: number, exposed: boolean): Task<HostBlock> {
    const size = Math.max(1, Math.ceil(bytes / PAGE)) * PAGE
    // The spare page is for aligning the start.
    const buffer =
      (exposed ? undetachable(size + PAGE) : undefined) ?? allocateOnHost(bytes, () => new ArrayBuffer(size + PAGE))
    markAsUntransferable(buffer)
    const base = core.session.library.addressOf(buffer)
    const offset = (PAGE - (base % PAGE)) % PAGE
    const block = new HostBlock(core, buffer, offset, base + offset, size)
    yield* core.calls.slow("cuMemHostRegister_v2", block.address, size, HostRegisterFlag.portable)
    registered.add(block)
    totals.pinnedBytes.add(size)
    return block
  }

  /** No work may use the memory any more. */
  *unregister(): Task<void> {
    // A registration ends with its context.
    if (yield* this.core.health.stillExists()) yield* this.core.calls.slow("cuMemHostUnregister", this.address)
    registered.delete(this)
    totals.pinnedBytes.add(-this.size)
  }
}

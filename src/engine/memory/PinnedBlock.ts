/** Page-locked memory that JavaScript owns, so that a view of it can never outlive it. */
import { describeCall } from "../../errors/classify.js"
import { Status } from "../../errors/status.js"
import { CallError, PlainError } from "../../errors/thrown.js"
import { HostRegisterFlag } from "../../native/cuda/constants.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { totals } from "../totals.js"
import { takePages } from "./arena.js"
import { checkLocked, inPages, toPageStart } from "./hostAllocation.js"

/** Memory stays here until it is unregistered, for good if that fails: the GPU may still reach it. */
const registered = new Set<PinnedBlock>()

const cannotRegister = (): PlainError => {
  const error = new CallError("cuMemHostRegister_v2", Status.NOT_SUPPORTED, "this system cannot page-lock arrays")
  return new PlainError(
    "UnsupportedOperation",
    describeCall(error, "Upload and download ordinary typed arrays instead.")
  )
}

export class PinnedBlock {
  /** Where the locked pages start, in `buffer` and as an address. */
  readonly offset: number
  readonly address: number
  readonly buffer: ArrayBuffer
  private readonly cancelLastResort: () => void

  private constructor(
    private readonly core: Core,
    private readonly size: number
  ) {
    const { buffer, offset } = takePages(size)
    const base = core.session.library.addressOf(buffer)
    this.buffer = buffer
    this.offset = toPageStart(base) + offset
    this.address = base + this.offset
    // Terminating a worker frees this memory. If it stayed registered, whatever got its addresses next would fail.
    this.cancelLastResort = core.session.library.atThreadEnd("cuMemHostUnregister", this.address)
  }

  static *make(core: Core, bytes: number): Task<PinnedBlock> {
    const block = new PinnedBlock(core, inPages(bytes))
    const { address, size } = block
    try {
      const status = yield* core.calls.slowStatus("cuMemHostRegister_v2", [address, size, HostRegisterFlag.portable])
      if (status === Status.NOT_SUPPORTED) throw cannotRegister()
      checkLocked(core, "cuMemHostRegister_v2", status, size)
    } catch (error) {
      block.cancelLastResort()
      throw error
    }
    registered.add(block)
    totals.pinnedBytes.add(size)
    return block
  }

  /** No work may use the memory any more. */
  *free(): Task<void> {
    // A registration ends with its context.
    if (yield* this.core.health.stillExists()) yield* this.core.calls.slow("cuMemHostUnregister", this.address)
    this.cancelLastResort()
    registered.delete(this)
    totals.pinnedBytes.add(-this.size)
  }
}

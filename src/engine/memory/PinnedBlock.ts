/** Page-locked memory that JavaScript owns, so that a view of it can never outlive it. */
import { describeCall } from "../../errors/classify.js"
import { Status } from "../../errors/status.js"
import { CallError, PlainError } from "../../errors/thrown.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { totals } from "../totals.js"
import { checkLocked, inPages } from "./hostAllocation.js"
import { type Pages, takePages } from "./pages.js"
import { register } from "./register.js"
import type { Urgency } from "./UnlockGate.js"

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
  buffer: ArrayBuffer
  /** How much of it the latest loan had. */
  private lentBytes = 0
  private readonly renew: Pages["renew"]
  private readonly cancelLastResort: () => void

  private constructor(
    private readonly core: Core,
    readonly size: number,
    { buffer, offset, renew }: Pages
  ) {
    this.buffer = buffer
    this.renew = renew
    this.offset = offset
    this.address = core.session.library.addressOf(buffer) + offset
    // Terminating a worker frees this memory. If it stayed registered, whatever got its addresses next would fail.
    this.cancelLastResort = core.session.library.atThreadEnd("cuMemHostUnregister", this.address)
  }

  static *make(core: Core, bytes: number, getPages = takePages): Task<PinnedBlock> {
    const size = inPages(bytes)
    const block = new PinnedBlock(
      core,
      size,
      getPages(size, (buffer) => core.session.library.addressOf(buffer))
    )
    try {
      const status = yield* register(core, block.address, size)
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

  /** Starts a loan of the first bytes. An array's `buffer` shows the rest too, so what an earlier loan left there is erased. */
  lend(bytes: number): void {
    if (this.lentBytes > bytes) new Uint8Array(this.buffer, this.offset + bytes, this.lentBytes - bytes).fill(0)
    this.lentBytes = bytes
  }

  /** Empties every view of the memory, and says whether it could. */
  detachViews(): boolean {
    if (this.renew === undefined) return false
    const old = this.buffer
    this.buffer = this.renew()
    this.core.session.library.noteRenewed?.(old, this.buffer)
    return true
  }

  /** No work may use the memory any more. */
  *free(urgency: Urgency): Task<void> {
    const { calls, health, session } = this.core
    yield* session.unlockGate.pass(this.core, this.size, urgency)
    // A registration ends with its context.
    if (yield* health.stillExists()) yield* calls.slow("cuMemHostUnregister", this.address)
    this.cancelLastResort()
    registered.delete(this)
    totals.pinnedBytes.add(-this.size)
  }
}

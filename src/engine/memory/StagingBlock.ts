/**
 * Page-locked memory for staging slots. JavaScript does not own it: terminating a worker thread would free it while it
 * is still registered, and whatever got those addresses next could not be copied.
 */
import { Status } from "../../errors/status.js"
import { HostRegisterFlag } from "../../native/cuda/constants.js"
import type { Out } from "../../native/ffi/signature.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { totals } from "../totals.js"
import { checkLocked, hostOutOfMemory, PAGE, refusesRegistration, toPageStart } from "./hostAllocation.js"
import { register } from "./register.js"
import type { Urgency } from "./UnlockGate.js"

/** `CU_MEMHOSTALLOC_PORTABLE` has the same value. */
const { portable } = HostRegisterFlag

export class StagingBlock {
  private constructor(
    private readonly core: Core,
    readonly address: number,
    readonly size: number,
    /** The start of the heap's allocation, or undefined if the driver allocated the memory. */
    private readonly heapAddress: number | undefined
  ) {
    totals.pinnedBytes.add(size)
  }

  /** The driver's own memory is the second choice, because another thread's reset frees it without warning. */
  static *make(core: Core, size: number): Task<StagingBlock> {
    return (yield* StagingBlock.fromHeap(core, size)) ?? (yield* StagingBlock.fromDriver(core, size))
  }

  /** No work may use the memory any more. If it cannot be unlocked, it is leaked. */
  *free(urgency: Urgency): Task<void> {
    const { calls, health, session } = this.core
    yield* session.unlockGate.pass(this.core, this.size, urgency)
    // A registration, or the driver's memory, ends with its context.
    if (yield* health.stillExists()) {
      yield* calls.slow(this.heapAddress === undefined ? "cuMemFreeHost" : "cuMemHostUnregister", this.address)
    }
    if (this.heapAddress !== undefined) session.library.heap.free(this.heapAddress)
    totals.pinnedBytes.add(-this.size)
  }

  /** Gives nothing on a system that cannot register memory. */
  private static *fromHeap(core: Core, size: number): Task<StagingBlock | undefined> {
    const { heap } = core.session.library
    yield* core.health.ready()
    const start = heap.allocate(size + PAGE)
    if (start === 0) throw hostOutOfMemory(size, "malloc failed")
    const address = start + toPageStart(start)
    const status = yield* register(core, address, size)
    if (status === Status.SUCCESS) return new StagingBlock(core, address, size, start)
    heap.free(start)
    if (!refusesRegistration(status)) checkLocked(core, "cuMemHostRegister_v2", status, size)
    return undefined
  }

  private static *fromDriver(core: Core, size: number): Task<StagingBlock> {
    const address: Out = [0]
    checkLocked(core, "cuMemHostAlloc", yield* core.calls.slowStatus("cuMemHostAlloc", [address, size, portable]), size)
    return new StagingBlock(core, address[0], size, undefined)
  }
}

/** One rank's simulated `ncclComm_t`, and the kernel that makes its calls. */
import type { NumberType } from "../../native/nccl/constants.js"
import type { Call } from "../../native/nccl/matching.js"
import { NcclStatus } from "../../native/nccl/signatures.js"
import type { Allocation } from "../AddressSpace.js"
import type { Context, Usable } from "../model.js"
import type { World } from "./World.js"

export interface Memory {
  readonly allocation: Allocation
  readonly address: number
  readonly bytes: number
}

export interface CommCall extends Call<Comm> {
  readonly type: NumberType
  readonly from: Memory | undefined
  readonly to: Memory | undefined
}

export class Comm implements Usable {
  pending = 0
  state: Usable["state"] = "live"
  world: World | undefined = undefined
  /** Its kernel that has started, and waits for other ranks' kernels. */
  waiting: Kernel | undefined = undefined
  failure: { readonly status: number; readonly reason: string } | undefined = undefined
  /** Whether NCCL's thread has yet to queue its latest group. */
  isQueueing = false

  constructor(
    readonly context: Context,
    readonly rank: number,
    readonly size: number
  ) {}

  get description(): string {
    return `the communicator of rank ${this.rank} on device ${this.context.device.ordinal}`
  }

  get visibleRanks(): Iterable<Comm> {
    return this.world?.comms.values() ?? []
  }

  /** What `ncclCommGetAsyncError` gives. */
  get status(): number {
    if (this.failure !== undefined) return this.failure.status
    return this.isQueueing || this.world?.isComplete !== true ? NcclStatus.InProgress : NcclStatus.Success
  }

  /** As on a GPU, its kernel goes on waiting until the communicator is aborted. */
  fail(status: number, reason: string): void {
    this.failure ??= { status, reason }
  }
}

/** The calls of one group on one stream, from when the stream reaches them. */
export class Kernel {
  hasEnded = false

  constructor(
    readonly calls: ReadonlyArray<CommCall>,
    private readonly resumeStream: () => void
  ) {
    for (const { caller } of calls) caller.waiting = this
  }

  end(): void {
    this.hasEnded = true
    for (const { caller } of this.calls) if (caller.waiting === this) caller.waiting = undefined
    this.resumeStream()
  }
}

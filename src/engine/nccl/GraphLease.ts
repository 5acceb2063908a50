/**
 * NCCL cannot close or abort a communicator while a graph that holds its calls exists: it waits for ever. So each such
 * graph has a lease, from its capture until the driver has destroyed it, and a communicator that ends revokes it.
 */
import type { Backend } from "../../native/Backend.js"
import { logIfFails } from "../failedReleases.js"
import type { Releasable } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import { WaitQueue } from "../scheduling/WaitQueue.js"

export class GraphLease {
  private executable: Releasable | undefined = undefined
  private isRevoked = false

  constructor(
    private readonly backend: Backend,
    private readonly lessors: ReadonlyArray<GraphLeases>
  ) {
    for (const lessor of lessors) lessor.add(this)
  }

  /** Names what must be released for the graph to be destroyed. */
  heldBy(executable: Releasable): void {
    this.executable = executable
    if (this.isRevoked) this.revoke()
  }

  revoke(): void {
    this.isRevoked = true
    logIfFails(this.backend, "graph", this.executable?.release("its communicator was closed"))
  }

  /** Call when the graph is gone. */
  end(): void {
    for (const lessor of this.lessors) lessor.remove(this)
  }
}

/** The leases of one rank. */
export class GraphLeases {
  private readonly leases = new Set<GraphLease>()
  private readonly waiting = new WaitQueue()

  add(lease: GraphLease): void {
    this.leases.add(lease)
  }

  remove(lease: GraphLease): void {
    this.leases.delete(lease)
    if (this.leases.size === 0) this.waiting.wakeAll()
  }

  revokeAll(): void {
    for (const lease of Array.from(this.leases)) lease.revoke()
  }

  *untilNone(): Task<void> {
    while (this.leases.size > 0) yield this.waiting.wait
  }
}

/**
 * The simulated network: the communicators that share an id. It spans every mock driver of this thread, so that each
 * `MockDriver.layer` can stand for a process.
 */
import { randomBytes } from "node:crypto"
import { ID_BYTES } from "../../native/nccl/constants.js"
import { review } from "../../native/nccl/matching.js"
import { NcclStatus } from "../../native/nccl/signatures.js"
import type { Comm, Kernel } from "./Comm.js"
import { perform } from "./perform.js"

/** The worlds that not every rank has joined yet, by id. */
const forming = new Map<string, World>()

const keyOf = (id: Uint8Array): string => Buffer.from(id).toString("hex")

export class World {
  readonly comms = new Map<number, Comm>()
  isComplete = false

  private constructor(private readonly key: string) {}

  static newId(): Uint8Array {
    const id = randomBytes(ID_BYTES)
    forming.set(keyOf(id), new World(keyOf(id)))
    return id
  }

  static join(id: Uint8Array, comm: Comm): void {
    const world = forming.get(keyOf(id))
    if (world !== undefined) return world.add(comm)
    const reason = "nothing listens for this id: it has been used, or was not made by a mock driver of this thread"
    comm.fail(NcclStatus.RemoteError, reason)
  }

  /** A rank has been destroyed or aborted. The ranks that wait for it find out. */
  noteLeft(): void {
    forming.delete(this.key)
    for (const { waiting } of this.comms.values()) if (waiting !== undefined) advance(waiting)
  }

  add(comm: Comm): void {
    const problem = this.objectionTo(comm)
    if (problem !== undefined) {
      for (const member of [comm, ...this.comms.values()]) member.fail(NcclStatus.InvalidUsage, problem)
      return
    }
    comm.world = this
    this.comms.set(comm.rank, comm)
    this.isComplete = this.comms.size === comm.size
    if (this.isComplete) forming.delete(this.key)
  }

  private objectionTo({ rank, size }: Comm): string | undefined {
    if (this.comms.has(rank)) return `two communicators have rank ${rank}`
    const other = Array.from(this.comms.values()).find((member) => member.size !== size)
    return other && `rank ${rank} has size ${size}, but rank ${other.rank} has size ${other.size}`
  }
}

/** Runs a kernel that has started, with its partners, if they have all started too. */
export const advance = (kernel: Kernel): void => {
  const verdict = review<Comm, Kernel>(kernel)
  if (verdict.type === "incomplete") {
    const gone = verdict.absent.find(({ state }) => state === "released")
    if (gone === undefined) return
    for (const { caller } of kernel.calls)
      caller.fail(NcclStatus.RemoteError, `rank ${gone.rank} closed its connection`)
    return
  }
  const calls = verdict.batches.flatMap((batch) => batch.calls)
  if (verdict.type === "mismatch") {
    for (const { caller } of calls)
      caller.fail(NcclStatus.InvalidUsage, `the calls do not match: ${verdict.description}`)
    return
  }
  // A kernel that died with its device never answers.
  if (calls.some(({ caller }) => caller.context.device.fault !== undefined)) return
  perform(calls)
  for (const batch of verdict.batches) batch.end()
}

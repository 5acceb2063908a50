/** The simulated NCCL of one mock driver. Like a non-blocking communicator, it queues a group some time after the call. */
import { setImmediate } from "node:timers"
import { setTimeout } from "node:timers/promises"
import { nameOf } from "../../errors/validate.js"
import { typedArrays } from "../../native/elements.js"
import type { Out } from "../../native/ffi/signature.js"
import { DataType, type NumberType, type Op, ReduceOp } from "../../native/nccl/constants.js"
import type { Kind } from "../../native/nccl/matching.js"
import { NcclStatus } from "../../native/nccl/signatures.js"
import { Allocation } from "../AddressSpace.js"
import type { Machine } from "../Machine.js"
import { type Capture, hex, Refusal, type Stream, type Work } from "../model.js"
import { streamOf, submit } from "../queue.js"
import { Comm, type CommCall, Kernel, type Memory } from "./Comm.js"
import { advance, World } from "./World.js"

const BYTES_PER_MICROSECOND = 1e5

/** A call's arguments as NCCL takes them. */
export interface Request {
  readonly kind: Kind
  readonly from?: number
  readonly to?: number
  readonly count: number
  readonly type: number
  readonly op?: number
  readonly root?: number
  readonly peer?: number
}

export class Simulation {
  readonly comms = new Map<number, Comm>()
  lastError = ""
  /** The calls since `ncclGroupStart`, by stream. */
  private group = new Map<Stream, Array<CommCall>>()

  constructor(private readonly machine: Machine) {}

  join(handle: Out, id: Uint8Array, rank: number, size: number): number {
    const { machine } = this
    const context = machine.working()
    if (context !== context.device.primary.context)
      this.reject("was made with another context than the primary current")
    const comm = new Comm(context, rank, size)
    handle[0] = machine.handles.reserve()
    this.comms.set(handle[0], comm)
    World.join(id, comm)
    return NcclStatus.InProgress
  }

  statusOf(handle: number): number {
    const { failure, status } = this.commOf(handle)
    if (failure !== undefined) this.lastError = failure.reason
    return status
  }

  add(request: Request, handle: number, rawStream: number): number {
    const caller = this.commOf(handle)
    if (caller.status === NcclStatus.InProgress) this.reject("was made while the communicator was still in progress")
    const stream = streamOf(this.machine, rawStream)
    if (stream.context !== caller.context) this.reject("was given a stream of another context")
    this.group.set(stream, [...(this.group.get(stream) ?? []), this.callOf(caller, request)])
    return NcclStatus.Success
  }

  endGroup(): number {
    const { group } = this
    this.group = new Map()
    for (const [stream, calls] of group) {
      for (const { caller } of calls) caller.isQueueing = true
      const { capture } = stream
      setImmediate(() => this.queue(stream, capture, calls))
    }
    return NcclStatus.InProgress
  }

  /** An abort ends the communicator's kernel with its results unwritten. Either call then waits for NCCL's thread, and for its graphs to go. */
  async close(handle: number, how: "abort" | "destroy"): Promise<number> {
    const comm = this.commOf(handle)
    if (how === "destroy") this.machine.release(comm)
    comm.state = "released"
    comm.waiting?.end()
    comm.world?.noteLeft()
    while (comm.isQueueing || this.isInGraph(comm)) await setTimeout(1)
    this.comms.delete(handle)
    return NcclStatus.Success
  }

  private reject(what: string): never {
    return this.machine.reject("invalid argument", NcclStatus.InvalidArgument, what)
  }

  private commOf(handle: number): Comm {
    const comm = this.comms.get(handle)
    if (comm?.state === "live") return comm
    return this.machine.reject(
      "use after release",
      NcclStatus.InvalidArgument,
      `was given ${hex(handle)}, which is no live communicator`
    )
  }

  private memoryAt(address: number | undefined, bytes: number): Memory | undefined {
    if (address === undefined || bytes === 0) return undefined
    const allocation = this.machine.memory.named(address)
    if (allocation?.freed === false && address + bytes <= allocation.base + allocation.bytes)
      return { allocation, address, bytes }
    return this.reject(`was given ${hex(address)}, where there are not ${bytes} live bytes`)
  }

  private callOf(caller: Comm, request: Request): CommCall {
    const { count, kind, peer, root } = request
    const type = nameOf<NumberType>(DataType, request.type, "u8")
    const op = request.op === undefined ? undefined : nameOf<Op>(ReduceOp, request.op, "sum")
    const share = count * typedArrays[type].BYTES_PER_ELEMENT
    const isRoot = root === caller.rank
    const fromBytes = kind === "reduceScatter" ? share * caller.size : share
    const toBytes = kind === "allGather" ? share * caller.size : share
    const from = kind === "broadcast" && !isRoot ? undefined : this.memoryAt(request.from, fromBytes)
    const to = kind === "reduce" && !isRoot ? undefined : this.memoryAt(request.to, toBytes)
    return { caller, kind, type, count, op, root, peer, from, to }
  }

  private queue(stream: Stream, capture: Capture | undefined, calls: ReadonlyArray<CommCall>): void {
    const { machine } = this
    const callers = new Set(calls.map(({ caller }) => caller))
    for (const caller of callers) caller.isQueueing = false
    // The real thread does not look for an abort before it queues a kernel.
    const work = this.workFor(calls)
    const freed = work.uses.find((used) => used instanceof Allocation && used.freed)
    const gone = stream.destroyed || stream.capture !== capture ? "a stream or a capture" : freed?.description
    if (gone !== undefined) return machine.violate("use after release", `NCCL's thread used ${gone} after its release`)
    try {
      machine.healthy(stream.context.device)
      submit(machine, stream, work)
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      for (const caller of callers) caller.fail(NcclStatus.UnhandledCudaError, "its kernel could not be queued")
    }
  }

  private workFor(calls: ReadonlyArray<CommCall>): Work {
    const memory = calls.flatMap(({ from, to }) => [from, to]).filter((used) => used !== undefined)
    const bytes = memory.reduce((sum, used) => sum + used.bytes, 0)
    return {
      kind: "kernel",
      description: "a collective",
      uses: [...new Set([...calls.map(({ caller }) => caller), ...memory.map(({ allocation }) => allocation)])],
      cost: 5 + bytes / BYTES_PER_MICROSECOND,
      start: () => {
        if (calls.some(({ caller }) => caller.state === "released")) return () => true
        const kernel = new Kernel(calls, this.machine.scheduler.holdRunning())
        advance(kernel)
        return () => kernel.hasEnded
      }
    }
  }

  private isInGraph(comm: Comm): boolean {
    const { handles } = this.machine
    const { device } = comm.context
    const graphs = [...handles.all("graph"), ...handles.all("executable graph")]
    // The driver refuses to destroy a graph on a device that has faulted.
    return device.fault === undefined && graphs.some(({ nodes }) => nodes.some(({ work }) => work.uses.includes(comm)))
  }
}

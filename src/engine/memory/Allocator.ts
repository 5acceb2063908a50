/** Where a context's device memory comes from: its pool, or plain allocations on a device that has no pools. */
import { describeCall } from "../../errors/classify.js"
import { Status } from "../../errors/status.js"
import { CallError, PlainError } from "../../errors/thrown.js"
import type { CallArgs, CallName } from "../../native/cuda/signatures.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { logIfFails } from "../failedReleases.js"
import { ExportTable } from "../ipc/ExportTable.js"
import { Job, JobSet } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { admittedStream, type Route, streamFor } from "../stream/Route.js"
import { Allocation } from "./Allocation.js"
import { FinishedFrees } from "./FinishedFrees.js"
import { emptyMemory, plainMemory } from "./freeStrategies.js"
import { Pool } from "./Pool.js"

export class Allocator {
  /** Frees that wait for the GPU. */
  readonly pendingFrees = new JobSet()
  /** Frees of CUDA arrays, which also wait for the device to be idle. */
  readonly arrayFrees = new JobSet()
  readonly finishedFrees: FinishedFrees
  /** It takes memory only once the context has something to share with other processes. */
  readonly exportTable: ExportTable
  /** Whether the context has had a growable buffer. From then on, its streams make their calls with it current. */
  hasVirtualMemory = false
  private pool: Pool | undefined = undefined
  /** The pool is made by the first allocation. If there is none after that, the device has no pools. */
  private triedPool = false

  constructor(private readonly core: Core) {
    this.finishedFrees = new FinishedFrees(core)
    this.exportTable = new ExportTable(core)
  }

  /** The memory is ready for work that the route's stream is given next. */
  *allocate(context: ContextImpl, route: Route | undefined, bytes: number): Task<Allocation> {
    if (bytes === 0) {
      yield* admittedStream(route, this.core)
      return new Allocation(context, 0, 0, emptyMemory)
    }
    const allocation = yield* this.trimmingIfNeeded(bytes, () => this.tryAllocate(context, route, bytes))
    if (allocation !== undefined) return allocation
    throw yield* this.outOfMemory(this.pool === undefined ? "cuMemAlloc_v2" : "cuMemAllocFromPoolAsync", bytes)
  }

  /** Makes a slow call that takes about `bytes` of the device's memory from outside the pool, and gives its handle. */
  *obtain<N extends CallName>(name: N, bytes: number, argumentsFor: (out: Out) => CallArgs<N>): Task<number> {
    const handle = yield* this.trimmingIfNeeded(bytes, () => this.tryObtain(name, argumentsFor))
    if (handle !== undefined) return handle
    throw yield* this.outOfMemory(name, bytes)
  }

  /** The usual case of `allocate`, in one step. It gives nothing if there is anything to wait for or to retry. */
  allocateNow(context: ContextImpl, route: Route | undefined, bytes: number): Allocation | undefined {
    const { pool } = this
    if (bytes === 0 || pool === undefined) return undefined
    const stream = streamFor(route, this.core)
    if (!stream.admission.tryAdmitAllocation()) return undefined
    const reused = pool.reuse(context, stream, bytes)
    return reused ?? (pool.hasMapped(bytes) ? pool.allocateNow(context, stream, bytes) : undefined)
  }

  /** Starts to free the released buffers that are kept for reuse. */
  freeRecent(): void {
    const { backend, jobs } = this.core
    for (const task of this.pool?.freeRecent() ?? []) {
      logIfFails(backend, "device buffer", this.pendingFrees.add(jobs.add(new Job(task))))
    }
  }

  /** What the pool keeps for reuse. The driver may be called. */
  unusedBytes(): number {
    return this.pool?.unusedBytes() ?? 0
  }

  /** Waits for the frees that are under way, and returns unused memory to the device. Idle streams hold some too. */
  *trim(): Task<void> {
    const { health, partitions, streams } = this.core
    this.freeRecent()
    yield* this.pendingFrees.settled()
    for (const stream of Array.from(streams)) yield* stream.waits.drain(stream.frees.latest)
    for (const { spareStreams } of [this.core, ...partitions]) yield* spareStreams.trim()
    yield* this.core.pacer.unlocked()
    if (this.pool === undefined || health.ended !== undefined) return
    health.assertHealthy()
    // Waits pass over small frees, so the streams that are idle show theirs now.
    for (const stream of streams) stream.progress.showFreesIfIdle()
    yield* this.pool.trim()
  }

  /** Call when another context gains or loses peer access to this one. */
  *updatePeerDevices(): Task<void> {
    if (this.pool !== undefined) yield* this.pool.updatePeerDevices()
  }

  *close(): Task<void> {
    if (this.pool !== undefined) yield* this.pool.destroy()
    this.pool = undefined
    yield* this.exportTable.close()
  }

  /** Gives nothing if memory has run out. */
  private *tryAllocate(context: ContextImpl, route: Route | undefined, bytes: number): Task<Allocation | undefined> {
    if (!this.triedPool) yield* this.createPool()
    const stream = yield* admittedStream(route, this.core)
    if (this.pool !== undefined)
      return this.pool.reuse(context, stream, bytes) ?? (yield* this.pool.allocate(context, stream, bytes))
    const address = yield* this.tryObtain("cuMemAlloc_v2", (out) => [out, bytes])
    return address === undefined ? undefined : new Allocation(context, address, bytes, plainMemory)
  }

  /** Gives nothing if memory has run out. */
  private *tryObtain<N extends CallName>(name: N, argumentsFor: (out: Out) => CallArgs<N>): Task<number | undefined> {
    const out: Out = [0]
    const status = yield* this.core.calls.slowStatus(name, argumentsFor(out))
    if (status === Status.OUT_OF_MEMORY) return undefined
    this.core.calls.check(name, status)
    return out[0]
  }

  /** If the attempt finds no memory, all that is released is given back, and it is made once more. */
  private *trimmingIfNeeded<A>(bytes: number, attempt: () => Task<A | undefined>): Task<A | undefined> {
    const result = yield* attempt()
    if (result !== undefined || bytes > this.core.device.totalMemory) return result
    for (const { allocator, session } of this.coresOnDevice()) {
      const { arrayFrees } = allocator
      if (arrayFrees.size > 0) yield* session.unlockGate.keepOpenFor([new Job(arrayFrees.settled())])
      yield* allocator.trim()
    }
    return yield* attempt()
  }

  private *createPool(): Task<void> {
    yield* this.core.health.ready()
    // Another allocation may have made it during that wait.
    if (this.triedPool) return
    this.pool = yield* Pool.create(this.core)
    this.triedPool = true
    this.pool?.keepFreeMemory()
    yield* this.updatePeerDevices()
  }

  private coresOnDevice(): Array<Core> {
    const { device, session } = this.core
    return Array.from(session.cores).filter((core) => core.device.ordinal === device.ordinal)
  }

  /** The bytes that could be allocated: what the device has free, and what our pools would give back. */
  private *freeBytes(): Task<number | undefined> {
    const free: Out = [0]
    if ((yield* this.core.calls.slowStatus("cuMemGetInfo_v2", [free, [0]])) !== Status.SUCCESS) return undefined
    return this.coresOnDevice().reduce((sum, { allocator }) => sum + allocator.unusedBytes(), free[0])
  }

  private *outOfMemory(call: CallName, requestedBytes: number): Task<PlainError> {
    const { totalMemory } = this.core.device
    const freeBytes = yield* this.freeBytes()
    const free = freeBytes === undefined ? "" : ` and ${freeBytes} are free`
    const sizes = `${requestedBytes} bytes were requested${free}, of the device's total of ${totalMemory}`
    const advice =
      requestedBytes > totalMemory
        ? "Work in smaller pieces, or use a device with more memory."
        : "Release buffers, work in smaller pieces, or stop other processes on the device."
    const details = describeCall(new CallError(call, Status.OUT_OF_MEMORY, sizes), advice)
    return new PlainError("OutOfMemory", { ...details, requestedBytes, freeBytes })
  }
}

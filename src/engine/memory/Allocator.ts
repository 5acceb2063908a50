/** Where a context's device memory comes from: its pool, or plain allocations on a device that has no pools. */
import { describeCall } from "../../errors/classify.js"
import { Status } from "../../errors/status.js"
import { CallError, PlainError } from "../../errors/thrown.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { JobSet } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import type { StreamImpl } from "../stream/Stream.js"
import { Allocation } from "./Allocation.js"
import { emptyMemory, plainMemory } from "./freeStrategies.js"
import { Pool } from "./Pool.js"

export class Allocator {
  /** Frees that wait for the GPU. */
  readonly pendingFrees = new JobSet()
  private pool: Pool | undefined = undefined
  /** The pool is made by the first allocation. If there is none after that, the device has no pools. */
  private triedPool = false

  constructor(private readonly core: Core) {}

  /** The memory is ready for work that `stream` is given next. */
  *allocate(context: ContextImpl, stream: StreamImpl, bytes: number): Task<Allocation> {
    if (bytes === 0) {
      yield* stream.admission.admit()
      return new Allocation(context, 0, 0, emptyMemory)
    }
    let allocation = yield* this.tryAllocate(context, stream, bytes)
    if (allocation === undefined && bytes <= this.core.device.totalMemory) {
      yield* this.reclaim()
      allocation = yield* this.tryAllocate(context, stream, bytes)
    }
    if (allocation === undefined) throw this.outOfMemory(bytes)
    return allocation
  }

  /** The usual case of `allocate`, in one step. It gives nothing if there is anything to wait for or to retry. */
  allocateNow(context: ContextImpl, stream: StreamImpl, bytes: number): Allocation | undefined {
    const { pool } = this
    if (bytes === 0 || pool === undefined || !pool.hasMapped(bytes)) return undefined
    return stream.admission.tryAdmitAllocation() ? pool.allocateNow(context, stream, bytes) : undefined
  }

  /** Returns unused memory to the device. */
  *trim(): Task<void> {
    if (this.pool !== undefined) yield* this.pool.trim()
  }

  /** Call when another context gains or loses peer access to this one. */
  *updatePeerDevices(): Task<void> {
    if (this.pool !== undefined) yield* this.pool.updatePeerDevices()
  }

  *close(): Task<void> {
    if (this.pool !== undefined) yield* this.pool.destroy()
    this.pool = undefined
  }

  /** Gives nothing if memory has run out. */
  private *tryAllocate(context: ContextImpl, stream: StreamImpl, bytes: number): Task<Allocation | undefined> {
    if (!this.triedPool) yield* this.createPool()
    yield* stream.admission.admit()
    if (this.pool !== undefined) return yield* this.pool.allocate(context, stream, bytes)
    const out: Out = [0]
    const status = yield* this.core.calls.slowStatus("cuMemAlloc_v2", [out, bytes])
    if (status === Status.OUT_OF_MEMORY) return undefined
    this.core.calls.check("cuMemAlloc_v2", status)
    return new Allocation(context, out[0], bytes, plainMemory)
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

  /** Waits for the frees that are under way in every context on this device, and trims their pools. */
  private *reclaim(): Task<void> {
    for (const other of Array.from(this.core.session.cores)) {
      if (other.device.ordinal !== this.core.device.ordinal) continue
      yield* other.allocator.pendingFrees.settled()
      for (const stream of Array.from(other.streams)) yield* stream.waits.drain(stream.lastFree)
      if (other.health.ended === undefined) yield* other.allocator.trim()
    }
  }

  private outOfMemory(requestedBytes: number): PlainError {
    const call = this.pool === undefined ? "cuMemAlloc_v2" : "cuMemAllocFromPoolAsync"
    const free: Out = [0]
    const status = this.core.calls.statusInContext("cuMemGetInfo_v2", [free, [0]])
    const freeBytes = status === Status.SUCCESS ? free[0] : undefined
    const sizes = `${requestedBytes} bytes were requested${freeBytes === undefined ? "" : ` and ${freeBytes} are free`}`
    const advice = "Release buffers, work in smaller pieces, or stop other processes on the device."
    const details = describeCall(new CallError(call, Status.OUT_OF_MEMORY, sizes), advice)
    return new PlainError("OutOfMemory", { ...details, requestedBytes, freeBytes })
  }
}

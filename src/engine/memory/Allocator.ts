/** A context's device memory: its own stream-ordered pool, or plain allocations on a device with no pools. */
import { Pool, PoolAttribute } from "../../native/cuda/constants.js"
import { DeviceAttribute } from "../../native/cuda/deviceAttributes.js"
import type { Out } from "../../native/cuda/signatures.js"
import { readU64, Struct } from "../../native/cuda/structs.js"
import { describeCall } from "../../errors/classify.js"
import { OutOfMemory } from "../../errors/CudaError.js"
import { Status } from "../../errors/status.js"
import { CallError } from "../../errors/thrown.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { countDeviceBytes } from "../../resources/internal/metrics.js"
import { ContextResource, type Ending } from "../Resource.js"
import type { StreamImpl } from "../stream/Stream.js"
import { failing, type Job, JobSet, type Task } from "../scheduling/task.js"

/** Mapping memory takes milliseconds. This thread allocates only what is small and likely to be mapped already. */
const MAX_INLINE_BYTES = 64 * 2 ** 20
/** The pool hands out multiples of this. */
const GRANULE = 512

const footprint = (bytes: number): number => Math.ceil(bytes / GRANULE) * GRANULE

export class Allocation extends ContextResource {
  constructor(
    readonly context: ContextImpl,
    readonly address: number,
    readonly bytes: number,
    private readonly origin: "pool" | "plain" | "borrowed" | "empty"
  ) {
    super("device buffer", context.core, context)
    if (origin !== "borrowed") countDeviceBytes(bytes)
  }

  /** The owner of borrowed memory may free it as soon as the scope has closed. */
  override get wouldWait(): boolean {
    return this.origin === "plain" ? this.core.session.busy : this.origin !== "borrowed"
  }

  toJSON() {
    return { _id: "Allocation", bytes: this.bytes }
  }

  override release(ending?: Ending): Job<void> | undefined {
    const job = super.release(ending)
    return job === undefined ? undefined : this.core.memory.frees.add(job)
  }

  protected override dispose(): Task<void> | undefined {
    if (this.origin === "borrowed") return this.unused()
    countDeviceBytes(-this.bytes)
    if (this.origin === "empty") return undefined
    if (this.origin === "plain") return this.freeWhenUnused()
    try {
      return !this.core.pacer.locked && this.tryFree(false) === undefined ? undefined : this.freeInOrder()
    } catch (error) {
      return failing(error)
    }
  }

  protected free(): Task<void> {
    return this.core.slow("cuMemFree_v2", this.address)
  }

  /**
   * Queues the free behind the work that uses the memory, or returns what to wait for first. Work on a second stream
   * is waited for here, because making one stream wait for the other would hold it up.
   */
  private tryFree(drained: boolean): "other streams" | StreamImpl | undefined {
    const { core, usage } = this
    if (!core.exists()) return core.memory.orphan(this)
    const last = usage.lastStream
    const stream = last !== undefined && last.ended === undefined && last.core === core ? last : core.stream
    if (!drained && !usage.confinedTo(stream)) return "other streams"
    return stream.isCrowded() && core.fault === undefined ? stream : core.memory.giveBack(this, stream)
  }

  private *freeInOrder(): Task<void> {
    for (let drained = false; ;) {
      yield* this.core.pacer.unlocked()
      const obstacle = this.tryFree(drained)
      if (obstacle === undefined) return
      yield* obstacle === "other streams" ? this.unused() : obstacle.drain(obstacle.submitted)
      drained ||= obstacle === "other streams"
    }
  }
}

export class Memory {
  /** Frees that wait for the GPU. */
  readonly frees = new JobSet()
  private pooled: boolean | undefined
  private pool = 0
  private used = 0
  private reserved = 0
  /** Devices, other than the context's own, that may reach the pool. */
  private readonly visitors = new Set<number>()
  private readonly orphans: Array<Allocation> = []

  constructor(private readonly core: Core) {}

  /** The memory is ready for work that `stream` is given next. */
  *allocate(context: ContextImpl, stream: StreamImpl, bytes: number): Task<Allocation> {
    const { core } = this
    if (bytes === 0) {
      yield* stream.admit()
      return new Allocation(context, 0, 0, "empty")
    }
    const out: Out = [0]
    let status = yield* this.request(stream, bytes, out)
    if (status === Status.OUT_OF_MEMORY && bytes <= core.device.totalMemory) {
      yield* this.reclaim()
      status = yield* this.request(stream, bytes, out)
    }
    const call = this.pooled === true ? "cuMemAllocFromPoolAsync" : "cuMemAlloc_v2"
    if (status === Status.OUT_OF_MEMORY) throw this.outOfMemory(call, bytes)
    core.check(call, status)
    if (this.pooled !== true) return new Allocation(context, out[0], bytes, "plain")
    return this.adopt(context, stream, out[0], bytes)
  }

  /** The usual case of `allocate`, in one step. It gives nothing if there is anything to wait for or to retry. */
  allocateNow(context: ContextImpl, stream: StreamImpl, bytes: number): Allocation | undefined {
    if (bytes === 0 || !this.isMapped(bytes) || !stream.admitsAllocation()) return undefined
    const out: Out = [0]
    const status = stream.status("cuMemAllocFromPoolAsync", [out, bytes, this.pool, stream.raw])
    if (status === Status.OUT_OF_MEMORY) return undefined
    this.core.check("cuMemAllocFromPoolAsync", status)
    return this.adopt(context, stream, out[0], bytes)
  }

  private isMapped(bytes: number): boolean {
    return bytes <= MAX_INLINE_BYTES && this.used + footprint(bytes) <= this.reserved
  }

  private adopt(context: ContextImpl, stream: StreamImpl, address: number, bytes: number): Allocation {
    const allocation = new Allocation(context, address, bytes, "pool")
    this.used += footprint(bytes)
    stream.submitted++
    allocation.usage.after(stream, true)
    return allocation
  }

  giveBack(allocation: Allocation, stream: StreamImpl): undefined {
    stream.enqueue("cuMemFreeAsync", allocation.address, stream.raw)
    stream.lastFree = stream.submitted
    this.used -= footprint(allocation.bytes)
  }

  /** The context is gone, but a pool and its memory belong to the device. They are freed when the context closes. */
  orphan(allocation: Allocation): undefined {
    this.orphans.push(allocation)
  }

  /** Returns the pool's unused memory to the device. */
  *trim(): Task<void> {
    if (this.pool === 0) return
    // The pool gives back only what the host has seen freed, and a query is what lets it see.
    yield* this.core.pacer.unlocked()
    for (const stream of this.core.streams) stream.looksIdle()
    yield* this.core.slow("cuMemPoolTrimTo", this.pool, 0)
    this.measure()
  }

  /** Peer access does not cover pool memory, so the pool is opened to the devices of the contexts that have it. */
  *updateVisitors(): Task<void> {
    const { core } = this
    if (this.pool === 0 || !(yield* core.stillExists())) return
    const wanted = new Set<number>()
    for (const other of core.session.cores) if (other.peers.has(core)) wanted.add(other.device.raw)
    for (const device of new Set([...wanted, ...this.visitors])) {
      if (wanted.has(device) === this.visitors.has(device)) continue
      const { at, size } = Struct.CUmemAccessDesc
      const access = Buffer.alloc(size)
      access.writeInt32LE(Pool.locationDevice, at["location.type"])
      access.writeInt32LE(device, at["location.id"])
      access.writeInt32LE(wanted.has(device) ? Pool.accessReadWrite : Pool.accessNone, at.flags)
      yield* core.slow("cuMemPoolSetAccess", this.pool, access, 1)
      if (!this.visitors.delete(device)) this.visitors.add(device)
    }
  }

  *close(): Task<void> {
    const { backend, device, pacer, session } = this.core
    if (this.pool === 0) return
    yield* pacer.unlocked()
    if (!this.core.exists()) {
      // The addresses are still ours only if the pool still counts them. If not, they may be a newer buffer's.
      const bytes = this.orphans.reduce((sum, orphan) => sum + orphan.bytes, 0)
      if ((this.read(PoolAttribute.usedBytes) ?? -1) < bytes) return
      for (const orphan of this.orphans.splice(0)) {
        yield* orphan.unused()
        yield* session.slow(backend, device.ordinal, "cuMemFree_v2", orphan.address)
      }
    }
    yield* session.slow(backend, device.ordinal, "cuMemPoolDestroy", this.pool)
    this.pool = this.reserved = 0
  }

  private *request(stream: StreamImpl, bytes: number, out: Out): Task<number> {
    const { core } = this
    if (this.pooled === undefined) yield* this.createPool()
    yield* stream.admit()
    if (this.pooled !== true) return yield* core.slowStatus("cuMemAlloc_v2", [out, bytes])
    if (this.isMapped(bytes)) {
      return stream.status("cuMemAllocFromPoolAsync", [out, bytes, this.pool, stream.raw])
    }
    const status = yield* core.slowStatus("cuMemAllocFromPoolAsync", [out, bytes, this.pool, stream.raw])
    this.measure()
    return status
  }

  /** The device's default pool is shared with other libraries, so its settings are not ours to change. */
  private *createPool(): Task<void> {
    const { core } = this
    yield* core.ready()
    if (this.pooled !== undefined) return
    if (core.device.attribute(DeviceAttribute.memoryPoolsSupported) !== 0) {
      const { at, size } = Struct.CUmemPoolProps
      const properties = Buffer.alloc(size)
      properties.writeInt32LE(Pool.allocationPinned, at.allocType)
      properties.writeInt32LE(Pool.locationDevice, at["location.type"])
      properties.writeInt32LE(core.device.raw, at["location.id"])
      const out: Out = [0]
      const status = yield* core.slowStatus("cuMemPoolCreate", [out, properties])
      if (status !== Status.NOT_SUPPORTED) core.check("cuMemPoolCreate", status)
      this.pool = out[0]
    }
    this.pooled = this.pool !== 0
    if (!this.pooled) return
    // By default a pool unmaps its free memory at every wait, and the next allocation maps it again.
    core.call("cuMemPoolSetAttribute", this.pool, PoolAttribute.releaseThreshold, Buffer.alloc(8, 0xff))
    yield* this.updateVisitors()
  }

  /** A failure here only sends the next allocation to the driver thread. */
  private measure(): void {
    this.reserved = this.read(PoolAttribute.reservedBytes) ?? 0
  }

  private read(attribute: number): number | undefined {
    const value = new ArrayBuffer(8)
    const status = this.core.api.cuMemPoolGetAttribute(this.pool, attribute, new Uint8Array(value))
    return status === Status.SUCCESS ? readU64(new DataView(value), 0) : undefined
  }

  private *reclaim(): Task<void> {
    for (const other of Array.from(this.core.session.cores)) {
      if (other.device.ordinal !== this.core.device.ordinal) continue
      yield* other.memory.frees.settled()
      for (const stream of Array.from(other.streams)) yield* stream.drain(stream.lastFree)
      if (other.ended === undefined) yield* other.memory.trim()
    }
  }

  private outOfMemory(call: string, requestedBytes: number): OutOfMemory {
    const free: Out = [0]
    const freeBytes = this.core.boundStatus("cuMemGetInfo_v2", [free, [0]]) === Status.SUCCESS ? free[0] : undefined
    const sizes = `${requestedBytes} bytes were requested${freeBytes === undefined ? "" : ` and ${freeBytes} are free`}`
    const advice = "Release buffers, work in smaller pieces, or stop other processes on the device."
    const details = describeCall(new CallError(call, Status.OUT_OF_MEMORY, sizes), advice)
    return new OutOfMemory({ ...details, requestedBytes, freeBytes })
  }
}

/** A context's own stream-ordered memory pool. The device's default pool is shared, so its settings are not ours. */
import { Status } from "../../errors/status.js"
import { Pool as PoolConstant, PoolAttribute } from "../../native/cuda/constants.js"
import { DeviceAttribute } from "../../native/cuda/deviceAttributes.js"
import { readU64, Struct } from "../../native/cuda/structs.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import type { StreamImpl } from "../stream/Stream.js"
import { Allocation } from "./Allocation.js"
import { PooledMemory } from "./freeStrategies.js"
import { RecentFrees } from "./RecentFrees.js"

/** Mapping memory takes milliseconds. This thread allocates only what is small and likely to be mapped already. */
const MAX_INLINE_BYTES = 64 * 2 ** 20
/** The pool hands out multiples of this. */
const GRANULE = 512

const footprint = (bytes: number): number => Math.ceil(bytes / GRANULE) * GRANULE

export class Pool {
  readonly recentFrees = new RecentFrees()
  private readonly strategy = new PooledMemory(this)
  private usedBytes = 0
  private reservedBytes = 0
  /** Devices, other than the context's own, that may reach the pool. */
  private readonly peerDevices = new Set<number>()
  /** Allocations that were released after other native code ended the context. */
  private readonly orphans: Array<Allocation> = []

  private constructor(
    private readonly core: Core,
    private readonly raw: number
  ) {}

  /** A new pool, or nothing on a device that has none. The driver may be called. */
  static *create(core: Core): Task<Pool | undefined> {
    if (core.device.attribute(DeviceAttribute.memoryPoolsSupported) === 0) return undefined
    const { at, size } = Struct.CUmemPoolProps
    const properties = Buffer.alloc(size)
    properties.writeInt32LE(PoolConstant.allocationPinned, at.allocType)
    properties.writeInt32LE(PoolConstant.locationDevice, at["location.type"])
    properties.writeInt32LE(core.device.raw, at["location.id"])
    const out: Out = [0]
    const status = yield* core.calls.slowStatus("cuMemPoolCreate", [out, properties])
    if (status === Status.NOT_SUPPORTED) return undefined
    core.calls.check("cuMemPoolCreate", status)
    return new Pool(core, out[0])
  }

  /** By default a pool unmaps its free memory at every wait, and the next allocation maps it again. */
  keepFreeMemory(): void {
    this.core.calls.call("cuMemPoolSetAttribute", this.raw, PoolAttribute.releaseThreshold, Buffer.alloc(8, 0xff))
  }

  /** What the pool keeps for reuse. The device counts it as taken. The driver may be called. */
  unusedBytes(): number {
    return Math.max(0, (this.read(PoolAttribute.reservedBytes) ?? 0) - this.usedBytes)
  }

  /** Whether this many bytes are likely to be mapped already, so that `allocateNow` will not block. */
  hasMapped(bytes: number): boolean {
    return bytes <= MAX_INLINE_BYTES && this.usedBytes + footprint(bytes) <= this.reservedBytes
  }

  /** Memory that was just released, if there is some that fits. The stream has just admitted work. */
  reuse(context: ContextImpl, stream: StreamImpl, bytes: number): Allocation | undefined {
    const address = this.recentFrees.take(stream, bytes)
    if (address === undefined) return undefined
    stream.progress.count(0)
    this.usedBytes -= footprint(bytes)
    return this.track(context, stream, address, bytes)
  }

  /** Frees the memory that is kept for `reuse`. It gives the task of each free that has to wait. */
  freeRecent(): Array<Task<void>> {
    const tasks = this.recentFrees.takeAll().map((allocation) => this.strategy.freeInDriver(allocation))
    return tasks.filter((task) => task !== undefined)
  }

  /** Allocates on this thread, or gives nothing if memory has run out. The stream has just admitted work. */
  allocateNow(context: ContextImpl, stream: StreamImpl, bytes: number): Allocation | undefined {
    const out: Out = [0]
    const status = stream.status("cuMemAllocFromPoolAsync", [out, bytes, this.raw, stream.raw])
    stream.progress.count(0)
    return this.isGranted(status) ? this.track(context, stream, out[0], bytes) : undefined
  }

  /** As `allocateNow`, but on the driver thread if the pool may have to grow. */
  *allocate(context: ContextImpl, stream: StreamImpl, bytes: number): Task<Allocation | undefined> {
    if (this.hasMapped(bytes)) return this.allocateNow(context, stream, bytes)
    const out: Out = [0]
    // It is counted first, so that a stream which is released during the call waits for it.
    stream.progress.count(0)
    const status = yield* this.core.calls.slowStatus("cuMemAllocFromPoolAsync", [out, bytes, this.raw, stream.raw])
    this.measure()
    return this.isGranted(status) ? this.track(context, stream, out[0], bytes) : undefined
  }

  queueFree(allocation: Allocation, stream: StreamImpl): void {
    stream.enqueueWeightless("cuMemFreeAsync", allocation.address, stream.raw)
    stream.frees.add(stream.progress.submitted, allocation.byteLength)
    this.usedBytes -= footprint(allocation.byteLength)
  }

  /** For when the context is gone. A pool and its memory belong to the device, so they still need freeing. */
  freeAtClose(allocation: Allocation): void {
    this.orphans.push(allocation)
  }

  /** Returns unused memory to the device. The pool gives back only what a wait has shown to be freed. */
  *trim(): Task<void> {
    yield* this.core.calls.slow("cuMemPoolTrimTo", this.raw, 0)
    this.measure()
  }

  /** Peer access does not cover pool memory, so the pool is opened to the devices of the contexts that have it. */
  *updatePeerDevices(): Task<void> {
    const { core, peerDevices } = this
    if (!(yield* core.health.stillExists())) return
    const wanted = new Set<number>()
    for (const other of core.session.cores) if (other.peers.has(core)) wanted.add(other.device.raw)
    for (const device of new Set([...wanted, ...peerDevices])) {
      if (wanted.has(device) !== peerDevices.has(device)) yield* this.setAccess(device, wanted.has(device))
    }
  }

  *destroy(): Task<void> {
    const { backend, device, health, pacer, session } = this.core
    yield* pacer.unlocked()
    if (!health.exists()) {
      // The addresses are still ours only if the pool still counts them. If not, they may be a newer buffer's.
      const orphanedBytes = this.orphans.reduce((sum, orphan) => sum + orphan.byteLength, 0)
      if ((this.read(PoolAttribute.usedBytes) ?? -1) < orphanedBytes) return
      for (const orphan of this.orphans.splice(0)) {
        yield* orphan.untilUnused()
        yield* session.slow(backend, device.ordinal, "cuMemFree_v2", orphan.address)
      }
    }
    yield* session.slow(backend, device.ordinal, "cuMemPoolDestroy", this.raw)
  }

  /** False if memory has run out. Any other failure is thrown. */
  private isGranted(status: number): boolean {
    if (status === Status.OUT_OF_MEMORY) return false
    this.core.calls.check("cuMemAllocFromPoolAsync", status)
    return true
  }

  /** The allocation is itself work on the stream, so use on any other stream is ordered behind it as behind a write. */
  private track(context: ContextImpl, stream: StreamImpl, address: number, bytes: number): Allocation {
    const allocation = new Allocation(context, address, bytes, this.strategy)
    this.usedBytes += footprint(bytes)
    allocation.usage.after(stream, true)
    return allocation
  }

  private *setAccess(device: number, allowed: boolean): Task<void> {
    const { at, size } = Struct.CUmemAccessDesc
    const access = Buffer.alloc(size)
    access.writeInt32LE(PoolConstant.locationDevice, at["location.type"])
    access.writeInt32LE(device, at["location.id"])
    access.writeInt32LE(allowed ? PoolConstant.accessReadWrite : PoolConstant.accessNone, at.flags)
    yield* this.core.calls.slow("cuMemPoolSetAccess", this.raw, access, 1)
    if (allowed) this.peerDevices.add(device)
    else this.peerDevices.delete(device)
  }

  /** A failure here only sends the next allocation to the driver thread. */
  private measure(): void {
    this.reservedBytes = this.read(PoolAttribute.reservedBytes) ?? 0
  }

  private read(attribute: number): number | undefined {
    const value = new ArrayBuffer(8)
    const status = this.core.session.status("cuMemPoolGetAttribute", [this.raw, attribute, new Uint8Array(value)])
    return status === Status.SUCCESS ? readU64(new DataView(value), 0) : undefined
  }
}

/** Plain allocations and pools. */
import { Status } from "../../errors/status.js"
import { Pool, PoolAttribute } from "../../native/cuda/constants.js"
import { Struct } from "../../native/cuda/structs.js"
import { type Allocation, capacityFor } from "../AddressSpace.js"
import { noteFreed } from "../exports.js"
import type { Machine } from "../Machine.js"
import { type Context, type Device, hex, type MemoryPool, refuse, roundUp, type Stream } from "../model.js"
import { forbidInCapture, marker, streamOf, submit } from "../queue.js"
import { type Calls, demand, structOf } from "./Calls.js"
import { canAccessPeer } from "./devices.js"

const NO_MEMORY_NODES = "the mock driver does not capture allocations or frees into a graph"

const footprint = (bytes: number): number => roundUp(bytes, 512)

export const claim = (device: Device, bytes: number): void => {
  if (device.usedBytes + bytes > device.totalMemory) refuse(Status.OUT_OF_MEMORY)
  device.usedBytes += bytes
}

export const allocateIn = (
  machine: Machine,
  context: Context,
  bytes: number,
  kind: "plain" | "variable" | "array"
): Allocation => {
  claim(context.device, footprint(bytes))
  return machine.memory.allocate(bytes, { kind, context })
}

const trim = (pool: MemoryPool, keep: number): void => {
  const unavailable = pool.usedBytes + pool.freeingBytes + (pool.destroyed ? 0 : pool.unseenBytes)
  const reserved = Math.min(pool.reservedBytes, Math.max(keep, unavailable))
  pool.device.usedBytes -= pool.reservedBytes - reserved
  pool.reservedBytes = reserved
}

export const freeNow = (machine: Machine, allocation: Allocation, call = machine.call): void => {
  if (allocation.state === "released") return
  const { owner } = allocation
  const bytes = footprint(allocation.bytes)
  if (owner.kind === "pool") {
    if (allocation.freed) owner.pool.freeingBytes -= bytes
    else owner.pool.usedBytes -= bytes
    if (owner.pool.destroyed) trim(owner.pool, 0)
  } else if (owner.kind !== "host" && owner.kind !== "imported") {
    allocation.device.usedBytes -= bytes
  }
  machine.release(allocation, call)
  noteFreed(machine, allocation, call)
  machine.memory.release(allocation)
}

const toFree = (machine: Machine, address: number): Allocation => {
  const allocation = machine.memory.named(address)
  if (allocation === undefined || allocation.freed) {
    return machine.reject(
      "use after release",
      Status.INVALID_VALUE,
      `was given ${hex(address)}, which is not allocated`
    )
  }
  machine.healthy(allocation.device)
  demand(allocation.base === address && (allocation.owner.kind === "plain" || allocation.owner.kind === "pool"))
  return allocation
}

/** Grows the pool if it must. What this stream is about to free can be used again; what others are cannot. */
const allocateFrom = (machine: Machine, pool: MemoryPool, stream: Stream, bytes: number): Allocation => {
  let othersFreeing = 0
  for (const [other, allocations] of pool.freeing) {
    if (other !== stream) for (const allocation of allocations) othersFreeing += footprint(allocation.bytes)
  }
  const growth = Math.max(0, pool.usedBytes + othersFreeing + footprint(bytes) - pool.reservedBytes)
  claim(pool.device, growth)
  pool.reservedBytes += growth
  pool.usedBytes += footprint(bytes)
  const freeing = pool.freeing.get(stream)
  for (const leaving of freeing ?? []) {
    if (leaving.block.capacity !== capacityFor(bytes)) continue
    freeing?.delete(leaving)
    return machine.memory.allocate(bytes, { kind: "pool", pool }, leaving.block)
  }
  return machine.memory.allocate(bytes, { kind: "pool", pool })
}

/** Shows the pools the frees that the stream had run before a time, as a `Synchronize` does and a query does not. */
export const seeFrees = (stream: Stream, before = Infinity): void => {
  for (const { bytes, pool, time } of stream.unseenFrees) if (time < before) pool.unseenBytes -= bytes
  stream.unseenFrees = stream.unseenFrees.filter(({ time }) => time >= before)
}

/** Notes a queued free, and gives what to do when the stream reaches it. */
const promiseFree = (machine: Machine, pool: MemoryPool, stream: Stream, allocation: Allocation): (() => void) => {
  const freeing = pool.freeing.get(stream) ?? new Set()
  pool.freeing.set(stream, freeing.add(allocation))
  pool.usedBytes -= footprint(allocation.bytes)
  pool.freeingBytes += footprint(allocation.bytes)
  return () => {
    const bytes = footprint(allocation.bytes)
    pool.unseenBytes += bytes
    stream.unseenFrees.push({ pool, bytes, time: machine.scheduler.clock })
    if (stream.destroyed) seeFrees(stream)
    freeing.delete(allocation)
    if (pool.freeing.get(stream)?.size === 0) pool.freeing.delete(stream)
  }
}

export const locatedDevice = (machine: Machine, view: DataView, typeAt: number, idAt: number): Device => {
  demand(view.getInt32(typeAt, true) === Pool.locationDevice)
  return machine.devices[view.getInt32(idAt, true)] ?? refuse(Status.INVALID_VALUE)
}

export const memoryCalls = {
  cuMemGetInfo_v2(machine, free, total) {
    const { device } = machine.working()
    free[0] = device.totalMemory - device.usedBytes
    total[0] = device.totalMemory
  },
  cuMemAlloc_v2(machine, address, bytes) {
    const context = machine.working()
    demand(bytes > 0)
    address[0] = allocateIn(machine, context, bytes, "plain").base
  },
  cuMemFree_v2(machine, address) {
    if (address !== 0) freeNow(machine, toFree(machine, address))
  },
  cuMemGetAddressRange_v2(machine, base, bytes, address) {
    machine.working()
    const allocation = machine.memory.named(address)
    if (allocation === undefined || allocation.freed) return refuse(Status.NOT_FOUND)
    base[0] = allocation.base
    bytes[0] = allocation.bytes
  },

  cuMemPoolCreate(machine, handle, properties) {
    const { at, size } = Struct.CUmemPoolProps
    const view = structOf(properties, size)
    demand(view.getInt32(at.allocType, true) === Pool.allocationPinned)
    const device = machine.healthy(locatedDevice(machine, view, at["location.type"], at["location.id"]))
    if (device.attributes.memoryPoolsSupported === 0) refuse(Status.NOT_SUPPORTED)
    handle[0] = machine.handles.add({
      kind: "pool",
      device,
      access: new Set(),
      freeing: new Map(),
      reservedBytes: 0,
      usedBytes: 0,
      freeingBytes: 0,
      unseenBytes: 0,
      releaseThreshold: 0n,
      destroyed: false
    })
  },
  cuMemPoolDestroy(machine, handle) {
    const pool = machine.get("pool", handle)
    pool.destroyed = true
    trim(pool, 0)
    machine.handles.remove(handle)
  },
  cuMemPoolGetAttribute(machine, handle, attribute, value) {
    const pool = machine.get("pool", handle)
    const values: Record<number, bigint> = {
      [PoolAttribute.releaseThreshold]: pool.releaseThreshold,
      [PoolAttribute.reservedBytes]: BigInt(pool.reservedBytes),
      [PoolAttribute.usedBytes]: BigInt(pool.usedBytes)
    }
    structOf(value, 8).setBigUint64(0, values[attribute] ?? refuse(Status.INVALID_VALUE), true)
  },
  cuMemPoolSetAttribute(machine, handle, attribute, value) {
    const pool = machine.get("pool", handle)
    demand(attribute === PoolAttribute.releaseThreshold)
    pool.releaseThreshold = structOf(value, 8).getBigUint64(0, true)
  },
  cuMemPoolSetAccess(machine, handle, descriptions, count) {
    const pool = machine.get("pool", handle)
    const { at, size } = Struct.CUmemAccessDesc
    const view = structOf(descriptions, size * count)
    for (let offset = 0; offset < size * count; offset += size) {
      const device = locatedDevice(machine, view, offset + at["location.type"], offset + at["location.id"])
      const flags = view.getInt32(offset + at.flags, true)
      demand(flags === Pool.accessReadWrite || (flags === Pool.accessNone && device !== pool.device))
      if (flags === Pool.accessNone) pool.access.delete(device)
      else if (canAccessPeer(device, pool.device)) pool.access.add(device)
      else if (device !== pool.device) refuse(Status.INVALID_DEVICE)
    }
  },
  cuMemPoolTrimTo(machine, handle, keep) {
    trim(machine.get("pool", handle), keep)
  },
  cuMemAllocFromPoolAsync(machine, address, bytes, poolHandle, streamHandle) {
    const pool = machine.get("pool", poolHandle)
    const stream = streamOf(machine, streamHandle)
    forbidInCapture(stream, NO_MEMORY_NODES)
    address[0] = 0
    if (bytes === 0) return
    const allocation = allocateFrom(machine, pool, stream, bytes)
    address[0] = allocation.base
    if (stream.head === undefined && stream.holds === 0) return
    allocation.state = "promised"
    const finish = () => {
      if (allocation.state === "promised") allocation.state = "live"
    }
    submit(machine, stream, { ...marker("allocate"), finish })
  },
  cuMemFreeAsync(machine, address, streamHandle) {
    const stream = streamOf(machine, streamHandle)
    if (stream.context.device.attributes.memoryPoolsSupported === 0) refuse(Status.NOT_SUPPORTED)
    forbidInCapture(stream, NO_MEMORY_NODES)
    if (address === 0) return
    const allocation = toFree(machine, address)
    const reached =
      allocation.owner.kind === "pool" ? promiseFree(machine, allocation.owner.pool, stream, allocation) : undefined
    allocation.freed = true
    const finish = () => {
      if (allocation.state === "promised" && allocation.device.fault === undefined) {
        machine.violate("use before allocation", `a free ran before another stream made ${allocation.description}`)
      }
      reached?.()
      freeNow(machine, allocation, "cuMemFreeAsync")
    }
    submit(machine, stream, { ...marker("free"), finish })
  }
} satisfies Partial<Calls>

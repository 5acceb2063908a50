import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import { Status } from "../../src/errors/status.js"
import { Pool, PoolAttribute } from "../../src/native/cuda/constants.js"
import { ok, openMock, type Raw, results } from "./raw.js"

const MiB = 2 ** 20

const poolBytes = (raw: Raw, pool: number) =>
  [PoolAttribute.usedBytes, PoolAttribute.reservedBytes].map((attribute) => {
    const value = Buffer.alloc(8)
    ok(raw.api.cuMemPoolGetAttribute(pool, attribute, value))
    return Number(value.readBigUInt64LE()) / MiB
  })

const freeMiB = (raw: Raw) => results((free, total) => raw.api.cuMemGetInfo_v2(free, total))[0] / MiB

describe("device memory", () => {
  it("is NaN when fresh, even at a reused address", async () => {
    const { api, context, mock, raw, stream } = await openMock()
    const address = raw.alloc(8)
    ok(api.cuMemsetD8Async(address, 0, 8, stream))
    ok(await mock.offload(context, "cuMemFree_v2", address))
    expect(raw.alloc(8)).toBe(address)
    const { buffer } = Uint32Array.from(await raw.words(address, 2, stream))
    expect([...new Float32Array(buffer), ...new Float64Array(buffer)]).toEqual([NaN, NaN, NaN])
  })

  it("holds 5 GiB without the host doing so", async () => {
    const { api, load, raw, stream } = await openMock()
    const before = process.memoryUsage().arrayBuffers
    const address = raw.alloc(5 * 2 ** 30)
    const seam = address + 2 ** 32
    ok(api.cuMemsetD8Async(address, 0, 5 * 2 ** 30, stream))
    ok(api.cuMemcpyHtoDAsync_v2(seam - 8, raw.at(Uint32Array.of(1, 2, 3, 4)), 16, stream))
    ok(raw.launch(raw.kernel("add", await load()), stream, [seam - 4, 10], { block: 2 }))
    expect(await raw.words(seam - 12, 6, stream)).toEqual([0, 1, 12, 13, 4, 0])
    expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(64 * MiB)
  })

  it("copies more than one step's worth", async () => {
    const { api, raw, stream } = await openMock()
    const source = Uint32Array.from({ length: 2.5 * MiB }, (_, index) => index)
    const address = raw.alloc(source.byteLength)
    ok(api.cuMemcpyHtoDAsync_v2(address, raw.pin(source), source.byteLength, stream))
    expect(await raw.words(address + 4 * MiB - 4, 2, stream)).toEqual([MiB - 1, MiB])
    expect(await raw.words(address + source.byteLength - 4, 1, stream)).toEqual([source.length - 1])
  })

  it.each([
    ["past the end", 0, 4, "0 bytes past the end of a 12-byte allocation"],
    ["before the start", -4, 1, "4 bytes before the start of a 12-byte allocation"]
  ])("faults a kernel that goes %s", async (_, offset, block, message) => {
    const { load, raw, stream } = await openMock()
    raw.alloc(12)
    ok(raw.launch(raw.kernel("add", await load()), stream, [raw.alloc(12) + offset, 1], { block }))
    expect(await raw.finish(stream)).toBe(Status.ILLEGAL_ADDRESS)
    expect(raw.library.explain?.(Status.ILLEGAL_ADDRESS)?.message).toContain(message)
  })
})

describe("a pool", () => {
  it("keeps freed memory until it is trimmed", async () => {
    const { api, mock, raw, stream } = await openMock({ devices: [{ totalMemory: 10 * MiB }] })
    const pool = raw.pool()
    const address = raw.fromPool(pool, 6 * MiB, stream)
    expect(poolBytes(raw, pool)).toEqual([6, 6])
    ok(api.cuMemFreeAsync(address, stream))
    ok(api.cuMemPoolTrimTo(pool, 0))
    await mock.settle()
    expect(poolBytes(raw, pool)).toEqual([0, 6])
    expect(raw.tryAlloc(6 * MiB)).toBe(Status.OUT_OF_MEMORY)
    ok(api.cuStreamQuery(stream))
    ok(api.cuMemPoolTrimTo(pool, 0))
    expect(freeMiB(raw), "a query does not show the pool the free").toBe(4)
    ok(api.cuStreamSynchronize(stream))
    ok(api.cuMemPoolTrimTo(pool, 0))
    expect(freeMiB(raw)).toBe(10)
  })

  it("reuses memory in stream order, and only there", async () => {
    const { api, kinds, raw, stream } = await openMock({ devices: [{ totalMemory: 10 * MiB }] })
    const [pool, seen] = [raw.pool(), new Uint32Array(1)]
    const first = raw.fromPool(pool, 6 * MiB, stream)
    ok(api.cuMemsetD32Async(first, 1, 1, stream))
    ok(api.cuMemcpyDtoHAsync_v2(raw.pin(seen), first, 4, stream))
    ok(api.cuMemFreeAsync(first, stream))
    expect(api.cuMemAllocFromPoolAsync([0], 6 * MiB, pool, raw.stream())).toBe(Status.OUT_OF_MEMORY)
    expect(raw.fromPool(pool, 6 * MiB, stream)).toBe(first)
    ok(api.cuMemsetD32Async(first, 2, 1, stream))
    expect([await raw.words(first, 1, stream), seen[0]]).toEqual([[2], 1])
    expect(kinds()).toEqual([])
  })

  it("reports a free that overtakes another stream's kernel, which then faults", async () => {
    const { api, kinds, load, raw, stream } = await openMock()
    const address = raw.fromPool(raw.pool(), 4, stream)
    ok(raw.launch(raw.kernel("add", await load()), stream, [address, 1]))
    ok(api.cuMemFreeAsync(address, raw.stream()))
    expect(await raw.finish(stream)).toBe(Status.ILLEGAL_ADDRESS)
    expect(raw.library.explain?.(Status.ILLEGAL_ADDRESS)?.message).toContain("that was freed")
    expect(kinds()).toEqual(["released while in use"])
  })

  it("reports work that overtakes the allocation", async () => {
    const { api, kinds, mock, raw, stream } = await openMock()
    ok(api.cuEventRecord(raw.event(), stream))
    ok(api.cuMemsetD8Async(raw.fromPool(raw.pool(), 4, stream), 0, 4, raw.stream()))
    await mock.settle()
    expect(kinds()).toEqual(["use before allocation"])
  })

  it("outlives the context, as its allocations outlive it", async () => {
    const { api, context, mock, raw, stream } = await openMock({ devices: [{ totalMemory: 10 * MiB }] })
    const pool = raw.pool()
    const address = raw.fromPool(pool, MiB, stream)
    raw.alloc(MiB)
    ok(api.cuCtxDestroy_v2(context))
    expect((await mock.leaks()).map(({ kind }) => kind)).toEqual(["pool", "memory"])
    raw.create()
    ok(api.cuMemPoolDestroy(pool))
    expect(freeMiB(raw)).toBe(9)
    ok(api.cuMemFree_v2(address))
    expect(freeMiB(raw)).toBe(10)
  })

  it("keeps live allocations apart and gives every byte back, whatever the order", async () => {
    const step = fc.record({
      action: fc.constantFrom("allocate", "allocate", "free", "settle", "trim"),
      lane: fc.nat(1),
      words: fc.integer({ min: 1, max: 600 })
    })
    const property = fc.asyncProperty(fc.array(step, { maxLength: 60, size: "max" }), async (steps) => {
      const { api, kinds, mock, raw } = await openMock({ devices: [{ totalMemory: MiB }] })
      const [pool, streams] = [raw.pool(), [raw.stream(), raw.stream()]]
      const live: Array<{ address: number; words: number; stream: number; tag: number }> = []
      for (const [tag, { action, lane, words }] of steps.entries()) {
        if (action === "settle") await mock.settle()
        if (action === "trim") ok(api.cuMemPoolTrimTo(pool, 0))
        if (action === "free") {
          for (const one of live.splice(words % (live.length + 1), 1)) ok(api.cuMemFreeAsync(one.address, one.stream))
        }
        if (action !== "allocate") continue
        const stream = streams[lane]!
        const address = raw.fromPool(pool, 4 * words, stream)
        ok(api.cuMemsetD32Async(address, tag, words, stream))
        live.push({ address, words, stream, tag })
      }
      await mock.settle()
      for (const { address, stream, tag, words } of live) {
        expect(new Set(await raw.words(address, words, stream))).toEqual(new Set([tag]))
        ok(api.cuMemFreeAsync(address, stream))
      }
      ok(api.cuMemPoolDestroy(pool))
      await mock.settle()
      expect([freeMiB(raw), kinds()]).toEqual([1, []])
    })
    await fc.assert(property, { seed: 1, numRuns: 100 })
  })

  it("is absent from a device that lacks pools", async () => {
    const { api, raw, stream } = await openMock({ devices: [{ attributes: { memoryPoolsSupported: 0 } }] })
    expect(() => raw.pool()).toThrow("NOT_SUPPORTED")
    expect(api.cuMemFreeAsync(raw.alloc(4), stream)).toBe(Status.NOT_SUPPORTED)
  })
})

describe("a kernel on another device", () => {
  it.each([
    ["plain", "nothing", 700],
    ["plain", "peer access", 0],
    ["pool", "peer access", 700],
    ["pool", "pool access", 0]
  ])("reaching %s memory with %s gives %i", async (kind, grant, status) => {
    const { api, context, load, raw, stream: home } = await openMock({ devices: [{}, {}] })
    const pool = raw.pool()
    const address = kind === "pool" ? raw.fromPool(pool, 4, home) : raw.alloc(4)
    raw.create(1)
    const access = new Uint8Array(Int32Array.of(Pool.locationDevice, 1, Pool.accessReadWrite).buffer)
    if (grant !== "nothing") ok(api.cuCtxEnablePeerAccess(context, 0))
    if (grant === "pool access") ok(api.cuMemPoolSetAccess(pool, access, 1))
    const stream = raw.stream()
    ok(raw.launch(raw.kernel("add", await load()), stream, [address, 1]))
    expect(await raw.finish(stream)).toBe(status)
    ok(api.cuStreamQuery(home))
  })

  it("is not needed for a peer copy", async () => {
    const { api, context, raw, stream } = await openMock({ devices: [{}, { peerAccess: false }] })
    const source = raw.alloc(4)
    const other = raw.create(1)
    const target = raw.alloc(4)
    expect(api.cuCtxEnablePeerAccess(context, 0)).toBe(Status.PEER_ACCESS_UNSUPPORTED)
    ok(api.cuMemsetD32Async(source, 9, 1, stream))
    ok(api.cuMemcpyPeerAsync(target, other, source, context, 4, stream))
    expect(await raw.words(target, 1, stream)).toEqual([9])
  })
})

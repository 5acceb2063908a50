import { expect } from "@effect/vitest"
import { Effect, Equal, Layer, Option } from "effect"
import { ContextCache, Cuda, CudaContext, CudaStream, Device, DeviceBuffer, Kernel, PrimaryContext } from "effect-cuda"
import { ContextFlag, Limit } from "../../src/native/cuda/constants.js"
import { conformance, fails, loadKernels, manualScope, one, read, refuses, untyped } from "../support/conformance.js"
import { configLayer, integerConfig } from "../support/effect.js"

const device0 = Device.get(0)
const explicit = Effect.flatMap(device0, CudaContext.make)
const primary = Effect.flatMap(device0, PrimaryContext.retain)
const inContext = (context: CudaContext.CudaContext) => Effect.provideService(CudaContext.CudaContext, context)

conformance("devices", ({ bare }) => {
  bare("are listed with their properties", () =>
    Effect.gen(function* () {
      const devices = yield* Device.list
      expect(devices).toHaveLength(yield* Device.count)
      const device = yield* device0
      expect(Equal.equals(device, devices[0])).toBe(true)
      expect(device.name).toMatch(/^[ -~]+$/)
      expect(device.uuid).toMatch(/^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/)
      expect(device.totalMemory).toBeGreaterThan(2 ** 30)
      expect(yield* Device.getAttribute(device, "computeCapabilityMajor")).toBe(device.computeCapability.major)
      expect(yield* Device.getAttribute(device, "warpSize")).toBe(32)
      expect(yield* Device.canAccessPeer(device, device)).toBe(false)
    })
  )

  bare("tell an absent ordinal from a malformed one", () =>
    Effect.gen(function* () {
      const fields = { call: "cuDeviceGet", code: 101, codeName: "CUDA_ERROR_INVALID_DEVICE" }
      yield* fails(Device.get(yield* Device.count), "DeviceUnavailable", fields)
      for (const ordinal of [NaN, -1, 0.5, 2 ** 32, "0"]) yield* refuses(Device.get(untyped(ordinal)), "ordinal")
      yield* refuses(Device.getAttribute(yield* device0, untyped("toString")), "name")
      yield* refuses(CudaContext.make(untyped({ ordinal: 0 })), "device")
    })
  )
})

conformance("contexts", ({ bare, test }) => {
  bare("are acquired, used and released without binding the thread", () =>
    Effect.gen(function* () {
      for (const acquire of [explicit, primary]) {
        yield* Effect.scoped(
          Effect.gen(function* () {
            const context = yield* acquire
            expect(yield* CudaContext.current).toEqual(Option.none())
            expect(yield* inContext(context)(Effect.flatMap(DeviceBuffer.from(Int32Array.of(4)), read))).toEqual([4])
            expect(yield* CudaContext.hasCurrent).toBe(false)
          })
        )
        expect(yield* CudaContext.current).toEqual(Option.none())
      }
    })
  )

  bare("report their flags and identity", () =>
    Effect.gen(function* () {
      const device = yield* device0
      const context = yield* CudaContext.make(device, { scheduling: "blockingSync", mapHost: true })
      expect(yield* CudaContext.getFlags(context)).toEqual({
        scheduling: "blockingSync",
        mapHost: true,
        localMemoryResizeToMax: false
      })
      expect(yield* CudaContext.apiVersion(context)).toBe(3020)
      const [first, second] = [yield* primary, yield* primary]
      expect([Equal.equals(first, second), Equal.equals(first, context)]).toEqual([true, false])
      expect(yield* CudaContext.getFlags(first)).toMatchObject({ scheduling: "auto", mapHost: true })
      expect(first.id).not.toBe(context.id)
      expect(JSON.parse(String(context))).toMatchObject({ _id: "CudaContext", ownership: "explicit", state: "valid" })
      yield* refuses(CudaContext.make(device, { scheduling: untyped("fast") }), "scheduling")
    })
  )

  bare("take and report every flag, while `getFlags` keeps to its three", () =>
    Effect.gen(function* () {
      const device = yield* device0
      const context = yield* CudaContext.make(device, { syncMemoryOperations: true, localMemoryResizeToMax: true })
      const flags = yield* CudaContext.getFlags(context)
      expect(Object.keys(flags)).toEqual(["scheduling", "mapHost", "localMemoryResizeToMax"])
      expect(yield* CudaContext.getAllFlags(context)).toEqual({
        ...flags,
        localMemoryResizeToMax: true,
        coredump: false,
        userCoredump: false,
        syncMemoryOperations: true
      })
      yield* refuses(CudaContext.make(device, { coredump: untyped(1) }), "coredump")

      expect(yield* PrimaryContext.getAllFlags(device)).toMatchObject({ scheduling: "auto", coredump: false })
      // The primary context is inactive, so no core dump is armed.
      for (const [name, bit] of Object.entries(ContextFlag)) {
        if (bit === ContextFlag.schedulingMask || bit === ContextFlag.mapHost) continue
        yield* PrimaryContext.setFlags(device, { [name]: true })
        const all = yield* PrimaryContext.getAllFlags(device)
        yield* PrimaryContext.setFlags(device, {})
        expect(all).toMatchObject({ [name]: true })
        expect(yield* PrimaryContext.getAllFlags(device)).toMatchObject({ [name]: false })
      }
    })
  )

  test("have every limit, or say that the device lacks it", () =>
    Effect.gen(function* () {
      const context = yield* CudaContext.CudaContext
      for (const limit of Object.keys(Limit) as Array<CudaContext.AnyLimit>) {
        yield* Effect.match(CudaContext.getLimit(context, limit), {
          onSuccess: (value) => expect(value, limit).toBeGreaterThanOrEqual(0),
          onFailure: (error) => expect(error, limit).toMatchObject({ _tag: "UnsupportedOperation" })
        })
      }
      expect(yield* CudaContext.getLimit(context, "cigEnabled")).toBe(0)
      for (const readOnly of ["cigEnabled", "cigSharedMemorySize"]) {
        yield* refuses(CudaContext.setLimit(context, untyped(readOnly), 1), "limit")
      }
    }))

  test("get and set their limits and preferences by name", () =>
    Effect.gen(function* () {
      const context = yield* CudaContext.CudaContext
      yield* CudaContext.setLimit(context, "stackSize", 1000)
      expect(yield* CudaContext.getLimit(context, "stackSize")).toBe(1008)
      yield* fails(CudaContext.getLimit(context, "deviceRuntimeSyncDepth"), "UnsupportedOperation", { code: 215 })
      yield* refuses(CudaContext.setLimit(context, "stackSize", -1), "value")
      yield* CudaContext.setCacheConfig(context, "preferShared")
      expect(yield* CudaContext.getCacheConfig(context)).toBe("preferShared")
      yield* CudaContext.setSharedMemoryConfig(context, "eightByteBankSize")
      expect(yield* CudaContext.getSharedMemoryConfig(context)).toBe("fourByteBankSize")
      const { greatest, least } = yield* CudaContext.streamPriorityRange(context)
      expect([least, greatest < least]).toEqual([0, true])
      const { free, total } = yield* CudaContext.memoryInfo(context)
      expect([free > 0, free <= total, total]).toEqual([true, true, context.device.totalMemory])
    }))

  bare("release their children first, and the children's scopes then do nothing", () =>
    Effect.gen(function* () {
      const children = yield* manualScope
      const context = yield* explicit
      const [kernels, buffer, stream] = yield* children.run(
        inContext(context)(Effect.all([loadKernels, DeviceBuffer.zeros("i32", 4), CudaStream.make()]))
      )
      yield* CudaStream.use(Kernel.launch(kernels.slowFill, one, buffer, 4, 1, 30), stream)
      yield* CudaContext.destroy(context)
      expect(yield* CudaContext.isValid(context)).toBe(false)
      expect(String(context)).toContain("invalid")
      yield* fails(read(buffer), "ResourceReleased", { resource: "device buffer" })
      yield* fails(Kernel.launch(kernels.noop, one), "ResourceReleased")
      yield* fails(CudaStream.synchronize(stream), "ResourceReleased")
      yield* fails(inContext(context)(DeviceBuffer.make("u8", 1)), "ResourceReleased", { resource: "context" })
      yield* fails(CudaContext.guard(context), "ResourceReleased")

      // The driver reuses handles and addresses.
      const successor = yield* inContext(yield* explicit)(DeviceBuffer.from(Int32Array.of(1, 2, 3, 4)))
      yield* children.close
      expect(yield* read(successor)).toEqual([1, 2, 3, 4])
    })
  )

  bare("can be borrowed, and are then never destroyed", () =>
    Effect.gen(function* () {
      const owner = yield* explicit
      const kept = yield* inContext(owner)(DeviceBuffer.from(Int32Array.of(9)))
      const loan = yield* manualScope
      const borrowed = yield* loan.run(CudaContext.unsafeBorrow(owner.handle))
      expect([Equal.equals(borrowed, owner), borrowed.ownership, borrowed.device.ordinal]).toEqual([
        true,
        "borrowed",
        0
      ])
      const lent = yield* inContext(borrowed)(DeviceBuffer.zeros("i32", 1))
      yield* loan.close
      yield* fails(read(lent), "ResourceReleased")
      expect(yield* read(kept)).toEqual([9])
      for (const handle of [0n, -1n, 5]) yield* refuses(CudaContext.unsafeBorrow(untyped(handle)), "handle")
    })
  )

  test("are told apart as services, though two holds on one context are Equal", () =>
    Effect.gen(function* () {
      const [outer, second] = [yield* CudaContext.CudaContext, yield* primary]
      expect((yield* CudaContext.use(DeviceBuffer.zeros("u8", 1), second)).context === second).toBe(true)
      expect((yield* Effect.provide(CudaContext.CudaContext, Cuda.layer())) === outer).toBe(false)
      yield* CudaContext.destroy(outer)
      expect(yield* inContext(second)(Effect.flatMap(DeviceBuffer.zeros("u8", 1), read))).toEqual([0])
      yield* refuses(Effect.provide(Effect.void, Cuda.layer(untyped(1))), "options")
    }))

  bare("refuse peer access within one device", () =>
    Effect.gen(function* () {
      yield* fails(CudaContext.enablePeerAccess(yield* explicit, yield* primary), "UnsupportedOperation", { code: 217 })
    })
  )

  bare("come from configuration", () =>
    Effect.gen(function* () {
      const layer = Cuda.layerConfig({ device: integerConfig("GPU") })
      const on = (ordinal: string) =>
        Effect.provide(CudaContext.CudaContext, Layer.provide(layer, configLayer({ GPU: ordinal })))
      expect((yield* on("0")).ownership).toBe("primary")
      yield* fails(on("99"), "DeviceUnavailable")
    })
  )
})

conformance("primary contexts", ({ bare }) => {
  const active = Effect.map(Effect.flatMap(device0, PrimaryContext.state), (state) => state.active)

  bare("stay active until the last retain is released", () =>
    Effect.gen(function* () {
      const device = yield* device0
      const [first, second] = [yield* manualScope, yield* manualScope]
      yield* PrimaryContext.setFlags(device, { scheduling: "yield" })
      expect(yield* PrimaryContext.state(device)).toMatchObject({ active: false, flags: { scheduling: "yield" } })
      yield* first.run(primary)
      const buffer = yield* inContext(yield* second.run(primary))(DeviceBuffer.from(Int32Array.of(3)))
      yield* first.close
      expect([yield* active, yield* read(buffer)]).toEqual([true, [3]])
      yield* second.close
      expect(yield* active).toBe(false)
    })
  )

  bare("lose their resources in a reset, and their retains still balance", () =>
    Effect.gen(function* () {
      const [before, after] = [yield* manualScope, yield* manualScope]
      const old = yield* before.run(primary)
      const stale = yield* before.run(inContext(old)(DeviceBuffer.from(Int32Array.of(1))))
      yield* PrimaryContext.unsafeReset(yield* device0)
      yield* fails(read(stale), "ResourceReleased", { message: expect.stringContaining("reset") })

      const fresh = yield* after.run(primary)
      expect([fresh.handle, Equal.equals(fresh, old)]).toEqual([old.handle, false])
      const buffer = yield* after.run(inContext(fresh)(DeviceBuffer.from(Int32Array.of(2))))
      yield* before.close
      expect([yield* active, yield* read(buffer)]).toEqual([true, [2]])
      yield* after.close
      expect(yield* active).toBe(false)
    })
  )

  bare("are cached by ordinal, replaced after a reset and released with the cache", () =>
    Effect.gen(function* () {
      yield* Effect.gen(function* () {
        expect(yield* active).toBe(false)
        const contexts = yield* Effect.replicateEffect(ContextCache.get(0), 20, { concurrency: "unbounded" })
        expect(new Set(contexts).size).toBe(1)
        yield* PrimaryContext.unsafeReset(yield* device0)
        const replacement = yield* ContextCache.get(0)
        expect([contexts.includes(replacement), yield* CudaContext.isValid(replacement)]).toEqual([false, true])
        expect(yield* ContextCache.bind(0)).toBe(true)
        expect(yield* CudaContext.current).toEqual(Option.some(replacement.handle))
      }).pipe(Effect.provide(ContextCache.layer))
      expect([yield* active, yield* CudaContext.hasCurrent]).toEqual([false, false])
    })
  )
})

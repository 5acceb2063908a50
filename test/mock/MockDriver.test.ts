import { describe, expect, it } from "@effect/vitest"
import { Cause, Effect, Exit, Layer } from "effect"
import { MockDriver } from "effect-cuda/testing"
import { LibraryLoadError } from "../../src/native/ffi/LibraryLoadError.js"
import { Driver } from "../../src/resources/Driver.js"
import { itScoped } from "../support/effect.js"
import { ok, open, ptx, result } from "./raw.js"

const opened = Effect.flatMap(Driver, ({ backend }) => Effect.promise(() => open(backend)))
const mock = (options?: MockDriver.Options) => Effect.provide(MockDriver.layer(options))

describe("MockDriver", () => {
  it.effect("builds a fresh machine each time", () =>
    Effect.gen(function* () {
      const layer = MockDriver.layer({ failures: [{ call: "cuCtxCreate", code: 2, nth: 2 }] })
      const twice = Effect.map(opened, ({ api }) => [api.cuCtxCreate_v2([0], 0, 0), api.cuCtxCreate_v2([0], 0, 0)])
      expect(yield* Effect.provide(twice, layer)).toEqual([0, 2])
      expect(yield* Effect.provide(twice, layer)).toEqual([0, 2])
    })
  )

  it.effect("simulates a missing library", () =>
    Effect.flatMap(Driver, ({ backend }) =>
      Effect.promise(() => expect(backend.load()).rejects.toBeInstanceOf(LibraryLoadError))
    ).pipe(mock({ libraryMissing: true }))
  )

  it.effect("describes its devices", () =>
    Effect.map(opened, ({ api }) => {
      const [name, first, second] = [Buffer.alloc(4), Buffer.alloc(16), Buffer.alloc(16)]
      ok(api.cuDeviceGetName(name, 4, 1))
      ok(api.cuDeviceGetUuid_v2(first, 0))
      ok(api.cuDeviceGetUuid_v2(second, 1))
      expect(name.toString()).toBe("Lap\0")
      expect(first).not.toEqual(second)
      expect(result((out) => api.cuDeviceTotalMem_v2(out, 1))).toBe(4096)
    }).pipe(mock({ devices: [{}, { name: "Laptop", totalMemory: 4096 }] }))
  )

  it.effect("lists every kind of leak, after the resource layer is idle", () =>
    Effect.gen(function* () {
      const raw = yield* opened
      const { api } = raw
      const primary = raw.retain(1)
      raw.create()
      const stream = raw.stream()
      const graph = raw.capture(stream, () => {})
      ok(api.cuGraphInstantiateWithFlags([0], graph, 0))
      ok(api.cuCtxEnablePeerAccess(primary, 0))
      ok(api.cuLinkCreate_v2(0, 0, 0, [0]))
      ok(api.cuLibraryLoadData([0], raw.text(ptx), 0, 0, 0, 0, 0, 0))
      raw.kernel("add")
      raw.event()
      raw.alloc(4)
      raw.pin(new Uint8Array(4))
      const late = raw.fromPool(raw.pool(), 4, stream)
      raw.backend.releasesSettled = () => Promise.resolve().then(() => ok(api.cuMemFreeAsync(late, stream)))
      expect((yield* MockDriver.leaks).map(({ kind }) => kind).join()).toBe(
        "primary context,context,stream,graph,executable graph,link,library,module,event,pool,memory,pinned memory,peer access"
      )
    }).pipe(mock({ devices: [{}, {}] }))
  )

  it.effect("fails chosen calls, and logs them", () =>
    Effect.gen(function* () {
      const raw = yield* opened
      const context = raw.create()
      yield* MockDriver.fail({ call: "cuMemAlloc", code: "OUT_OF_MEMORY", nth: 2, times: 2 })
      yield* MockDriver.fail({ call: "cuCtxSynchronize", code: "CUDA_ERROR_UNKNOWN", times: Infinity })
      expect([4, 4, 4, 4].map(raw.tryAlloc)).toEqual([0, 2, 2, 0])
      yield* MockDriver.clearCalls
      const address = raw.alloc(8)
      yield* Effect.promise(() => raw.backend.offload(context, "cuCtxSynchronize"))
      expect(yield* MockDriver.calls).toEqual([
        { name: "cuMemAlloc_v2", args: [address, 8], status: 0, thread: "main" },
        { name: "cuCtxSynchronize", args: [], status: 999, thread: "driver" }
      ])
      for (let call = 0; call < 50_000; call++) raw.api.cuCtxGetCurrent([0])
      expect((yield* MockDriver.calls).length).toBe(20_000)
      expect(yield* MockDriver.violations).toEqual([])
    }).pipe(mock())
  )

  it.effect("holds a stream until its release or the end of the scope", () =>
    Effect.gen(function* () {
      const raw = yield* opened
      raw.create()
      const stream = raw.stream()
      const status = Effect.map(MockDriver.leaks, () => raw.api.cuStreamQuery(stream))
      yield* Effect.gen(function* () {
        const one = yield* MockDriver.hold({ handle: BigInt(stream) })
        yield* MockDriver.hold()
        ok(raw.api.cuEventRecord(raw.event(), stream))
        expect(yield* status).toBe(600)
        yield* one.release
        expect(yield* status).toBe(600)
      }).pipe(Effect.scoped)
      expect(yield* status).toBe(0)
    }).pipe(mock())
  )

  it.effect("injects a fault into one device", () =>
    Effect.gen(function* () {
      const raw = yield* opened
      raw.create(1)
      raw.stream()
      yield* MockDriver.injectFault({ device: 1, code: "ECC_UNCORRECTABLE", message: "cosmic ray" })
      expect(raw.tryAlloc()).toBe(214)
      expect(raw.library.explain?.(214)).toEqual({ message: "cosmic ray" })
      expect((yield* MockDriver.leaks).map(({ kind }) => kind)).toEqual(["context"])
      raw.create(0)
      ok(raw.tryAlloc())
    }).pipe(mock({ devices: [{}, {}] }))
  )

  itScoped("names a bad argument", () =>
    Effect.gen(function* () {
      const attempts: Array<
        [string, Effect.Effect<unknown, { argument?: string | undefined }, MockDriver.MockDriver>]
      > = [
        ["call", MockDriver.fail({ call: "cuNothing" as "cuInit", code: 1 })],
        ["code", MockDriver.fail({ call: "cuInit", code: "SUCCESS" })],
        ["code", MockDriver.fail({ call: "cuInit", code: "toString" as "UNKNOWN" })],
        ["nth", MockDriver.fail({ call: "cuInit", code: 1, nth: 0 })],
        ["times", MockDriver.fail({ call: "cuInit", code: 1, times: NaN })],
        ["stream", Effect.scoped(MockDriver.hold({ handle: 5n }))],
        ["stream", Effect.scoped(MockDriver.hold(null as never))],
        ["device", MockDriver.injectFault({ device: 1 })],
        ["code", MockDriver.injectFault({ code: "OUT_OF_MEMORY" })]
      ]
      for (const [argument, attempt] of attempts) {
        expect(yield* Effect.flip(attempt)).toMatchObject({ _tag: "InvalidArgument", argument })
      }
    }).pipe(mock())
  )

  it.effect.each<[string, unknown]>([
    ["options.device", { device: [] }],
    ["devices", { devices: 2 }],
    ["devices[0].totalMemory", { devices: [{ totalMemory: -1 }] }],
    ["devices[0].computeCapability", { devices: [{ computeCapability: 9 }] }],
    ["devices[0].attributes.pools", { devices: [{ attributes: { pools: 0 } }] }],
    ["driverVersion", { driverVersion: 12.4 }],
    ["kernels.k", { kernels: { k: 1 } }],
    ["code", { failures: [{ call: "cuInit" }] }]
  ])("names a bad option (%#)", ([argument, options]) =>
    Effect.map(Effect.exit(Effect.scoped(Layer.build(MockDriver.layer(options as MockDriver.Options)))), (exit) =>
      expect(Exit.isFailure(exit) && Cause.squash(exit.cause)).toMatchObject({ _tag: "InvalidArgument", argument })
    )
  )
})

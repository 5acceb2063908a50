import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Option, type Scope, Stream } from "effect"
import {
  ContextCache,
  Cuda,
  CudaContext,
  CudaEvent,
  CudaError,
  CudaGraph,
  CudaStream,
  Device,
  DeviceBuffer,
  Kernel,
  NativeDriver,
  Pipeline,
  PrimaryContext
} from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { expectClean, fails, loadKernels, manualScope, one, onMock, read, warningsOf } from "../support/conformance.js"
import { defectsOf, failuresOf, itScopedLive } from "../support/effect.js"

const { bare, test } = onMock()

const explicit = Effect.flatMap(Device.get(0), CudaContext.make)

describe("driver errors", () => {
  const tags = [
    [100, "DeviceUnavailable"],
    [101, "DeviceUnavailable"],
    [46, "DeviceUnavailable"],
    [4, "DriverRuntimeFailure"],
    [201, "DriverRuntimeFailure"],
    [34, "DriverRuntimeFailure"],
    [803, "DriverRuntimeFailure"],
    [804, "DriverRuntimeFailure"],
    [999, "DriverRuntimeFailure"],
    [12345, "DriverRuntimeFailure"],
    [2, "OutOfMemory"],
    [801, "UnsupportedOperation"],
    [1, "InvalidArgument"]
  ] as const

  for (const call of [
    "cuInit",
    "cuDeviceGet",
    "cuDevicePrimaryCtxRetain",
    "cuModuleLoadDataEx",
    "cuLaunchKernelEx"
  ] as const) {
    it.live(`go by their code when ${call} returns them`, () =>
      Effect.forEach(tags, ([code, tag]) => {
        const program = Effect.provide(
          Effect.scoped(Effect.flatMap(loadKernels, ({ noop }) => Kernel.launch(noop, one))),
          Cuda.layer()
        )
        return fails(program, tag, { call, code, codeName: expect.stringMatching(/^CUDA_ERROR_/) }).pipe(
          Effect.andThen(expectClean),
          Effect.provide(MockDriver.layer({ failures: [{ call, code, times: Infinity }] }))
        )
      })
    )
  }

  it.live("tell no device from no library, and name the paths tried", () =>
    Effect.all([
      Effect.provide(
        fails(Device.count, "DeviceUnavailable", { call: "cuInit", code: 100 }),
        MockDriver.layer({ devices: [] })
      ),
      Effect.provide(
        fails(Device.count, "LibraryMissing", { library: "cuda" }),
        MockDriver.layer({ libraryMissing: true })
      ),
      Effect.provide(
        fails(Device.count, "LibraryMissing", {
          tried: [{ path: "/absent/libcuda.so.1", reason: expect.any(String) }]
        }),
        NativeDriver.layer({ library: "/absent/libcuda.so.1" })
      )
    ])
  )

  bare("are not remembered by initialisation or by the context cache", () =>
    Effect.gen(function* () {
      yield* MockDriver.fail({ call: "cuInit", code: "DEVICE_UNAVAILABLE" })
      yield* MockDriver.fail({ call: "cuDevicePrimaryCtxRetain", code: "OUT_OF_MEMORY", times: 2 })
      yield* fails(ContextCache.get(0), "DeviceUnavailable")
      yield* fails(ContextCache.get(0), "OutOfMemory")
      const bind = Effect.map(ContextCache.bind(0), (bound) => expect(bound).toBe(false))
      expect(yield* warningsOf(bind)).toEqual([expect.stringContaining("could not bind")])
      expect((yield* ContextCache.get(0)).ownership).toBe("primary")
    }).pipe(Effect.provide(ContextCache.layer))
  )

  test("about the context make a launch bind and try again, as older drivers need", () =>
    Effect.gen(function* () {
      const { increment } = yield* loadKernels
      const data = yield* DeviceBuffer.zeros("i32", 1)
      yield* MockDriver.fail({ call: "cuLaunchKernelEx", code: "INVALID_CONTEXT" })
      yield* Kernel.launch(increment, one, data, 1)
      expect([yield* read(data), yield* CudaContext.hasCurrent]).toEqual([[1], false])
    }))
})

describe("what a callback throws", () => {
  // None of these functions has this tag in its type.
  const thrown = new CudaError.CompileFailure({ message: "thrown", log: "", diagnostics: [] })
  const thrower = () => {
    throw thrown
  }

  test("is a defect, even if it is an error of ours", () =>
    Effect.gen(function* () {
      const context = yield* CudaContext.CudaContext
      const map = (options: Partial<Pipeline.MapOptions<"u8", "u8", never, never>>) =>
        Stream.make(new Uint8Array(1)).pipe(
          Pipeline.map({ input: "u8", output: "u8", maxLength: 2, compute: () => Effect.void, ...options }),
          Stream.runDrain
        )
      const stages = { contexts: [context], setup: Effect.void, run: () => Effect.void }
      const callers: Record<string, Effect.Effect<unknown, unknown, CudaContext.CudaContext | Scope.Scope>> = {
        withCurrent: CudaContext.withCurrent(context, thrower),
        unsafeSubmit: CudaStream.unsafeSubmit({}, thrower),
        "unsafeSubmit in a graph": CudaGraph.capture(CudaStream.unsafeSubmit({}, thrower)),
        withTemporary: DeviceBuffer.withTemporary("u8", 1, thrower),
        "outputLength at the start": map({ outputLength: thrower }),
        "outputLength for an item": map({ outputLength: (length) => (length === 2 ? 2 : thrower()) }),
        compute: map({ compute: thrower }),
        run: Pipeline.distribute([1], { ...stages, run: thrower }),
        iterator: Pipeline.distribute({ [Symbol.iterator]: thrower }, stages),
        getter: CudaStream.make(Object.defineProperty({}, "priority", { get: thrower }))
      }
      for (const [name, caller] of Object.entries(callers)) {
        const cause = yield* Effect.flip(Effect.sandbox(caller))
        expect([failuresOf(cause), defectsOf(cause).map(String)], name).toEqual([[], [String(thrown)]])
      }
    }))
})

describe("a failure to read or restore the binding", () => {
  bare("is an error on opening a guard, never taken for no context", () =>
    Effect.gen(function* () {
      const [caller, other] = [yield* explicit, yield* explicit]
      yield* CudaContext.guard(caller)
      yield* MockDriver.fail({ call: "cuCtxGetCurrent", code: "UNKNOWN" })
      yield* fails(CudaContext.use(Effect.void, other), "DriverRuntimeFailure", { call: "cuCtxGetCurrent" })
      expect(yield* CudaContext.current).toEqual(Option.some(caller.handle))
    })
  )

  bare("is logged once on closing a guard, and does not hide the first error", () =>
    Effect.gen(function* () {
      const body = Effect.andThen(MockDriver.fail({ call: "cuCtxSetCurrent", code: "UNKNOWN" }), Effect.fail("first"))
      const guarded = Effect.map(Effect.exit(CudaContext.use(body, yield* explicit)), (exit) =>
        expect(exit).toEqual(Exit.fail("first"))
      )
      expect(yield* warningsOf(guarded)).toEqual([expect.stringContaining("cuCtxSetCurrent")])
    })
  )

  test("undoes the acquisition that it interrupted", () =>
    Effect.gen(function* () {
      yield* MockDriver.fail({ call: "cuCtxPopCurrent", code: "UNKNOWN" })
      yield* MockDriver.fail({ call: "cuCtxSetCurrent", code: "UNKNOWN" })
      yield* fails(CudaEvent.make(), "DriverRuntimeFailure", { call: "cuCtxPopCurrent_v2" })
      expect((yield* MockDriver.leaks).filter(({ kind }) => kind === "event")).toEqual([])
    }))
})

describe("a failed release", () => {
  it.live("is logged once, and the other finalizers still run", () =>
    Effect.gen(function* () {
      const program = Effect.gen(function* () {
        yield* Effect.all([loadKernels, DeviceBuffer.zeros("i32", 1), CudaStream.make(), CudaStream.synchronize()])
        for (const call of ["cuStreamDestroy", "cuModuleUnload"] as const)
          yield* MockDriver.fail({ call, code: "UNKNOWN" })
        return yield* Effect.fail("first")
      }).pipe(
        Effect.scoped,
        Effect.provide(Cuda.layer()),
        Effect.exit,
        Effect.map((exit) => expect(exit).toEqual(Exit.fail("first")))
      )
      expect(yield* warningsOf(program)).toEqual([
        expect.stringContaining("cuStreamDestroy"),
        expect.stringContaining("cuModuleUnload")
      ])
      yield* expectClean
    }).pipe(Effect.provide(MockDriver.layer()))
  )

  itScopedLive("leaks and logs, rather than frees, when it cannot prove that the work is done", () =>
    Effect.gen(function* () {
      const program = Effect.gen(function* () {
        const { increment } = yield* loadKernels
        const data = yield* DeviceBuffer.zeros("i32", 1)
        yield* MockDriver.hold()
        yield* Kernel.launch(increment, one, data, 1)
        for (const call of ["cuEventQuery", "cuCtxSynchronize"] as const)
          yield* MockDriver.fail({ call, code: "UNKNOWN", times: Infinity })
      })
      const held = yield* manualScope
      yield* held.run(MockDriver.hold())
      const warnings = yield* warningsOf(Effect.andThen(Effect.scoped(program), MockDriver.leaks))
      expect(warnings).toEqual([expect.stringMatching(/module.*cuCtxSynchronize/)])
      expect((yield* MockDriver.leaks).map(({ kind }) => kind)).toContain("module")
      expect(yield* MockDriver.violations).toEqual([])
      yield* held.close
    }).pipe(Effect.scoped, Effect.provide(Cuda.layer()), warningsOf, Effect.provide(MockDriver.layer()))
  )
})

describe("a reset by other native code", () => {
  bare("is noticed before anything is released, so newer resources are safe", () =>
    Effect.gen(function* () {
      const { backend } = yield* MockDriver.MockDriver
      const device = yield* Device.get(0)
      const before = yield* manualScope
      const old = yield* before.run(PrimaryContext.retain(device))
      const stale = yield* before.run(
        CudaContext.use(Effect.all([loadKernels, DeviceBuffer.from(Int32Array.of(1)), CudaStream.make()]), old)
      )
      yield* CudaContext.synchronize(old)
      yield* Effect.promise(() => backend.offload(0, "cuDevicePrimaryCtxReset_v2", 0))

      const fresh = yield* CudaContext.use(
        Effect.all([loadKernels, DeviceBuffer.from(Int32Array.of(2))]),
        yield* PrimaryContext.retain(device)
      )
      yield* MockDriver.clearCalls
      yield* before.close
      // Pool memory belongs to the device and outlives a reset. Everything else is gone, and gets no call.
      expect((yield* MockDriver.calls).map(({ name }) => name).filter((name) => !/Get|CaptureMode/.test(name))).toEqual(
        ["cuMemFree_v2", "cuMemPoolDestroy", "cuDevicePrimaryCtxRelease_v2"]
      )
      yield* fails(Kernel.launch(stale[0].noop, one), "ResourceReleased")
      yield* Kernel.launch(fresh[0].increment, one, fresh[1], 1)
      expect(yield* read(fresh[1])).toEqual([3])
    })
  )
})

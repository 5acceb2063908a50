import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Option } from "effect"
import { Capability, CudaContext, Device, Driver, NativeDriver } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { afterEach, vi } from "vitest"
import { describeFake, watchWorkers } from "../native/fakeDriver.js"
import { onBothDrivers } from "../support/drivers.js"
import { itScopedLive, sidesOf } from "../support/effect.js"
import { describeNvrtc, nvrtc } from "../support/nvrtc.js"
import { findCompiler } from "../support/toolkit.js"

const on = <A>(options: MockDriver.Options, effect: Effect.Effect<A, unknown, Driver.Driver | MockDriver.MockDriver>) =>
  Effect.runPromise(Effect.provide(effect, MockDriver.layer(options)))

const probeNative = (library: string) =>
  Effect.runPromise(Effect.provide(Capability.probe, NativeDriver.layer({ library })))

const sm = (major: number, minor: number) => ({ major, minor })
const failing = (call: MockDriver.Failure["call"], code: MockDriver.Failure["code"], nth = 1) => ({
  failures: [{ call, code, nth }]
})

onBothDrivers("Capability.probe", ({ layer }) => {
  itScopedLive("agrees with Device, and leaves the binding alone", () =>
    Effect.gen(function* () {
      const device = yield* Device.get(0)
      const { computeCapability, name, totalMemory, uuid } = device
      expect((yield* Capability.probe).devices[0]).toEqual({ ordinal: 0, name, uuid, totalMemory, computeCapability })
      expect(yield* CudaContext.current).toEqual(Option.none())

      const context = yield* CudaContext.make(device)
      yield* CudaContext.guard(context)
      expect(yield* Capability.isAvailable).toBe(true)
      expect((yield* Capability.probe).driver?.version?.major).toBeGreaterThanOrEqual(12)
      expect(yield* CudaContext.current).toEqual(Option.some(context.handle))
    }).pipe(Effect.scoped, Effect.provide(layer))
  )
})

describe("Capability.probe on a simulated machine", () => {
  it("reports it with no context, no stall and no thread", async () => {
    const workers = watchWorkers()
    const [report, calls, violations] = await on(
      { driverVersion: 12040, devices: [{ name: "A" }, { name: "B" }] },
      Effect.all([Capability.probe, MockDriver.calls, MockDriver.violations])
    )
    expect(report).toMatchObject({ driver: { version: sm(12, 4) }, devices: [{ name: "A" }, { name: "B" }] })
    expect([report.failure, report.nvrtc, report.nccl]).toEqual([undefined, undefined, undefined])
    expect(JSON.parse(JSON.stringify(report))).toEqual(report)
    expect([calls.filter(({ name }) => name.includes("Ctx")), violations, workers]).toEqual([[], [], []])
  })

  it("has no driver without a library, and has one without a device", async () => {
    const missing = await on({ libraryMissing: true }, Capability.probe)
    expect(missing).toMatchObject({ driver: undefined, failure: { tag: "LibraryMissing", tried: [{}] }, devices: [] })
    const empty = await on({ devices: [] }, Capability.probe)
    expect(empty).toMatchObject({ driver: { version: sm(13, 0) }, failure: { codeName: "CUDA_ERROR_NO_DEVICE" } })
    expect(await on({ libraryMissing: true }, Capability.isAvailable)).toBe(false)
    expect(await on({ devices: [] }, Capability.isAvailable)).toBe(false)
  })

  it("succeeds whichever of its calls fails, and however", async () => {
    const calls = await on({}, Effect.andThen(Capability.probe, MockDriver.calls))
    expect(calls.length).toBeGreaterThan(5)
    for (const { name } of calls) {
      for (const code of ["UNKNOWN", "OUT_OF_MEMORY", "ILLEGAL_ADDRESS", "NO_DEVICE"] as const) {
        const { brokenDevices, devices, failure } = await on(failing(name, code), Capability.probe)
        if (name === "cuDriverGetVersion") expect(devices).toHaveLength(1)
        else expect((failure ?? brokenDevices[0]?.failure)?.codeName).toBe(`CUDA_ERROR_${code}`)
      }
    }
  })

  it("keeps the devices that it can read", async () => {
    const report = await on({ devices: [{}, {}], ...failing("cuDeviceGetAttribute", "UNKNOWN") }, Capability.probe)
    expect(report).toMatchObject({ devices: [{ ordinal: 1 }], brokenDevices: [{ ordinal: 0 }] })
    expect(sidesOf(Capability.decide(report, { device: 1 })).value?.ordinal).toBe(1)
  })

  it("counts a device that has faulted as broken", async () => {
    const program = Effect.gen(function* () {
      const context = yield* CudaContext.make(yield* Device.get(0))
      yield* MockDriver.injectFault()
      yield* Effect.flip(CudaContext.synchronize(context))
      return yield* Capability.probe
    })
    const report = await on({}, Effect.scoped(program))
    expect(report).toMatchObject({ devices: [], brokenDevices: [{ failure: { tag: "DeviceFault" } }] })
  })

  it("reports a defect as a failure", async () => {
    const program = Effect.gen(function* () {
      const { backend } = yield* Driver.Driver
      const library = yield* Effect.promise(() => backend.load())
      vi.spyOn(library.api, "cuDeviceGetCount").mockImplementation(() => {
        throw new TypeError("surprise")
      })
      return yield* Capability.probe
    })
    const { failure } = await on({}, program)
    expect(failure).toMatchObject({ tag: "DriverRuntimeFailure", message: expect.stringContaining("surprise") })
  })
})

describeNvrtc("Capability.probe with NVRTC", () =>
  it("finds it, though there is no driver", async () =>
    expect(await probeNative("/absent/libcuda.so")).toMatchObject({ driver: undefined, nvrtc }))
)

describeFake("Capability.probe with NCCL", ({ directory }) => {
  afterEach(() => void vi.unstubAllEnvs())

  const withNccl = (body: string) => {
    const path = join(directory, "libnccl.so.2")
    const input = `int ncclGetVersion(int *version) { ${body} }`
    execFileSync(findCompiler().path!, ["-shared", "-fPIC", "-x", "c", "-o", path, "-"], { input })
    vi.stubEnv("LD_LIBRARY_PATH", directory)
    return probeNative("/absent/libcuda.so").then(({ nccl }) => ({ nccl, path }))
  }

  it.runIf(process.platform === "linux")("on Linux, reads its version in another process", async () => {
    const { nccl, path } = await withNccl("return *version = 22705, 0;")
    expect(nccl).toEqual({ path, version: sm(2, 27) })
    expect(JSON.stringify((process.report.getReport() as { sharedObjects: unknown }).sharedObjects)).not.toContain(
      "libnccl"
    )
  })

  it("outlives one that crashes", async () => expect((await withNccl("__builtin_trap();")).nccl).toBeUndefined())
})

describe("Capability.decide", () => {
  const everything = { minComputeCapability: sm(99, 0), requiredKernels: ["k"] }

  it.each<[string, MockDriver.Options, Capability.Needs, string]>([
    ["no library", { libraryMissing: true }, everything, "DriverRuntimeFailure"],
    ["a failed start", failing("cuInit", "OUT_OF_MEMORY"), everything, "DriverRuntimeFailure"],
    ["an unreadable capability", failing("cuDeviceGetAttribute", "INVALID_DEVICE"), everything, "DriverRuntimeFailure"],
    ["no device", { devices: [] }, everything, "DeviceUnavailable"],
    ["no such device", {}, { ...everything, device: 1 }, "DeviceUnavailable"],
    ["an older major version", {}, everything, "UnsupportedHardware"],
    ["an older minor version", {}, { minComputeCapability: sm(9, 1) }, "UnsupportedHardware"],
    ["a kernel not verified", {}, { requiredKernels: ["a", "b"], verifiedKernels: ["a"] }, "KernelUnavailable"],
    ["no needs", {}, {}, "gpu"],
    ["the very capability", {}, { minComputeCapability: sm(9, 0) }, "gpu"],
    ["a later major version", {}, { minComputeCapability: sm(8, 9) }, "gpu"],
    ["verified kernels", {}, { requiredKernels: ["a"], verifiedKernels: ["b", "a"] }, "gpu"]
  ])("decides on %s", async (_, machine, needs, expected) => {
    const decision = Capability.decide(await on(machine, Capability.probe), needs)
    expect(sidesOf(decision).error?.code ?? "gpu").toBe(expected)
  })

  it.each<[unknown, string]>([
    [null, "needs"],
    [{ device: -1 }, "device"],
    [{ minCapability: sm(9, 0) }, "minCapability"],
    [{ minComputeCapability: 8.6 }, "minComputeCapability"],
    [{ minComputeCapability: sm(NaN, 0) }, "minComputeCapability.major"],
    [{ requiredKernels: "k" }, "requiredKernels"],
    [{ verifiedKernels: ["k", 1] }, "verifiedKernels[1]"]
  ])("refuses %j, even with no GPU", async (needs, argument) => {
    const report = await on({ devices: [] }, Capability.probe)
    expect(() => Capability.decide(report, needs as Capability.Needs)).toThrow(
      expect.objectContaining({ _tag: "InvalidArgument", argument })
    )
  })
})

import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { MockDriver } from "effect-cuda/testing"
import { command } from "../../src/cli/command.js"
import type { Diagnosis } from "../../src/cli/diagnose.js"
import type { Environment } from "../../src/cli/problems.js"
import { selfTest } from "../../src/cli/selfTest.js"
import { Status } from "../../src/errors/status.js"
import { adjustClock, fork, itScoped } from "../support/effect.js"

const run = async (args: ReadonlyArray<string>, machine: MockDriver.Options = {}, env: Environment = {}) => {
  const all = Effect.all([command(args, env), MockDriver.leaks, MockDriver.violations, MockDriver.calls])
  const [result, leaks, violations, calls] = await Effect.runPromise(Effect.provide(all, MockDriver.layer(machine)))
  expect({ leaks, violations }).toEqual({ leaks: [], violations: [] })
  return { ...result, calls }
}

const diagnose = async (machine: MockDriver.Options, env?: Environment) => {
  const { exitCode, text } = await run(["doctor", "--json"], machine, env)
  const diagnosis = JSON.parse(text) as Diagnosis
  expect(exitCode).toBe(diagnosis.usable ? 0 : 1)
  expect("reason" in diagnosis).toBe(!diagnosis.usable)
  return diagnosis
}

const failing = (call: MockDriver.Failure["call"], code: MockDriver.Failure["code"]) => ({ failures: [{ call, code }] })

describe("doctor", () => {
  it("runs the kernel on each device, and prints what it found", async () => {
    const { calls, exitCode, stream, text } = await run(["doctor"], {
      devices: [{ name: "First" }, { name: "Second" }]
    })
    expect({ exitCode, stream }).toEqual({ exitCode: 0, stream: "stdout" })
    expect(calls.filter(({ name }) => name.startsWith("cuLaunchKernel"))).toHaveLength(2)
    expect(text).toMatch(/mock:libcuda \(CUDA 13\.0\)\nDevice 0 +First, compute capability 9\.0, 16\.0 GiB/)
    expect(text.match(/test kernel passed/g)).toHaveLength(2)
    expect(text).toMatch(/Cure .*EFFECT_CUDA_NVRTC\.\n\nA GPU is usable\.$/)
  })

  it.each<[MockDriver.Options, Environment, string, string, string]>([
    [{ libraryMissing: true }, {}, "DriverRuntimeFailure", "no-driver", "Install the NVIDIA driver"],
    [{ libraryMissing: true }, { EFFECT_CUDA_LIBRARY: "/a/b" }, "DriverRuntimeFailure", "no-driver", '"/a/b"'],
    [failing("cuInit", "STUB_LIBRARY"), {}, "DriverRuntimeFailure", "stub-library", "LD_LIBRARY_PATH"],
    [failing("cuInit", 803), {}, "DriverRuntimeFailure", "version-mismatch", "Reboot"],
    [failing("cuInit", 804), {}, "DriverRuntimeFailure", "version-mismatch", "`compat`"],
    [{ driverVersion: 11080 }, {}, "DriverRuntimeFailure", "old-driver", "release 525"],
    [failing("cuInit", 802), {}, "DriverRuntimeFailure", "driver-failure", "nvidia-fabricmanager"],
    [failing("cuInit", 805), {}, "DriverRuntimeFailure", "driver-failure", "nvidia-cuda-mps-control"],
    [failing("cuDevicePrimaryCtxRetain", 808), {}, "DriverRuntimeFailure", "kernel-failed", "as many clients"],
    [failing("cuDevicePrimaryCtxRetain", 102), {}, "DriverRuntimeFailure", "kernel-failed", "nvidia-gridd"],
    [failing("cuDeviceGetAttribute", 102), {}, "DriverRuntimeFailure", "broken-device", "nvidia-gridd"],
    [failing("cuInit", "UNKNOWN"), {}, "DriverRuntimeFailure", "driver-failure", "dmesg"],
    [{ devices: [] }, {}, "DeviceUnavailable", "no-device", "nvidia-smi -L"],
    [{ devices: [] }, { CUDA_VISIBLE_DEVICES: "" }, "DeviceUnavailable", "hidden-devices", 'DEVICES is ""'],
    [{ devices: [] }, { NVIDIA_VISIBLE_DEVICES: "void" }, "DeviceUnavailable", "hidden-devices", "--gpus all"],
    [failing("cuDeviceGetAttribute", "UNKNOWN"), {}, "DriverRuntimeFailure", "broken-device", "dmesg"],
    [failing("cuDevicePrimaryCtxRetain", "OUT_OF_MEMORY"), {}, "DeviceUnavailable", "kernel-failed", "processes"],
    [failing("cuModuleLoadDataEx", "JIT_COMPILER_NOT_FOUND"), {}, "KernelUnavailable", "kernel-failed", "nvidia-smi"],
    [{ kernels: { doctor: () => {} } }, {}, "KernelUnavailable", "kernel-failed", "nvidia-smi"]
  ])("diagnoses %j with %j", async (machine, env, reason, id, cure) => {
    expect(await diagnose(machine, env)).toMatchObject({
      usable: false,
      reason,
      problems: [{ id, cure: expect.stringContaining(cure) }, { id: "no-nvrtc" }]
    })
    const { text } = await run(["doctor"], machine, env)
    expect(text).toContain(cure)
    expect(text).toContain(`No GPU is usable: ${reason}.`)
  })

  it("is content with one good device, and still reports the other", async () =>
    expect(await diagnose({ devices: [{}, {}], ...failing("cuDevicePrimaryCtxRetain", 46) })).toMatchObject({
      usable: true,
      devices: [{ usable: false }, { usable: true }],
      problems: [{ id: "kernel-failed", message: expect.stringContaining("device 0") }, {}]
    }))

  it.each(["cuInit", "cuDeviceGetAttribute", "cuDevicePrimaryCtxRetain"] as const)(
    "never advises running the doctor, whatever %s returns",
    async (call) => {
      for (const code of [...Object.values(Status).filter((code) => code !== Status.SUCCESS), 12345]) {
        const all = Effect.provide(command(["doctor", "--json"], {}), MockDriver.layer(failing(call, code)))
        const { exitCode, text } = await Effect.runPromise(all)
        expect({ code, exitCode, text }).toEqual({ code, exitCode: 1, text: expect.not.stringContaining("doctor") })
      }
    }
  )

  it("prints a cure once", async () =>
    expect((await run(["doctor"], failing("cuInit", 802))).text.match(/nvidia-fabricmanager/g)).toHaveLength(1))

  itScoped("gives up on a kernel that never finishes", () =>
    Effect.gen(function* () {
      yield* MockDriver.hold()
      const fiber = yield* fork(selfTest(0))
      yield* adjustClock("60 seconds")
      expect(yield* Fiber.join(fiber)).toMatchObject({ message: expect.stringContaining("did not finish") })
    }).pipe(Effect.scoped, Effect.provide(MockDriver.layer()))
  )

  it.each([[[]], [["--json"]], [["docter"]], [["doctor", "--jsno"]], [["doctor", "--json=1"]], [["doctor", "now"]]])(
    "refuses %j without touching the driver",
    async (args) => {
      const { text, ...rest } = await run(args)
      expect(rest).toEqual({ exitCode: 2, stream: "stderr", calls: [] })
      expect(text).toMatch(/^effect-cuda: .+\n\nUsage:/)
    }
  )

  it.each([[["--help"]], [["doctor", "-h"]]])("explains itself for %j", async (args) =>
    expect(await run(args)).toEqual({ exitCode: 0, stream: "stdout", calls: [], text: expect.stringMatching(/^Usage/) })
  )
})

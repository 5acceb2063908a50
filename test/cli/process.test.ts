import { expect, it } from "vitest"
import type { Diagnosis } from "../../src/cli/diagnose.js"
import { describeFake } from "../native/fakeDriver.js"
import { fromSource } from "../package/process.js"
import { describeGpu, gpu } from "../support/drivers.js"

const bin = (args: ReadonlyArray<string>, env?: NodeJS.ProcessEnv) => fromSource("src/cli/main.ts", args, env)

const diagnose = async (env?: NodeJS.ProcessEnv) => {
  const { status, stderr, stdout } = await bin(["doctor", "--json"], env)
  expect(stderr).toBe("")
  return { status, ...(JSON.parse(stdout) as Diagnosis) }
}

it("exits with 2 for a bad flag, and prints only to standard error", async () =>
  expect(await bin(["doctor", "--fix"])).toEqual({ status: 2, stdout: "", stderr: expect.stringContaining('"--fix"') }))

it("shows the real paths that it tried", async () => {
  const env = { EFFECT_CUDA_LIBRARY: "/absent/libcuda.so", EFFECT_CUDA_NVRTC: "/absent/nvrtc" }
  const { status, stdout } = await bin(["doctor"], env)
  expect(stdout).toContain("tried /absent/libcuda.so: ")
  expect(stdout).toContain('EFFECT_CUDA_NVRTC is "/absent/nvrtc"')
  expect(status).toBe(1)
})

describeFake("the doctor, through the FFI", ({ build }) => {
  it.each([
    [34, "DriverRuntimeFailure", "stub-library"],
    [803, "DriverRuntimeFailure", "version-mismatch"],
    [100, "DeviceUnavailable", "hidden-devices"]
  ])("diagnoses a cuInit that returns %i", async (code, reason, id) => {
    const path = build({ flags: [`-DINIT_STATUS=${code}`] })
    const { problems, ...rest } = await diagnose({ EFFECT_CUDA_LIBRARY: path, CUDA_VISIBLE_DEVICES: "" })
    expect(rest).toMatchObject({ status: 1, usable: false, reason, driver: { path, version: { major: 13 } } })
    expect(problems[0]?.id).toBe(id)
  })

  it("diagnoses a driver that starts and counts no device", async () =>
    expect(await diagnose({ EFFECT_CUDA_LIBRARY: build() })).toMatchObject({ status: 1, reason: "DeviceUnavailable" }))
})

describeGpu("the doctor, on the GPU", () => {
  it("finds it usable", async () => {
    const { devices, status, usable } = await diagnose()
    expect({ status, usable }).toEqual({ status: 0, usable: true })
    expect(devices[0]).toMatchObject({ uuid: gpu.device?.uuid, usable: true })
  })

  it("says so when it is hidden", async () => {
    const { problems, reason, status } = await diagnose({ CUDA_VISIBLE_DEVICES: "" })
    expect([status, reason, problems[0]?.id]).toEqual([1, "DeviceUnavailable", "hidden-devices"])
  })
})

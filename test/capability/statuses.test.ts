/** The tag and the cure that each of the driver's statuses gets. */
import { readFileSync } from "node:fs"
import { Effect, Layer } from "effect"
import { Capability, Cuda, CudaContext, CudaStream, Device, DeviceBuffer, type Driver, Fallback } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { describe, expect, it } from "vitest"
import { classify } from "../../src/errors/classify.js"
import { statusName } from "../../src/errors/status.js"
import { CallError } from "../../src/errors/thrown.js"
import { sidesOf, withoutLogs } from "../support/effect.js"
import { describeWith, findInToolkit } from "../support/toolkit.js"

const errorFor = (code: number) => classify(new CallError("cuEventQuery", code))

describeWith(
  "the statuses, against the comments of cuda.h",
  { header: findInToolkit("include/cuda.h") },
  ({ header }) => {
    const body = /typedef enum cudaError_enum \{([^]*?)\} CUresult;/.exec(readFileSync(header, "utf8"))![1]!
    const described = Array.from(
      body.matchAll(/\/\*\*([^]*?)\*\/\s*(CUDA_\w+)\s*=\s*(\d+)/g),
      ([, text, name, code]) => ({
        name: name!,
        code: Number(code),
        comment: text!.replace(/[\s*]+/g, " ")
      })
    )

    it("are read in full", () => {
      expect(described.length).toBeGreaterThan(80)
      expect(described).toHaveLength(body.match(/^\s*CUDA_\w+\s*=/gm)!.length)
    })

    it("are DeviceFault exactly where no work can follow", () => {
      const fatal = /process must be terminated|context cannot be used anymore|uncorrectable \w+ error was detected/
      // A newer header has statuses that the table does not name yet.
      const named = described.filter(({ code, name }) => statusName(code) === name)
      const faults = named.filter(({ code }) => errorFor(code).tag === "DeviceFault")
      expect(faults.map(({ name }) => name)).toEqual(
        named.filter(({ comment }) => fatal.test(comment)).map(({ name }) => name)
      )
    })
  }
)

describe("a status that ends the process's use of the GPU", () => {
  it.each([
    [810, "The MPS server cut this process off"],
    [911, "A device that shares data with the GPU failed"],
    [214, "The GPU's memory failed"],
    [700, "A kernel faulted"]
  ])("%i is a lasting DeviceFault that says: %s", async (code, event) => {
    const program = Effect.gen(function* () {
      const data = yield* DeviceBuffer.zeros("i32", 1)
      yield* CudaStream.synchronize()
      yield* MockDriver.injectFault({ code })
      const first = yield* Effect.flip(CudaContext.synchronize(yield* CudaContext.CudaContext))
      expect(first).toMatchObject({
        _tag: "DeviceFault",
        code,
        message: expect.stringMatching(`^${event} .* restarts`)
      })
      expect(yield* Effect.flip(DeviceBuffer.download(data))).toBe(first)
      expect(yield* Capability.isAvailable).toBe(false)
    })
    await Effect.runPromise(
      Effect.provide(Effect.scoped(program), Layer.provideMerge(Cuda.layer(), MockDriver.layer()))
    )
  })
})

describe("a status that blames the machine", () => {
  it.each([
    [102, "nvidia-gridd"],
    [802, "nvidia-fabricmanager"],
    [805, "CUDA_MPS_PIPE_DIRECTORY"],
    [806, "restart MPS"],
    [807, "Wait, and try again"],
    [808, "as many clients"],
    [809, "CUDA_DEVICE_MAX_CONNECTIONS"],
    [999, "effect-cuda doctor"]
  ])("%i has the cure: %s", (code, cure) =>
    expect(errorFor(code)).toMatchObject({ tag: "DriverRuntimeFailure", message: expect.stringContaining(cure) })
  )
})

describe("a driver older than CUDA 12.0", () => {
  const on = <A, E>(driverVersion: number, effect: Effect.Effect<A, E, Driver.Driver | MockDriver.MockDriver>) =>
    Effect.runPromise(withoutLogs(Effect.provide(effect, MockDriver.layer({ driverVersion }))))

  const message = expect.stringMatching(
    /for CUDA 11\.8, .* needs 12\.0 or later\. Upgrade the NVIDIA driver to release 525/
  )
  const selection = (needs?: Capability.Needs) =>
    Effect.provide(
      Fallback.Selection,
      needs === undefined
        ? Fallback.preferGpu(Cuda.layer(), Layer.empty)
        : Fallback.preferGpu(Layer.empty, Layer.empty, needs)
    )

  it("is refused on every use, and never started", async () => {
    const uses = [Device.count, Device.get(0), CudaContext.current, Effect.provide(Effect.void, Cuda.layer())]
    const errors = Effect.forEach(uses, (use) => Effect.flip<unknown, unknown, Driver.Driver>(use))
    const [refusals, calls] = await on(11080, Effect.all([errors, MockDriver.calls]))
    expect(refusals).toMatchObject(uses.map(() => ({ _tag: "DriverRuntimeFailure", message })))
    expect(new Set(calls.map(({ name }) => name))).toEqual(new Set(["cuDriverGetVersion"]))
  })

  it("is unusable to Capability and to Fallback alike", async () => {
    const report = await on(11080, Capability.probe)
    expect(report).toMatchObject({ driver: { version: { major: 11, minor: 8 } }, failure: { message }, devices: [] })
    expect(await on(11080, Capability.isAvailable)).toBe(false)
    const reason = { code: "DriverRuntimeFailure", detail: message }
    expect(sidesOf(Capability.decide(report)).error).toMatchObject(reason)
    for (const needs of [undefined, {}]) {
      expect(await on(11080, selection(needs))).toMatchObject({ target: "cpu", reason: { value: reason } })
    }
  })

  it("is cured by 12.0", async () => expect(await on(12000, selection())).toMatchObject({ target: "gpu" }))
})

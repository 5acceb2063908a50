import { describe, expect, it } from "@effect/vitest"
import { Cause, Deferred, Effect, Exit, Layer, Logger, Option } from "effect"
import { Cuda, CudaError, CudaModule, DeviceBuffer, type Driver, Fallback, FallbackReason } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { scopedLayer } from "../../examples/support/effect.js"
import {
  bothCauses,
  defectsOf,
  failuresOf,
  fork,
  interrupt,
  logfmt,
  loggerLayer,
  scopedDiscard,
  service,
  wasInterrupted
} from "../support/effect.js"

type Engine = string
const Engine = service<Engine>("Engine")

const cpu = Layer.succeed(Engine, "cpu")

/** A Layer that holds a context and a buffer by the time it takes its last step. */
const gpuThat = <E, R>(last: Effect.Effect<unknown, E, R>) =>
  scopedLayer(Engine, DeviceBuffer.zeros("f32", 8).pipe(Effect.andThen(last), Effect.as("gpu"))).pipe(
    Layer.provide(Cuda.layer())
  )

const gpu = gpuThat(Effect.void)
const badImage = CudaModule.load("not PTX")
const noMemory = new CudaError.OutOfMemory({ message: "full" })

/** Builds and closes the Layer on a simulated machine, which must then be clean. */
const build = async <E>(
  layer: Layer.Layer<Engine | Fallback.Selection, E, Driver.Driver | MockDriver.MockDriver>,
  machine?: MockDriver.Options
) => {
  const logs: Array<string> = []
  const logger = Logger.map(logfmt, (line) => logs.push(line))
  const read = Effect.zipWith(Engine, Fallback.Selection, (engine, { reason, target }) => ({
    engine,
    target,
    code: Option.getOrUndefined(reason)?.code
  }))
  const [exit, leaks] = await Effect.zip(Effect.exit(Effect.provide(read, layer)), MockDriver.leaks).pipe(
    Effect.provide([MockDriver.layer(machine), loggerLayer(logger)]),
    Effect.runPromise
  )
  expect(leaks).toEqual([])
  const cause = Exit.isFailure(exit) ? exit.cause : Cause.empty
  return {
    built: Exit.isSuccess(exit) ? exit.value : undefined,
    errors: failuresOf(cause),
    defects: defectsOf(cause),
    logs
  }
}

const onCpu = (code: FallbackReason.Code) => ({ engine: "cpu", target: "cpu", code })

describe("Fallback.preferGpu", () => {
  it("uses the GPU in silence, and never builds the CPU Layer", async () => {
    const never = Layer.effect(Engine, Effect.die(new Error("built")))
    const { built, logs } = await build(
      Fallback.preferGpu(gpu, never, { minComputeCapability: { major: 9, minor: 0 } })
    )
    expect({ built, logs }).toEqual({ built: { engine: "gpu", target: "gpu", code: undefined }, logs: [] })
  })

  it.each<[MockDriver.Options, FallbackReason.Code]>([
    [{ libraryMissing: true }, "DriverRuntimeFailure"],
    [{ failures: [{ call: "cuInit", code: "OUT_OF_MEMORY" }] }, "DriverRuntimeFailure"],
    [{ devices: [] }, "DeviceUnavailable"],
    [{ failures: [{ call: "cuDevicePrimaryCtxRetain", code: "DEVICE_UNAVAILABLE" }] }, "DeviceUnavailable"]
  ])("falls back on %j, with needs or without, and logs once", async (machine, code) => {
    for (const layer of [Fallback.preferGpu(gpu, cpu), Fallback.preferGpu(gpu, cpu, {})]) {
      const { built, logs } = await build(layer, machine)
      expect(built).toEqual(onCpu(code))
      expect(logs).toEqual([expect.stringMatching(`level=WARN.*fallbackReason=${code}`)])
    }
  })

  it("does not start on a GPU that is below the needs", async () => {
    const needs = { minComputeCapability: { major: 10, minor: 0 } }
    const { built } = await build(Fallback.preferGpu(gpuThat(Effect.die(new Error("built"))), cpu, needs))
    expect(built).toEqual(onCpu("UnsupportedHardware"))
  })

  it.each([
    ["plain", gpuThat(badImage)],
    ["fresh", Layer.fresh(gpuThat(badImage))],
    ["merged", Layer.merge(Cuda.layer(), gpuThat(badImage))]
  ])("releases a %s Layer that fails half-way before it builds the other", async (_, failing) => {
    const inspecting = Layer.effect(
      Engine,
      Effect.map(MockDriver.leaks, (leaks) => (leaks.length === 0 ? "cpu" : JSON.stringify(leaks)))
    )
    expect((await build(Fallback.preferGpu(failing, inspecting))).built).toEqual(onCpu("KernelUnavailable"))
  })

  it("shares a Layer with the rest of the application, and leaves it open", async () => {
    const events: Array<string> = []
    const note = (event: string) => Effect.sync(() => events.push(event))
    const shared = scopedDiscard(Effect.acquireRelease(note("open"), () => note("close")))
    const choice = Fallback.preferGpu(
      Layer.provide(gpuThat(badImage), shared),
      Layer.provide(Layer.effect(Engine, Effect.as(note("cpu"), "cpu")), shared)
    )
    await build(Layer.provide(choice, shared))
    expect(events).toEqual(["open", "cpu", "close"])
  })

  it("takes a reason of the Layer's own, and logs it masked", async () => {
    const reason = new FallbackReason.FallbackReason({ code: "KernelUnavailable", detail: "/home/ada/k token=hunter2" })
    const { built, logs } = await build(Fallback.preferGpu(gpuThat(Effect.fail(reason)), cpu))
    expect(built).toEqual(onCpu("KernelUnavailable"))
    expect(logs).toEqual([expect.stringContaining("<path> token=<secret>")])
  })

  it.each<[string, Effect.Effect<unknown, unknown>, Array<unknown>, Array<unknown>]>([
    ["running out of memory", Effect.fail(noMemory), [noMemory], []],
    ["the application's error", Effect.fail("mine"), ["mine"], []],
    ["a defect", Effect.die("bug"), [], ["bug"]]
  ])("passes on %s, alone or beside a reason", async (_, failure, errors, defects) => {
    const reason = Cause.fail(new CudaError.DeviceUnavailable({ message: "gone" }))
    const both = Effect.matchCauseEffect(failure, {
      onSuccess: Effect.succeed,
      onFailure: (cause) => Effect.failCause(bothCauses(reason, cause))
    })
    for (const last of [failure, both]) {
      expect(await build(Fallback.preferGpu(gpuThat(last), cpu))).toEqual({ errors, defects, logs: [] })
    }
  })

  it("passes on the CPU Layer's error", async () => {
    const { errors } = await build(Fallback.preferGpu(gpuThat(badImage), Layer.effect(Engine, Effect.fail("cpu"))))
    expect(errors).toEqual(["cpu"])
  })

  it("refuses bad needs, even with no GPU", async () => {
    const { errors } = await build(Fallback.preferGpu(gpu, cpu, { device: 0.5 }), { devices: [] })
    expect(errors).toMatchObject([{ _tag: "InvalidArgument", argument: "device" }])
  })

  it.live("does not fall back when it is interrupted", () =>
    Effect.gen(function* () {
      const started = yield* Deferred.make<void>()
      const stuck = gpuThat(Effect.andThen(Deferred.succeed(started, undefined), Effect.never))
      const fiber = yield* fork(Layer.launch(Fallback.preferGpu(stuck, Layer.effect(Engine, Effect.die("built")))))
      yield* Deferred.await(started)
      expect(wasInterrupted(yield* interrupt(fiber))).toBe(true)
      expect(yield* MockDriver.leaks).toEqual([])
    }).pipe(Effect.provide(MockDriver.layer()))
  )

  it("builds a shared Layer once if it is provided outside", async () => {
    let builds = 0
    const database = Layer.effectDiscard(Effect.map(Effect.sleep(5), () => builds++))
    const choice = Fallback.preferGpu(Layer.provide(gpu, [Cuda.layer(), database]), Layer.provide(cpu, database))
    const { built } = await build(Layer.provideMerge(choice, database), { devices: [] })
    expect([built?.engine, builds]).toEqual(["cpu", 1])
  })

  it("takes a GPU Layer that provides more than the CPU's", async () =>
    expect((await build(Fallback.preferGpu(Layer.merge(gpu, Cuda.layer()), cpu))).built?.engine).toBe("gpu"))
})

describe("Fallback.requireGpu", () => {
  it("records the GPU", async () => expect((await build(Fallback.requireGpu(gpu))).built?.target).toBe("gpu"))

  it("fails with the reason", async () => {
    expect((await build(Fallback.requireGpu(gpu), { devices: [] })).errors).toMatchObject([
      { _tag: "FallbackReason", code: "DeviceUnavailable" }
    ])
    expect((await build(Fallback.requireGpu(gpu, { requiredKernels: ["k"] }))).errors).toMatchObject([
      { _tag: "FallbackReason", code: "KernelUnavailable" }
    ])
  })

  it("passes on an error that has no reason", async () => {
    const { errors } = await build(Fallback.requireGpu(gpuThat(DeviceBuffer.make("f32", -1))))
    expect(errors).toMatchObject([{ _tag: "InvalidArgument" }])
  })
})

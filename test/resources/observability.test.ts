import { inspect } from "node:util"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Equal, HashSet, Layer, Metric } from "effect"
import { Cuda, CudaGraph, CudaMetrics, CudaStream, DeviceBuffer, Kernel, PinnedBuffer } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { loadKernels, manualScope, one, onMock } from "../support/conformance.js"
import { isEffect3, spansOf } from "../support/effect.js"

const { bare, test } = onMock()

const gauges = Effect.forEach([CudaMetrics.deviceBytes, CudaMetrics.pinnedBytes, CudaMetrics.liveResources], (gauge) =>
  Effect.map(Metric.value(gauge), ({ value }) => value)
)

describe("what can be observed", () => {
  bare("gauges follow what is held, and come back to zero", () =>
    Effect.gen(function* () {
      yield* Effect.gen(function* () {
        yield* Effect.all([DeviceBuffer.make("f32", 250), PinnedBuffer.make("u8", 65536)])
        // The context and its own stream count too.
        expect(yield* gauges).toEqual([1000, 65536, 4])
        yield* DeviceBuffer.from(new Uint8Array(10))
      }).pipe(Effect.scoped, Effect.provide(Cuda.layer()))
      expect(yield* gauges).toEqual([0, 0, 0])
    })
  )

  it("gauges reach the registry that the driver's Layer is built with", async (context) => {
    if (isEffect3) context.skip("Effect 3 has only one registry")
    const snapshot = await Effect.andThen(DeviceBuffer.make("u8", 123), Metric.snapshot).pipe(
      Effect.scoped,
      Effect.provide(Layer.provide(Cuda.layer(), MockDriver.layer())),
      Effect.provideService(Reflect.get(Metric, "MetricRegistry"), new Map()),
      Effect.runPromise
    )
    expect(snapshot).toContainEqual(expect.objectContaining({ id: "effect_cuda_device_bytes", state: { value: 123 } }))
  })

  it("a gauge has one series, whatever metric attributes the driver's Layer is built with", async (context) => {
    if (isEffect3) context.skip("Effect 3 has no such attributes")
    const snapshot = await Metric.snapshot.pipe(
      Effect.provide(MockDriver.layer()),
      Effect.provideService(Reflect.get(Metric, "CurrentMetricAttributes"), { request: "1" }),
      Effect.runPromise
    )
    expect(snapshot.filter((metric) => Reflect.get(metric, "id") === "effect_cuda_device_bytes")).toHaveLength(1)
  })

  test("reading a stream's properties does not change the calls that are made for it", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      const callsFor = (look: (stream: CudaStream.CudaStream) => unknown) =>
        Effect.gen(function* () {
          const scope = yield* manualScope
          const stream = yield* scope.run(CudaStream.make())
          look(stream)
          yield* CudaStream.use(Effect.andThen(Kernel.launch(noop, one), CudaStream.synchronize()), stream)
          yield* Effect.all([MockDriver.clearCalls, scope.close])
          return (yield* MockDriver.calls).map(({ name }) => name)
        })
      const untouched = yield* callsFor(() => {})
      expect(untouched).toContain("cuStreamDestroy_v2")
      expect(yield* callsFor((stream) => [stream.handle, stream.priority, inspect(stream)])).toEqual(untouched)
    }))

  test("resources are Equal only to themselves, and can be piped and hashed", () =>
    Effect.gen(function* () {
      const buffer = yield* DeviceBuffer.make("u8", 4)
      const [first, second] = [yield* DeviceBuffer.slice(buffer, 0), yield* DeviceBuffer.slice(buffer, 0)]
      expect([Equal.equals(first, first), Equal.equals(first, second)]).toEqual([true, false])
      expect(HashSet.size(HashSet.make(first, second, first))).toBe(2)
      expect(first.pipe(({ length }) => length)).toBe(4)
    }))

  bare("slow operations have spans, and launches and small copies have none", () =>
    Effect.gen(function* () {
      const names = yield* Effect.gen(function* () {
        const { noop } = yield* loadKernels
        yield* Effect.all([
          Kernel.launch(noop, one),
          DeviceBuffer.from(new Uint8Array(1)),
          DeviceBuffer.from(new Uint8Array(2 ** 20))
        ])
        yield* CudaGraph.capture(Kernel.launch(noop, one))
      }).pipe(Effect.scoped, Effect.provide(Cuda.layer()), spansOf)
      expect(names).toEqual(["PrimaryContext.retain", "CudaModule.load", "DeviceBuffer.upload", "CudaGraph.capture"])
    })
  )

  test("a launch in a run of launches is one driver call", () =>
    Effect.gen(function* () {
      const { increment } = yield* loadKernels
      const data = yield* DeviceBuffer.zeros("i32", 1)
      yield* Effect.all([CudaStream.synchronize(), MockDriver.clearCalls])
      yield* Effect.replicateEffect(Kernel.launch(increment, one, data, 1), 200)
      const calls = (yield* MockDriver.calls).map(({ name }) => name)
      expect(calls.filter((name) => name !== "cuCtxGetId")).toEqual(
        Array.from({ length: 200 }, () => "cuLaunchKernelEx")
      )
    }))

  test("resources print briefly, without their internals", () =>
    Effect.gen(function* () {
      const { module, saxpy } = yield* loadKernels
      const buffer = yield* Effect.scoped(DeviceBuffer.zeros("f16", 3))
      expect(JSON.parse(JSON.stringify([buffer, saxpy, module]))).toEqual([
        { _id: "DeviceBuffer", type: "f16", length: 3, released: true },
        { _id: "Kernel", name: "saxpy", signature: ["f32", "const f32*", "f32*", "i32"], owner: "CudaModule" },
        { _id: "CudaModule", released: false }
      ])
      expect(inspect(buffer)).toBe(inspect(buffer.toJSON()))
    }))
})

import { inspect } from "node:util"
import { describe, expect } from "@effect/vitest"
import { Effect, Metric, Tracer } from "effect"
import { Cuda, CudaGraph, CudaMetrics, CudaStream, DeviceBuffer, Kernel, PinnedBuffer } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { loadKernels, one, onMock } from "../support/conformance.js"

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

  bare("slow operations have spans, and launches and small copies have none", () =>
    Effect.gen(function* () {
      const names: Array<string> = []
      const inner = yield* Effect.tracer
      const tracer = Tracer.make({
        span: (name, ...rest) => (names.push(name), inner.span(name, ...rest)),
        context: (run) => run()
      })
      yield* Effect.gen(function* () {
        const { noop } = yield* loadKernels
        yield* Effect.all([
          Kernel.launch(noop, one),
          DeviceBuffer.from(new Uint8Array(1)),
          DeviceBuffer.from(new Uint8Array(2 ** 20))
        ])
        yield* CudaGraph.capture(Kernel.launch(noop, one))
      }).pipe(Effect.scoped, Effect.provide(Cuda.layer()), Effect.withTracer(tracer))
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

/** Matrix products among streams, graphs, contexts and interruptions. */
import { expect } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Blas, Cublas, CudaContext, CudaGraph, CudaStream, DeviceBuffer, Kernel } from "effect-cuda"
import { conformance, fails, loadKernels, manualScope, one, refuses, untyped } from "../support/conformance.js"
import { endsWheneverInterrupted } from "../support/interruption.js"
import { bufferOf } from "../support/numbers.js"
import { checkProduct, expectHolds, productOf, withBlas } from "../support/products.js"
import { stall } from "../support/stall.js"

const small = { type: "f32", m: 4, n: 4, k: 4 } as const

/** Narrow and deep, so that cuBLAS splits it and needs a workspace. */
const deep = { type: "f32", m: 4, n: 8, k: 8192 } as const

conformance("matrix products", ({ test }) => {
  const blasTest = (title: string, body: Parameters<typeof withBlas>[0]) => test(title, untyped(withBlas(body)))

  blasTest("wait for another stream's write, and are waited for", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const [writer, multiplier] = [yield* CudaStream.make(), yield* CudaStream.make()]
      const [a, c] = [yield* DeviceBuffer.zeros("f32", 16), yield* DeviceBuffer.zeros("f32", 16)]
      yield* Blas.warmUp([small])
      const resume = yield* stall(kernels, writer)
      yield* CudaStream.use(DeviceBuffer.fill(a, 3), writer)
      yield* CudaStream.use(Blas.matmul({ a, b: a, c, m: 4, n: 4, k: 4 }), multiplier)
      yield* DeviceBuffer.fill(a, 100)
      yield* resume
      yield* expectHolds(c, Array(16).fill(36))
    })
  )

  blasTest("keep their buffers until they have run", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const c = yield* DeviceBuffer.zeros("f32", 16)
      yield* Blas.warmUp([small])
      const scope = yield* manualScope
      const a = yield* scope.run(bufferOf("f32", Array(16).fill(2)))
      const stream = yield* CudaStream.make()
      const resume = yield* stall(kernels, stream)
      yield* CudaStream.use(Blas.matmul({ a, b: a, c, m: 4, n: 4, k: 4 }), stream)
      yield* scope.close
      yield* bufferOf("f32", Array(16).fill(9))
      yield* resume
      yield* expectHolds(c, Array(16).fill(16))
    })
  )

  blasTest("on one stream do not wait for those on another, even with a workspace", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const [held, free] = [yield* productOf(deep, 1), yield* productOf(deep, 7)]
      const stream = yield* CudaStream.make()
      yield* Blas.warmUp([deep])
      yield* CudaStream.synchronize()
      const resume = yield* stall(kernels, stream)
      yield* CudaStream.use(Blas.matmul(held.options), stream)
      yield* Blas.matmul(free.options)
      yield* CudaStream.synchronize()
      expect(yield* CudaStream.query(stream)).toBe(false)
      yield* resume
      for (const { expected, options } of [held, free]) yield* expectHolds(options.c, expected)
    })
  )

  blasTest("of new shapes can start on many streams at once, each with its own bias and factor", () =>
    Effect.forEach(
      Array.from({ length: 24 }, (_, index) => index),
      (index) =>
        Effect.gen(function* () {
          const shape = { ...(index % 2 === 0 ? small : deep), m: 1 + (index % 3), bias: true, alpha: 2 + index }
          const { expected, options } = yield* productOf(shape, index)
          yield* Blas.matmul(options)
          yield* expectHolds(options.c, expected)
        }).pipe(Effect.scoped, CudaStream.isolated),
      { concurrency: "unbounded" }
    )
  )

  blasTest("can be interrupted at any moment, the first of a shape included", () =>
    Effect.gen(function* () {
      const { options } = yield* productOf({ ...deep, k: 1024 })
      let k = 512
      yield* endsWheneverInterrupted(
        Effect.suspend(() => Blas.matmul({ ...options, k: k++ })),
        3
      )
      yield* checkProduct(small)
    })
  )

  blasTest("can be captured the first time, which writes nothing until the replay", () =>
    Effect.forEach([small, deep], (shape) =>
      Effect.gen(function* () {
        const { before, expected, options } = yield* productOf({ ...shape, bias: true, beta: 1 })
        const graph = yield* CudaGraph.capture(Blas.matmul(options))
        yield* expectHolds(options.c, before)
        yield* Effect.replicateEffect(CudaGraph.launch(graph), 2)
        yield* expectHolds(
          options.c,
          expected.map((once, index) => 2 * once - before[index]!)
        )
      })
    )
  )

  blasTest("keep their workspace in a graph through updates, and past the graph that they came from", () =>
    Effect.gen(function* () {
      const { increment } = yield* loadKernels
      const count = yield* DeviceBuffer.zeros("i32", 1)
      const [first, second] = [yield* productOf(deep, 1), yield* productOf({ ...deep, m: 16, n: 32 }, 5)]
      const scope = yield* manualScope
      const inner = yield* scope.run(CudaGraph.capture(Blas.matmul(first.options)))
      const outer = yield* CudaGraph.capture(
        Effect.andThen(CudaGraph.launch(inner), Kernel.launch(increment, one, count, 1))
      )
      yield* scope.close
      yield* CudaGraph.launch(outer)
      yield* CudaGraph.update(outer, Blas.matmul(second.options))
      yield* CudaGraph.launch(outer)
      for (const { expected, options } of [first, second]) yield* expectHolds(options.c, expected)
      yield* expectHolds(count, [1])
    })
  )

  blasTest("run in each context that asks, and leave the thread's binding alone", () =>
    Effect.gen(function* () {
      const before = yield* CudaContext.current
      const { device } = yield* CudaContext.CudaContext
      for (let round = 0; round < 2; round++) {
        yield* Effect.scoped(
          Effect.flatMap(CudaContext.make(device), (other) => CudaContext.use(checkProduct(small), other))
        )
        yield* checkProduct(small)
      }
      expect(yield* CudaContext.current).toEqual(before)
    })
  )

  blasTest("are warmed up only in shapes that can be", () =>
    Effect.gen(function* () {
      yield* Blas.warmUp()
      yield* Blas.warmUp([
        { ...small, m: 0 },
        { ...small, type: "i8", transposeB: true }
      ])
      yield* refuses(Blas.warmUp([untyped({ ...small, type: "u8" })]), "type")
      yield* refuses(Blas.warmUp([{ ...small, resultType: "f16" }]), "resultType")
    })
  )

  test("finish when their Layer closes, and are refused after it, in a graph too", () =>
    Effect.gen(function* () {
      const { expected, options } = yield* productOf(small)
      const scope = yield* manualScope
      const services = yield* scope.run(Layer.build(Cublas.layer()))
      const graph = yield* Effect.provide(CudaGraph.capture(Blas.matmul(options)), services)
      yield* CudaGraph.launch(graph)
      yield* scope.close
      yield* expectHolds(options.c, expected)
      yield* fails(CudaGraph.launch(graph), "ResourceReleased", { resource: "cuBLAS handle" })
      yield* fails(Effect.provide(Blas.matmul(options), services), "ResourceReleased", { resource: "cuBLAS handle" })
    }))
})

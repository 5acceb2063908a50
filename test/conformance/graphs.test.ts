import { expect } from "@effect/vitest"
import { Deferred, Effect, Fiber, Option } from "effect"
import { CudaContext, CudaEvent, CudaGraph, CudaStream, DeviceBuffer, Kernel, PinnedBuffer } from "effect-cuda"
import { conformance, fails, loadKernels, manualScope, one, read } from "../support/conformance.js"
import { fork } from "../support/effect.js"
import { stall } from "../support/stall.js"

const counter = Effect.gen(function* () {
  const kernels = yield* loadKernels
  const data = yield* DeviceBuffer.zeros("i32", 1)
  const add = (times: number, target = data) =>
    Effect.replicateEffect(Kernel.launch(kernels.increment, one, target, 1), times)
  return { kernels, data, add }
})

conformance("graphs", ({ test }) => {
  test("run nothing when captured, and everything on each replay", () =>
    Effect.gen(function* () {
      const { add, data } = yield* counter
      const [input, output] = [yield* PinnedBuffer.make("i32", 1), yield* PinnedBuffer.make("i32", 1)]
      const graph = yield* CudaGraph.capture(
        Effect.all([
          DeviceBuffer.copy({ from: input, to: data }),
          CudaStream.isolated(add(100)),
          DeviceBuffer.copy({ from: data, to: output })
        ])
      )
      expect([graph.size, yield* read(data)]).toEqual([102, [0]])
      for (const start of [5, 7]) {
        input.array[0] = start
        yield* CudaGraph.launch(graph)
        yield* PinnedBuffer.synchronize(output)
        expect(output.array[0]).toBe(start + 100)
      }
    }))

  test("can be empty, nested, and longer than a stream's queue", () =>
    Effect.gen(function* () {
      const { add, data } = yield* counter
      yield* CudaGraph.launch(yield* CudaGraph.capture(Effect.void))
      const inner = yield* CudaGraph.capture(add(700))
      yield* CudaGraph.launch(
        yield* CudaGraph.capture(
          Effect.all([DeviceBuffer.fill(data, 1), CudaGraph.launch(inner), CudaGraph.launch(inner)])
        )
      )
      expect(yield* read(data)).toEqual([1401])
    }))

  test("are updated with new arguments or a new shape, without touching queued replays", () =>
    Effect.gen(function* () {
      const { add, data, kernels } = yield* counter
      const other = yield* DeviceBuffer.zeros("i32", 1)
      const graph = yield* CudaGraph.capture(add(2))
      const resume = yield* stall(kernels, yield* CudaStream.current)
      yield* CudaGraph.launch(graph)
      yield* CudaGraph.update(graph, add(2, other))
      yield* CudaGraph.launch(graph)
      yield* CudaGraph.update(graph, add(5, other))
      expect(yield* Effect.flip(CudaGraph.update(graph, Effect.andThen(add(9), Effect.fail("no"))))).toBe("no")
      yield* CudaGraph.launch(graph)
      yield* resume
      expect([yield* read(data), yield* read(other), graph.size]).toEqual([[2], [7], 5])
    }))

  test("neither take in nor disturb another fiber's work", () =>
    Effect.gen(function* () {
      const { add, data } = yield* counter
      const other = yield* DeviceBuffer.zeros("i32", 1)
      const [started, finished] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
      const capture = yield* fork(
        CudaGraph.capture(Effect.all([add(1), Deferred.succeed(started, undefined), Deferred.await(finished), add(1)]))
      )
      yield* Deferred.await(started)
      yield* Effect.all([add(10, other), CudaContext.synchronize(other.context)])
      expect(yield* read(other)).toEqual([10])
      yield* Deferred.succeed(finished, undefined)
      yield* CudaGraph.launch(yield* Fiber.join(capture))
      expect([yield* read(data), yield* read(other)]).toEqual([[2], [10]])
    }))

  test("end with a failure, an interruption or a wait inside, and leave the stream usable", () =>
    Effect.gen(function* () {
      const { add, data } = yield* counter
      expect(yield* Effect.flip(CudaGraph.capture(Effect.andThen(add(1), Effect.fail("no"))))).toBe("no")
      expect(yield* Effect.timeoutOption(CudaGraph.capture(Effect.andThen(add(1), Effect.never)), 5)).toEqual(
        Option.none()
      )
      const event = yield* CudaEvent.make()
      const waits = [
        read(data),
        DeviceBuffer.upload(data, Int32Array.of(1)),
        CudaStream.synchronize(),
        CudaContext.synchronize(data.context),
        CudaEvent.synchronize(event)
      ]
      for (const wait of waits) {
        yield* fails(CudaGraph.capture<unknown, CudaContext.CudaContext>(wait), "UnsupportedOperation", {
          message: expect.stringContaining("graph")
        })
      }
      yield* add(1)
      expect(yield* read(data)).toEqual([1])
    }))

  test("cannot be replayed once they, or a buffer of theirs, were released", () =>
    Effect.gen(function* () {
      const { add, data, kernels } = yield* counter
      const [buffers, graphs] = [yield* manualScope, yield* manualScope]
      const source = yield* buffers.run(DeviceBuffer.from(Int32Array.of(40)))
      const graph = yield* graphs.run(
        CudaGraph.capture(Effect.all([DeviceBuffer.copy({ from: source, to: data }), add(2)]))
      )
      const stream = yield* CudaStream.make()
      const resume = yield* stall(kernels, stream)
      yield* CudaStream.use(CudaGraph.launch(graph), stream)
      yield* buffers.close
      yield* fails(CudaGraph.launch(graph), "ResourceReleased", { resource: "device buffer" })
      yield* graphs.close
      yield* fails(CudaGraph.launch(graph), "ResourceReleased", { resource: "graph" })
      yield* DeviceBuffer.zeros("i32", 1)
      yield* resume
      expect(yield* read(data)).toEqual([42])
    }))
})

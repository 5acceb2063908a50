/**
 * Ways to offer the driver more work than its queues hold, behind a stalled stream. If a call blocks, the mock reports a
 * violation, and on a GPU the stalled kernel runs into its time limit.
 */
import { expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { CudaGraph, CudaStream, DeviceBuffer, Kernel, PinnedBuffer } from "effect-cuda"
import { type Kernels, loadKernels, manualScope, one, read } from "./conformance.js"
import { forkAll } from "./effect.js"
import { stall, untilBlocked } from "./stall.js"

/** Runs each job's steps until none can go on, then lets the stalled streams go and waits for the rest. */
const crowd = <E, R>(
  kernels: Kernels,
  stalled: ReadonlyArray<CudaStream.CudaStream>,
  jobs: (
    counted: <A, E2, R2>(step: Effect.Effect<A, E2, R2>) => Effect.Effect<unknown, E2, R2>
  ) => Array<Effect.Effect<unknown, E, R>>
) =>
  Effect.gen(function* () {
    const resumes = yield* Effect.forEach(stalled, (stream) => stall(kernels, stream))
    let steps = 1
    const fiber = yield* forkAll(jobs((step) => Effect.map(step, () => steps++)))
    yield* untilBlocked(() => steps)
    yield* Effect.all(resumes)
    yield* Fiber.join(fiber)
  })

const streamsOfLaunches = (streamCount: number, launches: number) =>
  Effect.gen(function* () {
    const kernels = yield* loadKernels
    const streams = yield* Effect.replicateEffect(CudaStream.make(), streamCount)
    const counts = yield* Effect.replicateEffect(DeviceBuffer.zeros("i32", 1), streamCount)
    yield* CudaStream.synchronize()
    yield* crowd(kernels, streams, (counted) =>
      streams.map((stream, index) => {
        const add = counted(Kernel.launch(kernels.increment, one, counts[index]!, 1))
        return CudaStream.use(Effect.replicateEffect(add, launches), stream)
      })
    )
    expect(yield* Effect.forEach(counts, read)).toEqual(counts.map(() => [launches]))
  })

const replays = (stepsInGraph: number, times: number) =>
  Effect.gen(function* () {
    const kernels = yield* loadKernels
    const [host, count] = [yield* PinnedBuffer.make("i32", 1), yield* DeviceBuffer.make("i32", 1)]
    const step = Effect.all([
      DeviceBuffer.copy({ from: host, to: count }),
      Kernel.launch(kernels.increment, one, count, 1),
      DeviceBuffer.copy({ from: count, to: host })
    ])
    const graph = yield* CudaGraph.capture(Effect.replicateEffect(step, stepsInGraph))
    yield* crowd(kernels, [yield* CudaStream.current], (counted) => [
      Effect.replicateEffect(counted(CudaGraph.launch(graph)), times)
    ])
    yield* PinnedBuffer.synchronize(host)
    expect(host.array[0]).toBe(stepsInGraph * times)
  })

export const crowds = {
  "four busy streams": streamsOfLaunches(4, 1100),
  "more busy streams than there are queues": streamsOfLaunches(12, 1000),
  "replays of a graph that holds copies": replays(20, 60),
  "replays of a graph with more copies than a queue holds": replays(600, 3),

  "the first launch of a long graph": Effect.gen(function* () {
    const [kernels, count] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 1)]
    const graph = yield* CudaGraph.capture(
      Effect.replicateEffect(Kernel.launch(kernels.increment, one, count, 1), 5000)
    )
    yield* crowd(kernels, [yield* CudaStream.current], (counted) => [counted(CudaGraph.launch(graph))])
    expect(yield* read(count)).toEqual([5000])
  }),

  "the first launches of many graphs": Effect.gen(function* () {
    const [kernels, count] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 1)]
    const capture = CudaGraph.capture(Effect.replicateEffect(Kernel.launch(kernels.increment, one, count, 1), 100))
    const graphs = yield* Effect.replicateEffect(capture, 45)
    yield* crowd(kernels, [yield* CudaStream.current], (counted) => [
      Effect.forEach(graphs, (graph) => counted(CudaGraph.launch(graph)))
    ])
    expect(yield* read(count)).toEqual([4500])
  }),

  "waits between releases": Effect.gen(function* () {
    const scopes = yield* Effect.replicateEffect(manualScope, 1200)
    for (const scope of scopes) yield* scope.run(DeviceBuffer.make("u8", 1))
    yield* crowd(yield* loadKernels, [yield* CudaStream.current], (counted) =>
      scopes.map(({ close }) => Effect.andThen(counted(close), CudaStream.synchronize()))
    )
  }),

  "many isolated requests that wait for one full stream": Effect.gen(function* () {
    const kernels = yield* loadKernels
    const [input, slow] = [yield* DeviceBuffer.zeros("i32", 1), yield* CudaStream.make()]
    const outputs = yield* Effect.replicateEffect(DeviceBuffer.make("i32", 1), 300)
    yield* CudaStream.synchronize()
    yield* crowd(kernels, [slow], (counted) => {
      const long = Effect.replicateEffect(counted(Kernel.launch(kernels.increment, one, input, 1)), 800)
      const request = (to: DeviceBuffer.DeviceBuffer<"i32">) =>
        CudaStream.isolated(Effect.replicateEffect(counted(DeviceBuffer.copy({ from: input, to })), 8))
      const requests = Effect.flatMap(forkAll(outputs.map(request)), Fiber.join)
      return [Effect.andThen(CudaStream.use(long, slow), requests)]
    })
    expect(new Set((yield* Effect.forEach(outputs, read)).flat())).toEqual(new Set([800]))
  })
}

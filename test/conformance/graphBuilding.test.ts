/** Graphs are built node by node, unless they hold other native code's work. Both ways must give the same results. */
import { expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { CudaContext, CudaGraph, CudaModule, CudaStream, DeviceBuffer, Kernel, Param, PinnedBuffer } from "effect-cuda"
import { conformance, fixture, loadKernels, one, onGpu, rawCalls, read, refuses } from "../support/conformance.js"
import { forkAll } from "../support/effect.js"

const ways = {
  "node by node": <E, R>(work: Effect.Effect<unknown, E, R>) => work,
  "by capture": <E, R>(work: Effect.Effect<unknown, E, R>) =>
    Effect.andThen(
      work,
      CudaStream.unsafeSubmit({}, () => {})
    )
}

conformance("a graph", ({ test }) => {
  for (const [way, built] of Object.entries(ways)) {
    const replay = <E, R>(work: Effect.Effect<unknown, E, R>) =>
      Effect.flatMap(CudaGraph.capture(built(work)), CudaGraph.launch)

    test(`built ${way} copies between two contexts`, () =>
      Effect.gen(function* () {
        const other = yield* CudaContext.make((yield* CudaContext.CudaContext).device)
        const from = yield* CudaContext.use(DeviceBuffer.from(Float32Array.of(1, 2)), other)
        const to = yield* DeviceBuffer.zeros("f32", 2)
        yield* replay(DeviceBuffer.copy({ from, to }))
        expect(yield* read(to)).toEqual([1, 2])
      }))

    test(`built ${way} fills elements of every size, and copies rectangles`, () =>
      Effect.gen(function* () {
        const [u8, i16] = [yield* DeviceBuffer.make("u8", 3), yield* DeviceBuffer.make("i16", 3)]
        const [f64, empty] = [yield* DeviceBuffer.make("f64", 3), yield* DeviceBuffer.make("f64", 0)]
        const [host, matrix] = [yield* PinnedBuffer.make("i32", 6), yield* DeviceBuffer.make("i32", 8)]
        host.array.set([1, 2, 3, 4, 5, 6])
        yield* replay(
          Effect.all([
            DeviceBuffer.fill(u8, 200),
            DeviceBuffer.fill(i16, -2),
            DeviceBuffer.fill(f64, 1.1),
            DeviceBuffer.fill(empty, 1),
            DeviceBuffer.fill(matrix, -1),
            DeviceBuffer.copy2D({ from: host, to: matrix, width: 2, height: 2, fromPitch: 3, toPitch: 4 })
          ])
        )
        expect([
          yield* read(u8),
          [...(yield* DeviceBuffer.download(i16))],
          yield* read(f64),
          yield* read(matrix)
        ]).toEqual([
          [200, 200, 200],
          [-2, -2, -2],
          [1.1, 1.1, 1.1],
          [1, 2, -1, -1, 4, 5, -1, -1]
        ])
      }))

    test(`built ${way} takes launch attributes, and refuses a bad launch`, () =>
      Effect.gen(function* () {
        const [{ increment }, data] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 2)]
        yield* replay(Kernel.launch(increment, { grid: 2, block: 1, cooperative: true }, data, 2))
        expect(yield* read(data)).toEqual([1, 1])
        yield* refuses(replay(Kernel.launch(increment, { ...one, sharedBytes: 100_000 }, data, 2)), "sharedBytes")
      }))

    test(`built ${way} is updated to new sizes, values, kernels and clusters`, () =>
      Effect.gen(function* () {
        const [{ increment, noop }, data] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 4)]
        const graph = yield* CudaGraph.capture(
          built(Effect.all([DeviceBuffer.fill(data, 0), Kernel.launch(noop, one)]))
        )
        const seen = []
        for (const [length, cluster] of [[4], [2], [2, 2], [4, 4], [1]]) {
          const part = yield* DeviceBuffer.slice(data, 0, length)
          const add = Kernel.launch(increment, { grid: 4, block: 1, cluster }, data, 4)
          yield* CudaGraph.update(graph, built(Effect.all([DeviceBuffer.fill(part, 10 * length!), add])))
          yield* CudaGraph.launch(graph)
          seen.push(String(yield* read(data)))
        }
        expect(seen).toEqual(["41,41,41,41", "21,21,42,42", "21,21,43,43", "41,41,41,41", "11,42,42,42"])
      }))
  }

  test("is made anew when an update drops an empty fill from before a launch in other clusters", () =>
    Effect.gen(function* () {
      const [{ increment }, data] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 4)]
      const add = (cluster: number) => Kernel.launch(increment, { grid: 4, block: 1, cluster }, data, 4)
      const graph = yield* CudaGraph.capture(
        Effect.all([DeviceBuffer.fill(yield* DeviceBuffer.make("i32", 0), 1), add(2)])
      )
      yield* CudaGraph.update(graph, add(4))
      yield* CudaGraph.launch(graph)
      expect(yield* read(data)).toEqual([1, 1, 1, 1])
    }))

  test("takes many updates at once, each of which makes it anew", () =>
    Effect.gen(function* () {
      const [{ increment }, data] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 1)]
      const graph = yield* CudaGraph.capture(Effect.void)
      const add = Kernel.launch(increment, one, data, 1)
      const updates = Array.from({ length: 20 }, (_, index) =>
        CudaGraph.update(graph, Effect.replicateEffect(add, 200 + index))
      )
      yield* Fiber.join(yield* forkAll(updates))
      yield* CudaGraph.launch(graph)
      expect(yield* read(data)).toEqual([graph.size])
    }))

  test("replays what other native code queued while it was built", () =>
    Effect.gen(function* () {
      const [api, data] = [yield* rawCalls, yield* DeviceBuffer.zeros("i32", 2)]
      const address = Number(yield* DeviceBuffer.unsafeAddress(data))
      const set = (value: number) =>
        CudaStream.unsafeSubmit({ writes: [data] }, (stream) => api.cuMemsetD32Async(address, value, 2, Number(stream)))
      const graph = yield* CudaGraph.capture(set(1))
      yield* CudaGraph.update(graph, set(2))
      expect(yield* read(data)).toEqual([0, 0])
      yield* CudaGraph.launch(graph)
      expect(yield* read(data)).toEqual([2, 2])
    }))
})

onGpu("an updated graph, in clusters that the mock cannot run,", ({ test }) => {
  const setup = Effect.gen(function* () {
    const kernel = yield* Kernel.get(yield* CudaModule.load(fixture("cluster.ptx")), "cluster_rank", [Param.ptr("u32")])
    const ranks = yield* DeviceBuffer.zeros("u32", 8)
    const launch = (cluster?: number) => Kernel.launch(kernel, { grid: 8, block: 32, cluster }, ranks)
    const graph = yield* CudaGraph.capture(launch())
    const clusterSizeAfter = (cluster?: number) =>
      CudaGraph.update(graph, launch(cluster)).pipe(
        Effect.andThen(CudaGraph.launch(graph)),
        Effect.andThen(read(ranks)),
        Effect.map((all) => Math.max(...all) + 1)
      )
    return { kernel, clusterSizeAfter }
  })

  test("has the size that its launch asks for", () =>
    Effect.gen(function* () {
      const { clusterSizeAfter } = yield* setup
      expect(yield* Effect.forEach([2, 4, 4, undefined], (size) => clusterSizeAfter(size))).toEqual([2, 4, 4, 1])
    }))

  test("has the size that its kernel now requires", () =>
    Effect.gen(function* () {
      const { clusterSizeAfter, kernel } = yield* setup
      for (const width of [2, 4]) {
        yield* Kernel.setAttribute(kernel, "requiredClusterWidth", width)
        yield* Kernel.setAttribute(kernel, "requiredClusterHeight", 1)
        yield* Kernel.setAttribute(kernel, "requiredClusterDepth", 1)
        expect(yield* clusterSizeAfter()).toBe(width)
      }
    }))
})

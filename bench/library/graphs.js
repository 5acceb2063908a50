/** Graphs that change, and graphs with branches. The values are microseconds a replay, with its wait. */
import * as Effect from "effect/Effect"
import { library, mock } from "./built.js"
import { BLOCK, GRAPH_LAUNCHES, loop, ONE_BLOCK } from "./loops.js"
import { expect, sample } from "./measure.js"

const { CudaGraph, CudaStream, DeviceBuffer, Kernel } = library

const BRANCHES = 64
const BRANCH_NANOSECONDS = mock ? 0 : 20_000

/** Every launch gets a new scalar at every step. Only two steps together add what the check expects. */
const update = loop(
  ({ saxpy, steps, x, y }) =>
    Effect.gen(function* () {
      let scalar = 0
      const launches = Effect.gen(function* () {
        scalar = scalar === 3 ? -1 : 3
        for (let index = 0; index < GRAPH_LAUNCHES; index++) yield* Kernel.launch(saxpy, ONE_BLOCK, scalar, x, y, BLOCK)
      })
      const graph = yield* CudaGraph.capture(launches)
      return Effect.gen(function* () {
        for (let step = 0; step < steps; step++) {
          yield* CudaGraph.update(graph, launches)
          yield* CudaGraph.launch(graph)
          yield* CudaStream.synchronize()
        }
      })
    }),
  GRAPH_LAUNCHES
)

/**
 * Kernels of 20 µs, each of which adds 1 to its own slice of one buffer.
 * @type {(parallel: boolean) => import("./built.js").Work}
 */
const independent =
  (parallel) =>
  ({ slowIncrement }, steps) =>
    Effect.gen(function* () {
      const arena = yield* DeviceBuffer.make("u32", BRANCHES * BLOCK)
      const launches = Effect.gen(function* () {
        for (let start = 0; start < arena.length; start += BLOCK) {
          const slice = yield* DeviceBuffer.slice(arena, start, start + BLOCK)
          yield* Kernel.launch(slowIncrement, ONE_BLOCK, slice, slice, BLOCK, BRANCH_NANOSECONDS)
        }
      })
      const graph = yield* CudaGraph.capture(launches, { parallel })
      const burst = Effect.replicateEffect(Effect.andThen(CudaGraph.launch(graph), CudaStream.synchronize()), steps)
      return ({ count, work }) =>
        Effect.gen(function* () {
          yield* DeviceBuffer.fill(arena, 0)
          const times = yield* sample(count, burst)
          const isRight = (yield* DeviceBuffer.download(arena)).every((value) => value === (count + 1) * steps)
          expect(isRight, work)
          return { value: times.map((ms) => (ms * 1e3) / steps) }
        })
    })

/** @type {Record<string, import("./built.js").Work>} */
export const graphs = { "graph-update": update, "graph-line": independent(false), "graph-parallel": independent(true) }

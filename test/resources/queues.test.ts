/** The environment can give a context fewer hardware queues, or shorter ones. */
import { Effect, Fiber } from "effect"
import { CudaGraph, CudaStream, DeviceBuffer, Kernel } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest"
import { queuesOf } from "../../src/native/cuda/queues.js"
import { loadKernels, one, onMock } from "../support/conformance.js"
import { crowds } from "../support/crowding.js"
import { forkAll, nextTurn } from "../support/effect.js"
import { untilBlocked } from "../support/stall.js"

it.for([
  [{}, { count: 8, depth: 1022 }],
  [{ CUDA_DEVICE_MAX_CONNECTIONS: "2" }, { count: 2, depth: 1022 }],
  [{ CUDA_DEVICE_MAX_CONNECTIONS: "99" }, { count: 32, depth: 1022 }],
  [{ CUDA_DEVICE_MAX_CONNECTIONS: "many" }, { count: 8, depth: 1022 }],
  [{ CUDA_SCALE_LAUNCH_QUEUES: "0.25x" }, { count: 8, depth: 254 }],
  [{ CUDA_SCALE_LAUNCH_QUEUES: "constructor" }, { count: 8, depth: 1022 }]
] as const)("reads the queues from %o", ([env, queues]) => expect(queuesOf(env)).toEqual(queues))

describe.for([
  ["CUDA_DEVICE_MAX_CONNECTIONS", "1"],
  ["CUDA_DEVICE_MAX_CONNECTIONS", "2"],
  ["CUDA_SCALE_LAUNCH_QUEUES", "0.25x"]
] as const)("with %s=%s, no call blocks during", ([name, value]) => {
  beforeAll(() => void vi.stubEnv(name, value))
  afterAll(() => void vi.unstubAllEnvs())
  for (const [title, crowd] of Object.entries(crowds)) onMock().test(title, () => crowd)
})

describe("a graph with more copies than one stream may queue", () => {
  const heavyGraph = Effect.gen(function* () {
    const [from, to] = [yield* DeviceBuffer.zeros("u8", 1), yield* DeviceBuffer.zeros("u8", 1)]
    yield* CudaStream.synchronize()
    return yield* CudaGraph.capture(Effect.replicateEffect(DeviceBuffer.copy({ from, to }), 750))
  })

  onMock().test("counts against the streams that come to share its queue", () =>
    Effect.gen(function* () {
      const [graph, { noop }] = [yield* heavyGraph, yield* loadKernels]
      const streams = yield* Effect.replicateEffect(CudaStream.make(), 16)
      const hold = yield* MockDriver.hold()
      yield* CudaGraph.launch(graph)
      let launched = 1
      const launches = Effect.replicateEffect(
        Effect.map(Kernel.launch(noop, one), () => launched++),
        200
      )
      const fiber = yield* forkAll(streams.map((stream) => CudaStream.use(launches, stream)))
      yield* untilBlocked(() => launched)
      yield* hold.release
      yield* Fiber.join(fiber)
    })
  )

  onMock().test("is not overtaken while it waits for its stream", () =>
    Effect.gen(function* () {
      const [graph, { noop }] = [yield* heavyGraph, yield* loadKernels]
      const hold = yield* MockDriver.hold()
      yield* Kernel.launch(noop, one)
      const order: Array<string> = []
      const note = (name: string) => Effect.map(() => order.push(name))
      const heavy = yield* forkAll([CudaGraph.launch(graph).pipe(note("graph"))])
      yield* Effect.replicateEffect(nextTurn, 5)
      const light = yield* forkAll([Kernel.launch(noop, one).pipe(note("kernel"))])
      yield* Effect.replicateEffect(nextTurn, 5)
      expect(order).toEqual([])
      yield* Effect.all([hold.release, Fiber.join(heavy), Fiber.join(light)])
    })
  )
})

/**
 * More work at once than the driver's queues and the staging slots hold. For each crowd it prints the longest gap between
 * the ticks of a 1 ms timer, in milliseconds, and for some the microseconds that each member took.
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { Gpu, library, loadKernels, mock, ONE_THREAD } from "./built.js"
import { collect, expect, reply, watchEventLoop } from "./measure.js"

const { CudaGraph, CudaStream, DeviceBuffer, Kernel, PinnedBuffer } = library

const KERNEL_MS = mock ? 1 : 200

/** @param {number} count */
const scaled = (count) => (mock ? Math.ceil(count / 100) : count)

/** @type {Record<string, Array<number>>} */
const series = {}

/** @type {(name: string, effect: import("./built.js").Step, members?: number) => import("./built.js").Step} */
const measure = (name, effect, members) =>
  Effect.gen(function* () {
    yield* collect
    const [longestGap, started] = [watchEventLoop(), performance.now()]
    yield* effect
    if (members !== undefined) series[`each: ${name}`] = [((performance.now() - started) * 1000) / members]
    yield* Effect.sleep(20)
    series[`longest stall: ${name}`] = [longestGap()]
  })

/**
 * Starts and joins a few fibers in each turn of the event loop, as a server does. Starting thousands in one turn stalls in Effect.
 * @type {(count: number, step: import("./built.js").Step) => import("./built.js").Step}
 */
const atOnce = (count, step) =>
  Effect.gen(function* () {
    const nextTurn = Effect.promise(() => new Promise((resolve) => setImmediate(resolve)))
    const fibers = []
    while (fibers.length < count) {
      fibers.push(yield* Effect.fork(step))
      if (fibers.length % 16 === 0) yield* nextTurn
    }
    for (const [index, fiber] of fibers.entries()) yield* index % 16 === 0 ? Effect.andThen(nextTurn, fiber) : fiber
  })

const program = Effect.gen(function* () {
  const { spin } = yield* loadKernels
  const [slow, quick] = [Kernel.launch(spin, ONE_THREAD, KERNEL_MS * 1e6), Kernel.launch(spin, ONE_THREAD, 0)]
  const side = yield* CudaStream.make()
  const [data, host] = [yield* DeviceBuffer.make("u32", 4), yield* PinnedBuffer.make("u32", 4)]
  /** @param {import("effect-cuda").DeviceBuffer.DeviceBuffer<"u32">} buffer */
  const roundTrip = (buffer) =>
    Effect.gen(function* () {
      yield* DeviceBuffer.upload(buffer, Uint32Array.of(1, 2, 3, 4))
      expect((yield* DeviceBuffer.download(buffer))[3] === 4, "a round trip")
    })
  const request = DeviceBuffer.withTemporary("u32", 4, roundTrip)
  yield* Effect.replicateEffect(Effect.andThen(quick, request), scaled(3000), { discard: true })

  const isolated = atOnce(scaled(300), CudaStream.isolated(Effect.andThen(quick, request)))
  yield* measure(
    "300 isolated requests",
    Effect.all([CudaStream.use(slow, side), isolated, CudaStream.synchronize(side)])
  )

  const step = Effect.all([
    DeviceBuffer.copy({ from: host, to: data }),
    quick,
    DeviceBuffer.copy({ from: data, to: host })
  ])
  const graph = yield* CudaGraph.capture(Effect.replicateEffect(step, 20))
  const replays = Effect.replicateEffect(CudaGraph.launch(graph), scaled(600))
  yield* measure("600 replays of a graph with copies", Effect.all([slow, replays, CudaStream.synchronize()]))

  const busy = Effect.all([slow, Effect.replicateEffect(quick, scaled(850)), CudaStream.synchronize()])
  yield* measure("four streams of 850 launches", atOnce(4, CudaStream.isolated(busy)))

  for (const count of [3000, 30_000]) {
    const scope = yield* Scope.make()
    yield* Scope.extend(Effect.replicateEffect(DeviceBuffer.make("u32", 4), scaled(count), { discard: true }), scope)
    yield* slow
    yield* measure(`releasing ${count} buffers`, Scope.close(scope, Exit.void), scaled(count))
    yield* CudaStream.synchronize()
  }

  const total = scaled(16_000)
  for (const fibers of [16, scaled(4000)]) {
    const copies = atOnce(fibers, Effect.replicateEffect(request, Math.ceil(total / fibers), { discard: true }))
    yield* measure(`round trips in ${fibers} fibers`, copies, total)
  }
})

await Effect.runPromise(Effect.provide(Effect.scoped(program), Gpu))
reply({ series })

/** A large upload or download is queued in pieces, and must still be one operation to every other fiber. */
import { expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { CudaGraph, CudaStream, DeviceBuffer, Kernel, PinnedBuffer } from "effect-cuda"
import { conformance, loadKernels, one, read } from "../support/conformance.js"
import { fork, forkAll, interrupt, isRunning, nextTurn } from "../support/effect.js"
import { stall } from "../support/stall.js"

/** More than a stream's staging slots hold, so that a transfer on a stalled stream stops midway. */
const LENGTH = 14 * 2 ** 20

const filled = (value: number) => new Int32Array(LENGTH).fill(value)

const ends = (array: Int32Array) => [array[0], array.at(-1)]

const someTurns = Effect.replicateEffect(nextTurn, 50)

/** Each way to write makes both ends of the buffer 1 greater, or sets them to 2, where they were 1. */
const setup = Effect.gen(function* () {
  const kernels = yield* loadKernels
  const data = yield* DeviceBuffer.make("i32", LENGTH)
  const twos = yield* DeviceBuffer.from(filled(2))
  const [first, last] = [yield* DeviceBuffer.slice(data, 0, 1), yield* DeviceBuffer.slice(data, LENGTH - 1)]
  const launches = Effect.forEach([first, last], (end) => Kernel.launch(kernels.increment, one, end, 1))
  const prepared = yield* Effect.forEach([first, last], (end) => Kernel.prepare(kernels.increment, one, end, 1))
  const graph = yield* CudaGraph.capture(launches)
  const writes = {
    fill: DeviceBuffer.fill(data, 2),
    copy: DeviceBuffer.copy({ from: twos, to: data }),
    "large upload": DeviceBuffer.upload(data, filled(2)),
    "small uploads": Effect.forEach([first, last], (end) => DeviceBuffer.upload(end, Int32Array.of(2))),
    launches,
    "prepared launches": Kernel.launchPrepared(prepared),
    graph: CudaGraph.launch(graph)
  }
  // The slots are made now, since making them beside a stalled stream could wait for it.
  yield* DeviceBuffer.download(twos)
  return { kernels, data, last, writes, slow: yield* CudaStream.make() }
})

conformance("a large transfer", ({ test }) => {
  test("downloads what the buffer held when it began, whatever another fiber writes", () =>
    Effect.gen(function* () {
      const { data, kernels, slow, writes } = yield* setup
      const array = filled(0)
      for (const [name, write] of Object.entries(writes)) {
        yield* DeviceBuffer.fill(data, 1)
        const resume = yield* stall(kernels, slow)
        const downloading = yield* fork(CudaStream.use(DeviceBuffer.download(data, array), slow))
        yield* someTurns
        const writing = yield* fork(Effect.asVoid<unknown, unknown, never>(write))
        yield* someTurns
        yield* resume
        expect(ends(yield* Fiber.join(downloading)), name).toEqual([1, 1])
        yield* Fiber.join(writing)
        expect(ends(yield* DeviceBuffer.download(data, array)), name).toEqual([2, 2])
      }
    }))

  test("uploads all of the array before another fiber's read or write", () =>
    Effect.gen(function* () {
      const { data, kernels, last, slow, writes } = yield* setup
      const [ones, seen] = [filled(1), yield* PinnedBuffer.make("i32", 1)]
      for (const [name, write] of Object.entries(writes)) {
        yield* DeviceBuffer.fill(data, 7)
        const resume = yield* stall(kernels, slow)
        const uploading = yield* fork(CudaStream.use(DeviceBuffer.upload(data, ones), slow))
        yield* someTurns
        const reading = yield* forkAll([
          read(last),
          Effect.map(DeviceBuffer.download(last, seen), () => [...seen.array])
        ])
        yield* someTurns
        const writing = yield* fork(Effect.asVoid<unknown, unknown, never>(write))
        yield* someTurns
        yield* resume
        yield* Effect.all([Fiber.join(uploading), Fiber.join(writing)])
        expect(yield* Fiber.join(reading), name).toEqual([[1], [1]])
        expect(ends(yield* DeviceBuffer.download(data)), name).toEqual([2, 2])
      }
    }))

  test("lets other readers in while it downloads, and writers once it is interrupted", () =>
    Effect.gen(function* () {
      const { data, kernels, last, slow } = yield* setup
      yield* DeviceBuffer.fill(data, 1)
      const resume = yield* stall(kernels, slow)
      const downloading = yield* fork(CudaStream.use(DeviceBuffer.download(data), slow))
      yield* someTurns
      expect(yield* read(last)).toEqual([1])

      const [abandoned, writing] = [yield* fork(DeviceBuffer.fill(data, 3)), yield* fork(DeviceBuffer.fill(data, 2))]
      yield* someTurns
      expect(isRunning(writing)).toBe(true)
      yield* interrupt(abandoned)
      yield* interrupt(downloading)
      yield* Fiber.join(writing)
      yield* resume
      expect(yield* read(last)).toEqual([2])
    }))

  test("is not torn by a graph that is updated while its launch waits for another buffer", () =>
    Effect.gen(function* () {
      const { data, kernels, slow } = yield* setup
      const other = yield* DeviceBuffer.zeros("i32", LENGTH)
      yield* DeviceBuffer.fill(data, 1)
      const graph = yield* CudaGraph.capture(DeviceBuffer.fill(other, 2))
      const update = CudaGraph.update(graph, DeviceBuffer.fill(data, 2))
      const resume = yield* stall(kernels, slow)
      const download = (buffer: typeof data) =>
        Effect.tap(fork(CudaStream.use(DeviceBuffer.download(buffer), slow)), someTurns)
      const [first, second] = [yield* download(other), yield* download(data)]
      const launching = yield* fork(CudaGraph.launch(graph))
      yield* Effect.all([someTurns, update, interrupt(first), someTurns, resume])
      expect(ends(yield* Fiber.join(second))).toEqual([1, 1])
      yield* Fiber.join(launching)
    }))

  test("does not starve or deadlock copies between two buffers that are always being downloaded", () =>
    Effect.gen(function* () {
      const [a, b] = [yield* DeviceBuffer.zeros("i32", 2 ** 21), yield* DeviceBuffer.zeros("i32", 2 ** 21)]
      const readers = yield* forkAll([a, a, b, b].map((buffer) => Effect.forever(DeviceBuffer.download(buffer))))
      yield* someTurns
      yield* DeviceBuffer.fill(a, 5)
      yield* Fiber.join(yield* forkAll([DeviceBuffer.copy({ from: a, to: b }), DeviceBuffer.copy({ from: b, to: a })]))
      yield* interrupt(readers)
      expect(ends(yield* DeviceBuffer.download(b))).toEqual([5, 5])
    }))
})

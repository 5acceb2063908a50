/** Graphs that are updated in place, and graphs with branches. */
import { expect } from "@effect/vitest"
import { Deferred, Effect, Fiber } from "effect"
import * as fc from "fast-check"
import { CudaGraph, CudaStream, DeviceBuffer, Kernel, PinnedBuffer } from "effect-cuda"
import { contextOf } from "../../src/engine/context/Context.js"
import { conformance, type Kernels, loadKernels, one, onGpu, read, refuses, untyped } from "../support/conformance.js"
import { fork, interrupt, nextTurn } from "../support/effect.js"
import { executableOf, parentsIn } from "../support/graphs.js"
import { stall, untilBlocked } from "../support/stall.js"

type Words = DeviceBuffer.DeviceBuffer<"i32">

conformance("an update", ({ test }) => {
  test("changes scalars, sizes, buffers, copies and fills in place, and leaves queued replays as they were", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const [scratch, log] = [yield* DeviceBuffer.zeros("i32", 4), yield* DeviceBuffer.zeros("i32", 12)]
      const work = (step: number) =>
        Effect.gen(function* () {
          yield* DeviceBuffer.fill(scratch, 10 * step)
          yield* Kernel.launch(kernels.increment, { grid: step, block: 1 }, scratch, 4)
          yield* Kernel.launch(kernels.slowFill, one, yield* DeviceBuffer.slice(scratch, 3), 1, -step, 0)
          yield* DeviceBuffer.copy({ from: scratch, to: yield* DeviceBuffer.slice(log, 4 * step - 4, 4 * step) })
        })
      const graph = yield* CudaGraph.capture(work(1))
      const executable = executableOf(graph)
      const resume = yield* stall(kernels, yield* CudaStream.current)
      yield* CudaGraph.launch(graph)
      for (const step of [2, 3]) yield* Effect.andThen(CudaGraph.update(graph, work(step)), CudaGraph.launch(graph))
      yield* resume
      expect(yield* read(log)).toEqual([11, 10, 10, -1, 21, 21, 20, -2, 31, 31, 31, -3])
      expect(executableOf(graph)).toBe(executable)
    }))

  test("moves to buffers that have the addresses of released ones", () =>
    Effect.gen(function* () {
      const { increment } = yield* loadKernels
      const graph = yield* CudaGraph.capture(Effect.void)
      for (const value of [1, 2, 3]) {
        yield* Effect.scoped(
          Effect.gen(function* () {
            const [data, host] = [yield* DeviceBuffer.make("i32", 1), yield* PinnedBuffer.make("i32", 1)]
            const work = [
              DeviceBuffer.fill(data, value),
              Kernel.launch(increment, one, data, 1),
              DeviceBuffer.copy({ from: data, to: host })
            ]
            yield* CudaGraph.update(graph, Effect.all(work))
            yield* Effect.andThen(CudaGraph.launch(graph), PinnedBuffer.synchronize(host))
            expect(host.array[0]).toBe(value + 1)
          })
        )
      }
    }))

  test("follows a copy or a fill that changes its size, shape or kind of memory", () =>
    Effect.gen(function* () {
      const [source, target] = [yield* DeviceBuffer.from(Int32Array.of(1, 2, 3, 4)), yield* DeviceBuffer.make("i32", 4)]
      const [host, bytes] = [yield* PinnedBuffer.make("i32", 4), yield* DeviceBuffer.reinterpret(target, "u8")]
      host.array.set([5, 6, 7, 8])
      const zero = DeviceBuffer.fill(target, 0)
      const rectangle = (width: number, height: number) =>
        DeviceBuffer.copy2D({ from: source, to: target, width, height, fromPitch: 2, toPitch: 2 })
      const cases = [
        [zero, rectangle(1, 1), "1,0,0,0"],
        [zero, rectangle(2, 1), "1,2,0,0"],
        [zero, rectangle(1, 2), "1,0,3,0"],
        [zero, DeviceBuffer.copy({ from: host, to: target }), "5,6,7,8"],
        [DeviceBuffer.fill(bytes, 255), rectangle(1, 1), "1,-1,-1,-1"],
        [DeviceBuffer.fill(yield* DeviceBuffer.slice(target, 3), 9), rectangle(2, 1), "1,2,-1,9"]
      ] as const
      const graph = yield* CudaGraph.capture(Effect.andThen(zero, rectangle(2, 2)))
      for (const [fill, copy, expected] of cases) {
        yield* Effect.andThen(CudaGraph.update(graph, Effect.andThen(fill, copy)), CudaGraph.launch(graph))
        expect(String(yield* read(target))).toBe(expected)
      }
    }))

  test("that the driver refuses halfway leaves the graph as it was", () =>
    Effect.gen(function* () {
      const [{ increment, slowFill }, data] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 1)]
      const work = (value: number, sharedBytes: number) =>
        Effect.andThen(
          Kernel.launch(slowFill, one, data, 1, value, 0),
          Kernel.launch(increment, { ...one, sharedBytes }, data, 1)
        )
      const graph = yield* CudaGraph.capture(work(10, 0))
      yield* refuses(CudaGraph.update(graph, work(20, 100_000)), "sharedBytes")
      yield* CudaGraph.launch(graph)
      expect(yield* read(data)).toEqual([11])
    }))

  test("that is slow, and interrupted, does not undo a later one", () =>
    Effect.gen(function* () {
      const [{ slowFill }, data] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 1)]
      const work = (value: number, count: number) =>
        Effect.replicateEffect(Kernel.launch(slowFill, one, data, 1, value, 0), count)
      const graph = yield* CudaGraph.capture(work(1, 1))
      const recorded = yield* Deferred.make<void>()
      const slow = yield* fork(
        CudaGraph.update(graph, Effect.andThen(work(2, 3000), Deferred.succeed(recorded, undefined)))
      )
      yield* Effect.all([Deferred.await(recorded), nextTurn, interrupt(slow), CudaGraph.update(graph, work(3, 1))])
      const { jobs } = contextOf(graph.context).core
      while (jobs.size > 0) yield* nextTurn
      yield* CudaGraph.launch(graph)
      expect([graph.size, yield* read(data)]).toEqual([1, [3]])
    }))

  test("of thousands of nodes, and then of one, is made in place", () =>
    Effect.gen(function* () {
      const [{ saxpy }, x, y] = [
        yield* loadKernels,
        yield* DeviceBuffer.from(Float32Array.of(1)),
        yield* DeviceBuffer.zeros("f32", 1)
      ]
      const work = (first: number, rest: number) =>
        Effect.forEach(Array.from({ length: 2100 }), (_, index) =>
          Kernel.launch(saxpy, one, index === 0 ? first : rest, x, y, 1)
        )
      const graph = yield* CudaGraph.capture(work(0, 0))
      const executable = executableOf(graph)
      yield* CudaGraph.update(graph, work(1, 1))
      yield* CudaGraph.update(graph, work(101, 1))
      yield* CudaGraph.launch(graph)
      expect([yield* read(y), executableOf(graph) === executable]).toEqual([[2200], true])
    }))
})

conformance("a capture", ({ test }) => {
  test("can give its effect's result", () =>
    Effect.gen(function* () {
      const forward = Effect.tap(DeviceBuffer.make("i32", 2), (output) => DeviceBuffer.fill(output, 6))
      const { graph, result } = yield* CudaGraph.captureWithResult(forward, { parallel: true })
      yield* CudaGraph.launch(graph)
      expect(yield* read(result)).toEqual([6, 6])
    }))

  test("still works as a callback that is given an index, and refuses a `parallel` that is no boolean", () =>
    Effect.gen(function* () {
      const graphs = yield* Effect.forEach([Effect.void, Effect.void], CudaGraph.capture)
      expect(graphs.map(({ size }) => size)).toEqual([0, 0])
      yield* refuses(CudaGraph.capture(Effect.void, { parallel: untyped("yes") }), "parallel")
    }))
})

const LENGTH = 12

const operation = fc.record({
  kind: fc.constantFrom("fill", "increment", "copy", "kernel copy"),
  from: fc.nat(LENGTH - 3),
  to: fc.nat(LENGTH - 3),
  length: fc.integer({ min: 1, max: 3 })
})

type Operation = typeof operation extends fc.Arbitrary<infer Each> ? Each : never

/** Does the operation to `expected`, and gives the effect that does it to the arena. */
const perform = (
  { increment, slowCopy }: Kernels,
  arena: Words,
  expected: Int32Array,
  { from, kind, length, to }: Operation
) =>
  Effect.gen(function* () {
    const [source, target] = [
      yield* DeviceBuffer.slice(arena, from, from + length),
      yield* DeviceBuffer.slice(arena, to, to + length)
    ]
    if (kind === "fill") {
      expected.fill(100 * from, to, to + length)
      return yield* DeviceBuffer.fill(target, 100 * from)
    }
    if (kind === "increment" || Math.abs(from - to) < length) {
      for (let index = to; index < to + length; index++) expected[index]!++
      return yield* Kernel.launch(increment, { grid: 1, block: length }, target, length)
    }
    expected.copyWithin(to, from, from + length)
    yield* kind === "copy"
      ? DeviceBuffer.copy({ from: source, to: target })
      : Kernel.launch(slowCopy, one, source, target, length, 0)
  })

conformance("a parallel graph", ({ test }) => {
  test("orders only work that touches the same bytes, unless both only read them", () =>
    Effect.gen(function* () {
      const [{ increment, slowCopy }, arena] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 4)]
      const [a, b, c] = yield* Effect.forEach([0, 1, 2], (start) => DeviceBuffer.slice(arena, start, start + 1))
      const work = Effect.all([
        DeviceBuffer.fill(a!, 1),
        Kernel.launch(slowCopy, one, a!, b!, 1, 0),
        DeviceBuffer.copy({ from: a!, to: c! }),
        Kernel.launch(increment, one, a!, 1),
        Kernel.launch(increment, one, yield* DeviceBuffer.slice(arena, 3), 1),
        Kernel.launch(increment, { grid: 1, block: 4 }, arena, 4)
      ])
      const graph = yield* CudaGraph.capture(work, { parallel: true })
      expect(parentsIn(graph)).toEqual([[], [0], [0], [1, 2], [], [1, 2, 3, 4]])
      expect(parentsIn(yield* CudaGraph.capture(work))).toEqual([[], [0], [1], [2], [3], [4]])
      yield* CudaGraph.launch(graph)
      expect(yield* read(arena)).toEqual([3, 2, 2, 2])
    }))

  test("gives the results of one line, for random work on overlapping slices and after updates", () =>
    Effect.gen(function* () {
      const [kernels, arena] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", LENGTH)]
      const expected = new Int32Array(LENGTH)
      const graph = yield* CudaGraph.capture(Effect.void, { parallel: true })
      for (const operations of fc.sample(fc.array(operation, { minLength: 5, maxLength: 16 }), {
        seed: 1,
        numRuns: 30
      })) {
        // The second has the same kinds of node in the same order, so only its edges tell that it must be built anew.
        for (const variant of [operations, operations.map((each) => ({ ...each, from: each.to, to: each.from }))]) {
          yield* CudaGraph.update(
            graph,
            Effect.forEach(variant, (each) => perform(kernels, arena, expected, each))
          )
          yield* CudaGraph.launch(graph)
          expect(yield* read(arena), JSON.stringify(variant)).toEqual([...expected])
        }
      }
    }))

  test("has edges in proportion to its nodes where many reads and many slices meet, and gives the right result", () =>
    Effect.gen(function* () {
      const COUNT = 300
      const { increment, slowCopy } = yield* loadKernels
      const [arena, seen] = [yield* DeviceBuffer.zeros("i32", COUNT), yield* DeviceBuffer.zeros("i32", COUNT)]
      const forEachCell = (buffer: Words, step: (cell: Words) => Effect.Effect<unknown, unknown>) =>
        Effect.forEach([...Array(COUNT).keys()], (index) =>
          Effect.flatMap(DeviceBuffer.slice(buffer, index, index + 1), step)
        )
      const writes = forEachCell(arena, (cell) => Kernel.launch(increment, one, cell, 1))
      const reads = forEachCell(seen, (cell) => Kernel.launch(slowCopy, one, arena, cell, 1, 0))
      const graph = yield* CudaGraph.capture(Effect.all([writes, reads, writes]), { parallel: true })
      expect(parentsIn(graph)!.flat().length).toBeLessThan(2 * graph.size)
      yield* CudaGraph.launch(graph)
      expect([new Set(yield* read(seen)), new Set(yield* read(arena))]).toEqual([new Set([1]), new Set([2])])
    }))

  test("keeps the order of a plain graph that it launches, and the branches of a parallel one", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      const twice = Effect.replicateEffect(Kernel.launch(noop, one), 2)
      const inner = [yield* CudaGraph.capture(twice), yield* CudaGraph.capture(twice, { parallel: true })]
      const outer = yield* CudaGraph.capture(Effect.forEach(inner, CudaGraph.launch), { parallel: true })
      expect(parentsIn(outer)).toEqual([[], [0], [], []])
    }))

  test("sees through a second name for the same memory, and runs in one line with other native code's work", () =>
    Effect.gen(function* () {
      const [{ increment }, data] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 1)]
      const alias = yield* DeviceBuffer.unsafeBorrow(yield* DeviceBuffer.unsafeAddress(data), "i32", 1)
      const work = Effect.andThen(DeviceBuffer.fill(data, 4), Kernel.launch(increment, one, alias, 1))
      expect(parentsIn(yield* CudaGraph.capture(work, { parallel: true }))).toEqual([[], [0]])
      const foreign = CudaStream.unsafeSubmit({}, () => {})
      yield* CudaGraph.launch(yield* CudaGraph.capture(Effect.andThen(work, foreign), { parallel: true }))
      expect(yield* read(data)).toEqual([5])
    }))

  test("with many branches can be replayed until the queue is full, without blocking the thread", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const graph = yield* CudaGraph.capture(Effect.replicateEffect(Kernel.launch(kernels.noop, one), 64), {
        parallel: true
      })
      const resume = yield* stall(kernels, yield* CudaStream.current)
      let queued = 0
      const replays = yield* fork(
        Effect.replicateEffect(
          Effect.map(CudaGraph.launch(graph), () => queued++),
          150
        )
      )
      expect(yield* untilBlocked(() => queued)).toBeLessThan(150)
      yield* Effect.andThen(resume, Fiber.join(replays))
    }))
})

onGpu("a parallel graph", ({ test }) => {
  test("runs its branches at the same time", () =>
    Effect.gen(function* () {
      const [{ slowFill, waitForFlag }, flags] = [yield* loadKernels, yield* DeviceBuffer.zeros("i32", 2)]
      // The first kernel has a bare address, so no edge joins the two. In one line it would run into its time limit.
      const waiter = Kernel.launch(waitForFlag, one, yield* DeviceBuffer.unsafeAddress(flags), 5000)
      const setter = Kernel.launch(slowFill, one, flags, 1, 1, 0)
      yield* CudaGraph.launch(yield* CudaGraph.capture(Effect.andThen(waiter, setter), { parallel: true }))
      expect(yield* read(flags)).toEqual([1, 0])
    }))
})

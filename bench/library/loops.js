/** Small operations, in bursts of `size`. The values are microseconds an operation. */
import * as Effect from "effect/Effect"
import koffi from "koffi"
import { library, mock, ONE_THREAD } from "./built.js"
import { expect, sample } from "./measure.js"

const { CudaGraph, CudaStream, DeviceBuffer, Kernel } = library

export const BLOCK = 256
const ELEMENTS = 1024
export const GRAPH_LAUNCHES = 100
const TEMPORARY_BYTES = 2 ** 20
export const ONE_BLOCK = { grid: 1, block: BLOCK }

/** @typedef {import("./built.js").Step} Step */
/** @typedef {import("./built.js").Work} Work */
/** @typedef {import("effect-cuda").DeviceBuffer.DeviceBuffer<"f32">} Floats */
/** @typedef {import("./built.js").Kernels & { x: Floats, y: Floats, steps: number }} Operands */

/**
 * `setup` gives a burst. Each of a step's launches adds 1 to the first `elements` of y, which is the check.
 * @param {(operands: Operands) => Effect.Effect<Step, import("./built.js").Failure, import("./built.js").Services>} setup
 * @returns {Work}
 */
export const loop =
  (setup, launches = 1, elements = BLOCK) =>
  (kernels, steps) =>
    Effect.gen(function* () {
      const x = yield* DeviceBuffer.from(new Float32Array(ELEMENTS).fill(1))
      const y = yield* DeviceBuffer.make("f32", ELEMENTS)
      const burst = yield* setup({ ...kernels, x, y, steps })
      return ({ count, work }) =>
        Effect.gen(function* () {
          yield* DeviceBuffer.fill(y, 0)
          const times = yield* sample(count, burst, CudaStream.synchronize())
          const result = (yield* DeviceBuffer.download(y)).subarray(0, elements)
          const expected = (count + 1) * steps * launches
          expect(
            result.every((value) => value === expected),
            work
          )
          return { value: times.map((ms) => (ms * 1e3) / steps) }
        })
    })

/** @param {Operands} operands */
export const launchBurst = ({ saxpy, steps, x, y }) =>
  Effect.gen(function* () {
    for (let step = 0; step < steps; step++) yield* Kernel.launch(saxpy, ONE_BLOCK, 1, x, y, BLOCK)
  })

/** Four kernels in turn, each with its own kind of arguments and configuration, made at the call as users make them. */
const mixed = loop(
  ({ saxpy, slowIncrement, spin, steps, twice, x, y }) =>
    Effect.gen(function* () {
      const doubled = yield* DeviceBuffer.make("f32", ELEMENTS)
      const counts = yield* DeviceBuffer.zeros("u32", ELEMENTS)
      return Effect.gen(function* () {
        for (let step = 0; step < steps; step += 4) {
          yield* Kernel.launch(saxpy, Kernel.cover(BLOCK), 1, x, y, BLOCK)
          yield* Kernel.launch(twice, { grid: [4, 1], block: [BLOCK, 1, 1] }, y, doubled, ELEMENTS)
          yield* Kernel.launch(slowIncrement, { grid: 2, block: 128, sharedBytes: 1024 }, counts, counts, BLOCK, 0)
          yield* Kernel.launch(spin, { grid: [1, 2], block: [8, 4] }, 0)
        }
      })
    }),
  1 / 4
)

/**
 * Bursts of the driver's launch with nothing around it: no check, and arguments that are packed once.
 * @param {(launch: () => unknown, steps: number) => Step} burst
 */
const bareLoop = (burst) =>
  loop((operands) =>
    Effect.gen(function* () {
      if (mock) return launchBurst(operands)
      const { saxpy, steps, x, y } = operands
      const driver = koffi.load(process.env.EFFECT_CUDA_LIBRARY || "libcuda.so.1")
      const launch = driver.func("int cuLaunchKernelEx(int64_t, int64_t, int64_t, int64_t)")
      // Words 0 to 6 are a CUlaunchConfig, 8 to 11 the arguments, and 12 to 15 point to those.
      const words = new BigUint64Array(new ArrayBuffer(128))
      const base = koffi.address(words)
      new Uint32Array(words.buffer).set([1, 1, 1, BLOCK, 1, 1])
      words[4] = (yield* CudaStream.current).handle
      words.set([0n, yield* DeviceBuffer.unsafeAddress(x), yield* DeviceBuffer.unsafeAddress(y), BigInt(BLOCK)], 8)
      new Float32Array(words.buffer, 64)[0] = 1
      words.set([base + 64n, base + 72n, base + 80n, base + 88n], 12)
      const [config, fn] = [Number(base), Number(saxpy.handle)]
      // The result keeps the block and the library alive.
      return Effect.as(
        burst(() => launch(config, fn, config + 96, 0), steps),
        [words, driver]
      )
    })
  )

/** @param {boolean} waitEach */
const graphLoop = (waitEach) =>
  loop(
    (operands) =>
      Effect.map(CudaGraph.capture(launchBurst({ ...operands, steps: GRAPH_LAUNCHES })), (graph) =>
        Effect.gen(function* () {
          for (let step = 1; step <= operands.steps; step++) {
            yield* CudaGraph.launch(graph)
            if (waitEach || step === operands.steps) yield* CudaStream.synchronize()
          }
        })
      ),
    GRAPH_LAUNCHES
  )

/**
 * Waits for kernels of `size` milliseconds. Lateness is the time from launch to wake-up less the kernel's own, so it
 * includes the launch.
 * @type {Work}
 */
const longWait = ({ spin }, size) =>
  Effect.succeed(({ count }) =>
    Effect.gen(function* () {
      yield* Kernel.launch(spin, ONE_THREAD, 0)
      yield* CudaStream.synchronize()
      const cpu = []
      const late = []
      for (let index = 0; index < count; index++) {
        // The kernels end at different points between two ticks of a timer.
        const ms = size + index / count
        const [before, start] = [process.cpuUsage(), performance.now()]
        yield* Kernel.launch(spin, ONE_THREAD, Math.round(ms * 1e6))
        yield* CudaStream.synchronize()
        const [elapsed, { system, user }] = [performance.now() - start, process.cpuUsage(before)]
        cpu.push((user + system) / elapsed / 10)
        late.push(elapsed - ms)
      }
      return { cpu, late }
    })
  )

/** @type {Record<string, Work>} */
export const loops = {
  launch: loop((operands) => Effect.succeed(launchBurst(operands))),
  "launch-mixed": mixed,
  prepared: loop(({ saxpy, steps, x, y }) =>
    Effect.map(Effect.replicateEffect(Kernel.prepare(saxpy, ONE_BLOCK, 1, x, y, BLOCK), steps), Kernel.launchPrepared)
  ),
  "launch-wait": loop(({ saxpy, steps, x, y }) =>
    Effect.succeed(
      Effect.gen(function* () {
        for (let step = 0; step < steps; step++) {
          yield* Kernel.launch(saxpy, ONE_BLOCK, 1, x, y, BLOCK)
          yield* CudaStream.synchronize()
        }
      })
    )
  ),
  graph: graphLoop(false),
  "graph-wait": graphLoop(true),
  "round-trip": loop(
    ({ saxpy, steps, x, y }) => {
      const [ones, result] = [new Float32Array(ELEMENTS).fill(1), new Float32Array(ELEMENTS)]
      const covering = Kernel.cover(ELEMENTS, BLOCK)
      return Effect.succeed(
        Effect.gen(function* () {
          for (let step = 0; step < steps; step++) {
            yield* DeviceBuffer.upload(x, ones)
            yield* Kernel.launch(saxpy, covering, 1, x, y, ELEMENTS)
            yield* DeviceBuffer.download(y, result)
          }
        })
      )
    },
    1,
    ELEMENTS
  ),
  temporary: loop(
    ({ steps }) =>
      Effect.succeed(
        Effect.gen(function* () {
          for (let step = 0; step < steps; step++) {
            yield* DeviceBuffer.withTemporary("u8", TEMPORARY_BYTES, () => Effect.void)
          }
        })
      ),
    0
  ),
  "ffi-floor": bareLoop((launch, steps) =>
    Effect.sync(() => {
      for (let step = 0; step < steps; step++) launch()
    })
  ),
  "effect-floor": bareLoop((launch, steps) =>
    Effect.gen(function* () {
      for (let step = 0; step < steps; step++) yield* Effect.sync(launch)
    })
  ),
  "bracket-floor": loop(
    ({ steps }) =>
      Effect.succeed(
        Effect.gen(function* () {
          for (let step = 0; step < steps; step++)
            yield* Effect.acquireUseRelease(
              Effect.void,
              () => Effect.void,
              () => Effect.void
            )
        })
      ),
    0
  ),
  "long-wait": longWait
}

/**
 * Small requests beside 200 ms kernels, while other fibers lock and unlock host memory and make streams. It prints the
 * slowest request, in milliseconds.
 */
import * as Effect from "effect/Effect"
import { Gpu, library, loadKernels, mock, ONE_THREAD } from "./built.js"
import { expect, reply } from "./measure.js"

const { CudaStream, DeviceBuffer, Kernel, PinnedBuffer } = library

const KERNEL_MS = mock ? 1 : 200
const KERNELS = 8
const PAUSE_MS = 1
const MIB = 2 ** 20

const program = Effect.gen(function* () {
  const { spin, twice } = yield* loadKernels
  const host = new Float32Array(1024).fill(1)
  const request = Effect.scoped(
    Effect.gen(function* () {
      const x = yield* DeviceBuffer.from(host)
      const y = yield* DeviceBuffer.make("f32", host.length)
      yield* Kernel.launch(twice, Kernel.cover(host.length), x, y, host.length)
      expect((yield* DeviceBuffer.download(y))[0] === 2, "a request")
    })
  )
  const pin = PinnedBuffer.make("u8", MIB)
  const borrow = PinnedBuffer.withTemporary("u8", MIB, () => Effect.void)
  /** @param {number} count */
  const makeStreams = (count) => Effect.replicateEffect(CudaStream.make(), count)
  // Code is slow the first time that it runs. The warm-up has few streams at once, so the driver gains no room by it.
  yield* Effect.replicateEffect(request, mock ? 1 : 3000, { discard: true })
  yield* Effect.replicateEffect(Effect.scoped(Effect.all([pin, borrow, makeStreams(8)])), mock ? 1 : 30)

  /** @type {Array<number>} */
  const times = []
  let due = Infinity
  // A request is timed from when it was due, so that a stall during the pause before it counts too.
  const timedRequest = Effect.map(request, () => {
    times.push(performance.now() - due)
    due = performance.now() + PAUSE_MS
  })
  /** @type {(step: import("./built.js").Step, pauseMs: number) => import("./built.js").Step} */
  const keepDoing = (step, pauseMs) => Effect.forever(Effect.andThen(Effect.scoped(step), Effect.sleep(pauseMs)))
  const slowKernel = Effect.andThen(Kernel.launch(spin, ONE_THREAD, KERNEL_MS * 1e6), CudaStream.synchronize())
  const kernels = CudaStream.isolated(Effect.replicateEffect(slowKernel, KERNELS))
  const others = [
    keepDoing(pin, 10),
    keepDoing(borrow, 10),
    keepDoing(makeStreams(100), 50),
    keepDoing(timedRequest, PAUSE_MS)
  ]
  due = performance.now()
  // The others end only by failing, and that fails the run.
  yield* Effect.raceFirst(kernels, Effect.all(others, { concurrency: "unbounded" }))
  return [...times, performance.now() - due]
})

const times = await Effect.runPromise(Effect.provide(Effect.scoped(program), Gpu))
reply({ series: { slowest: [Math.max(...times)], later: [Math.max(...times.slice(1))], requests: [times.length] } })

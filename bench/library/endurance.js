/** Long runs that must leave memory flat. A series holds a reading after warming up, and one after each tenth. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Metric from "effect/Metric"
import { library, ONE_THREAD } from "./built.js"
import { launchBurst } from "./loops.js"
import { collect, expect } from "./measure.js"

const { CudaContext, CudaMetrics, CudaStream, DeviceBuffer, Kernel } = library

const MIB = 2 ** 20
const LENGTH = 256
const PARTS = 10
const WARM_UP_PARTS = 2

/** @typedef {import("./built.js").Work} Work */

const reading = Effect.gen(function* () {
  yield* CudaStream.synchronize()
  yield* Effect.repeatN(collect, 1)
  const { free, total } = yield* CudaContext.memoryInfo(yield* CudaContext.CudaContext)
  const { external, heapUsed, rss } = process.memoryUsage()
  const { value: resources } = yield* Metric.value(CudaMetrics.liveResources)
  return { heap: (heapUsed + external) / MIB, resident: rss / MIB, device: (total - free) / MIB, resources }
})

/** @param {import("./built.js").Step} part */
const watch = (part) =>
  Effect.gen(function* () {
    const all = yield* Effect.replicateEffect(Effect.zipRight(part, reading), WARM_UP_PARTS + PARTS)
    const readings = all.slice(WARM_UP_PARTS - 1)
    const names = /** @type {const} */ (["heap", "resident", "device", "resources"])
    return Object.fromEntries(names.map((name) => [name, readings.map((one) => one[name])]))
  })

/** `size` launches, with a wait only after each tenth. @type {Work} */
const launches = ({ saxpy }, size) =>
  Effect.succeed(() =>
    Effect.gen(function* () {
      const x = yield* DeviceBuffer.from(new Float32Array(LENGTH).fill(1))
      const y = yield* DeviceBuffer.zeros("f32", LENGTH)
      const steps = size / PARTS
      const series = yield* watch(launchBurst({ saxpy, x, y, steps }))
      expect(
        (yield* DeviceBuffer.download(y)).every((value) => value === steps * (WARM_UP_PARTS + PARTS)),
        "launches"
      )
      return series
    })
  )

/** `size` jobs, each with a scope and a buffer. Every tenth is interrupted with its kernel in flight. @type {Work} */
const jobs = ({ saxpy, spin }, size) =>
  Effect.gen(function* () {
    const x = yield* DeviceBuffer.from(new Float32Array(LENGTH).fill(1))
    /** @type {(id: number, launched: import("./built.js").Step) => import("./built.js").Step} */
    const job = (id, launched) =>
      Effect.scoped(
        Effect.gen(function* () {
          const y = yield* DeviceBuffer.zeros("f32", LENGTH)
          yield* Kernel.launch(saxpy, Kernel.cover(LENGTH), id, x, y, LENGTH)
          yield* launched
          expect((yield* DeviceBuffer.download(y)).at(-1) === id, "a job")
        })
      )
    /** @param {number} id */
    const interrupted = (id) =>
      Effect.gen(function* () {
        const launched = yield* Deferred.make()
        const slow = Effect.zipRight(Kernel.launch(spin, ONE_THREAD, 50_000), Deferred.succeed(launched, undefined))
        // A job that wins the race with its interruption still has to be interrupted.
        const fiber = yield* Effect.fork(Effect.zipRight(job(id, slow), Effect.never))
        yield* Deferred.await(launched)
        expect(Exit.isInterrupted(yield* Fiber.interrupt(fiber)), "an interrupted job")
      })
    const ids = Array.from({ length: size / PARTS }, (_, id) => id)
    /** @param {number} id */
    const one = (id) => (id % 10 === 0 ? interrupted(id) : job(id, Effect.void))
    return () => watch(Effect.forEach(ids, one, { concurrency: 8, discard: true }))
  })

/** @type {Record<string, Work>} */
export const endurance = { launches, jobs }

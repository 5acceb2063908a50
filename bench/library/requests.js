/** An ordinary request of `size` bytes, written as the README writes it. The values are microseconds a request. */
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { library, mock } from "./built.js"
import { expect, sample } from "./measure.js"

const { CudaStream, DeviceBuffer, Kernel, PinnedBuffer } = library

/** @typedef {import("./built.js").Step} Step */
/** @typedef {import("./built.js").Work} Work */
/** @typedef {(twice: import("./built.js").Kernels["twice"], host: Float32Array) => Step} Request */

/**
 * A burst is long enough to include its share of garbage collection. bench/peers/contestant.py has the same rule.
 * @param {number} bytes
 */
const burstLength = (bytes) => (mock ? 3 : Math.max(3, Math.min(1000, Math.floor(2 ** 27 / bytes))))

/** @param {Float32Array} result */
const check = (result) => expect(result[0] === 2 && result[result.length - 1] === 2, "a request")

/** @type {Request} */
const ordinary = (twice, host) =>
  Effect.scoped(
    Effect.gen(function* () {
      const x = yield* DeviceBuffer.from(host)
      const y = yield* DeviceBuffer.make("f32", host.length)
      yield* Kernel.launch(twice, Kernel.cover(host.length), x, y, host.length)
      check(yield* DeviceBuffer.download(y))
    })
  )

/** @type {Request} */
const isolated = (twice, host) => CudaStream.isolated(ordinary(twice, host))

/**
 * It starts from the same array as the others, so the input is still copied once on the host.
 * @type {Request}
 */
const lent = (twice, host) =>
  Effect.scoped(
    Effect.gen(function* () {
      const x = yield* DeviceBuffer.make("f32", host.length)
      const y = yield* DeviceBuffer.make("f32", host.length)
      yield* DeviceBuffer.uploadWith(x, (array) => Effect.sync(() => array.set(host)))
      yield* Kernel.launch(twice, Kernel.cover(host.length), x, y, host.length)
      yield* DeviceBuffer.downloadWith(y, (array) => Effect.sync(() => check(array)))
    })
  )

/**
 * A scope with one finalizer, and none of this library's code.
 * @type {Request}
 */
const scopeAlone = () => Effect.scoped(Effect.flatMap(Effect.scope, (scope) => Scope.addFinalizer(scope, Effect.void)))

/** @type {(step: Step, count: number, concurrency: number) => Step} */
const repeat = (step, count, concurrency) => {
  if (concurrency > 1) return Effect.replicateEffect(step, count, { concurrency, discard: true })
  return Effect.gen(function* () {
    for (let index = 0; index < count; index++) yield* step
  })
}

/** @type {(request: Request, concurrency?: number) => Work} */
const bursts =
  (request, concurrency = 1) =>
  ({ twice }, size) =>
    Effect.sync(() => {
      const length = Math.max(burstLength(size), mock ? 0 : concurrency)
      const burst = repeat(request(twice, new Float32Array(size / 4).fill(1)), length, concurrency)
      return ({ count }) =>
        Effect.map(sample(count, burst), (times) => ({ value: times.map((ms) => (ms * 1e3) / length) }))
    })

/** @type {Record<string, Work>} */
export const requests = {
  request: bursts(ordinary),
  "request-isolated": bursts(isolated),
  "request-lent": bursts(lent),
  "request-64": bursts(ordinary, 64),
  "request-64-isolated": bursts(isolated, 64),
  "request-4000": bursts(ordinary, 4000),
  "request-4000-isolated": bursts(isolated, 4000),
  scope: bursts(scopeAlone),
  "scope-64": bursts(scopeAlone, 64),
  "scope-4000": bursts(scopeAlone, 4000),
  "pinned-loan": bursts((_, host) => PinnedBuffer.withTemporary("f32", host.length, () => Effect.void))
}

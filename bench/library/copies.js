/** Copies of `size` bytes, timed to their completion on the device. */
import * as Effect from "effect/Effect"
import { library } from "./built.js"
import { collect, expect, fillPattern, hasPattern, sample } from "./measure.js"

const { CudaStream, DeviceBuffer, PinnedBuffer } = library

/** @typedef {import("./built.js").Work} Work */
/** @typedef {import("effect-cuda").DeviceBuffer.DeviceBuffer<"u32">} Words */

/** @type {(buffer: Words, host: Uint32Array | import("effect-cuda").PinnedBuffer.PinnedBuffer<"u32">) => import("./built.js").Step} */
export const uploadAndWait = (buffer, host) =>
  Effect.zipRight(DeviceBuffer.upload(buffer, host), CudaStream.synchronize())

/** Copy threads start on demand and join in once they are up. */
export const letThreadsStart = Effect.sleep(300)

/**
 * The values are GB/s. To verify, the destination is cleared first and compared afterwards.
 * @type {(direction: "up" | "down" | "new", pinned: boolean) => Work}
 */
const copy = (direction, pinned) => (_, size) =>
  Effect.gen(function* () {
    const buffer = yield* DeviceBuffer.make("u32", size / 4)
    const host = pinned ? yield* PinnedBuffer.make("u32", size / 4) : new Uint32Array(size / 4)
    const array = fillPattern(host instanceof Uint32Array ? host : host.array)
    const [up, down] = [uploadAndWait(buffer, host), DeviceBuffer.download(buffer, host)]
    yield* up
    yield* letThreadsStart
    return ({ count, verify, work }) =>
      Effect.gen(function* () {
        let result = array
        const fresh = Effect.map(DeviceBuffer.download(buffer), (made) => (result = made))
        if (verify && direction === "up") yield* DeviceBuffer.fill(buffer, 0)
        if (verify && direction === "down") array.fill(0)
        // As for the peers, freeing the arrays is not timed.
        const times = yield* sample(
          count,
          { up, down, new: fresh }[direction],
          direction === "new" ? collect : Effect.void
        )
        if (verify && direction === "up") yield* down
        if (verify) expect(hasPattern(result), work)
        return { value: times.map((ms) => size / ms / 1e6) }
      })
  })

/**
 * Microseconds for copies from 1 KiB up to `size`, as series named "up BYTES" and "down BYTES".
 * @type {Work}
 */
const sweep = (_, size) =>
  Effect.succeed(({ count }) =>
    Effect.gen(function* () {
      const whole = yield* DeviceBuffer.zeros("u32", size / 4)
      const source = fillPattern(new Uint32Array(size / 4))
      const target = new Uint32Array(size / 4)
      yield* uploadAndWait(whole, source)
      yield* letThreadsStart
      /** @type {Record<string, Array<number>>} */
      const series = {}
      for (let bytes = 1024, last = false; !last; bytes = Math.min(4 * bytes, size)) {
        last = bytes === size
        const buffer = yield* DeviceBuffer.slice(whole, 0, bytes / 4)
        const [from, to] = [source.subarray(0, bytes / 4), target.subarray(0, bytes / 4).fill(0)]
        const repeats = Math.ceil(Math.max(count, Math.min(100 * count, size / bytes / 4)))
        yield* DeviceBuffer.fill(buffer, 0)
        series[`up ${bytes}`] = (yield* sample(repeats, uploadAndWait(buffer, from))).map((ms) => ms * 1e3)
        series[`down ${bytes}`] = (yield* sample(repeats, DeviceBuffer.download(buffer, to))).map((ms) => ms * 1e3)
        expect(hasPattern(to), `a copy of ${bytes} bytes`)
      }
      return series
    })
  )

/** @type {Record<string, Work>} */
export const copies = {
  upload: copy("up", false),
  download: copy("down", false),
  "download-new": copy("new", false),
  "pinned-upload": copy("up", true),
  "pinned-download": copy("down", true),
  sweep
}

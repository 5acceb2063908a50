/** Upload, compute and download of `count` items of `size` bytes, overlapped and not. The values are milliseconds. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { library, mock } from "./built.js"
import { letThreadsStart, uploadAndWait } from "./copies.js"
import { collect, expect, fillPattern, hasPattern, median, sample } from "./measure.js"

const { CudaContext, CudaEvent, CudaStream, Device, DeviceBuffer, Kernel, PinnedBuffer, Pipeline } = library

/** One slot for each stage, and one that is being handed over. */
const DEPTH = 4
const BLOCK = 256

/** @typedef {import("./built.js").Step} Step */
/** @typedef {import("./built.js").Work} Work */
/** @typedef {import("./copies.js").Words} Words */

/**
 * A compute stage that takes as long as the mean of the two copies. It fills the device, so that two cannot overlap.
 * @param {import("./built.js").Kernels} kernels
 * @param {{ input: Words, output: Words }} buffers
 * @param {{ upload: number, download: number }} copies
 */
const balance = ({ slowIncrement }, { input, output }, copies) =>
  Effect.gen(function* () {
    const { device } = yield* CudaContext.CudaContext
    const processors = yield* Device.getAttribute(device, "multiprocessorCount")
    const threads = yield* Device.getAttribute(device, "maxThreadsPerMultiprocessor")
    const config = { grid: mock ? 1 : processors * Math.floor(threads / BLOCK), block: BLOCK }
    const nanoseconds = Math.round(((copies.upload + copies.download) / 2) * 1e6)
    /** @type {(from: Words, to: Words) => Effect.Effect<void, import("./built.js").Failure>} */
    const compute = (from, to) => Kernel.launch(slowIncrement, config, from, to, from.length, nanoseconds)
    const kernel = yield* onDevice(compute(input, output))
    return { compute, stages: { upload: [copies.upload], kernel: [kernel], download: [copies.download] } }
  })

/** Milliseconds on the device, which leave out how late the host wakes. @param {Step} queue */
const onDevice = (queue) =>
  Effect.map(Effect.replicateEffect(CudaEvent.timed(queue), 5), (runs) =>
    median(runs.map(([duration]) => Duration.toMillis(duration)))
  )

/** @param {Step} step */
const timeOnce = (step) => Effect.map(Effect.timed(step), ([duration]) => [Duration.toMillis(duration)])

/** Each item carries its number in its first element. @type {(result: Uint32Array, item: number) => void} */
const expectItem = (result, item) => expect(result[0] === item + 1 && result.at(-1) === result.length + 1, "an item")

/** @type {Work} */
const ring = (kernels, size) =>
  Effect.gen(function* () {
    const makeSlot = Effect.all({
      source: Effect.tap(PinnedBuffer.make("u32", size / 4), ({ array }) => void fillPattern(array)),
      input: DeviceBuffer.make("u32", size / 4),
      output: DeviceBuffer.make("u32", size / 4),
      target: PinnedBuffer.make("u32", size / 4)
    })
    const first = yield* makeSlot
    const slots = [first, ...(yield* Effect.replicateEffect(makeSlot, DEPTH - 1))]
    const { compute, stages } = yield* balance(kernels, first, {
      upload: yield* onDevice(DeviceBuffer.copy({ from: first.source, to: first.input })),
      download: yield* onDevice(DeviceBuffer.copy({ from: first.output, to: first.target }))
    })
    /** @param {typeof first} slot */
    const queue = ({ input, output, source, target }) =>
      Effect.gen(function* () {
        yield* DeviceBuffer.copy({ from: source, to: input })
        yield* compute(input, output)
        yield* DeviceBuffer.copy({ from: output, to: target })
      })
    /** @type {(item: number, slot: typeof first) => Step} */
    const run = (item, slot) =>
      Effect.gen(function* () {
        slot.source.array[0] = item
        yield* queue(slot)
        yield* PinnedBuffer.synchronize(slot.target)
        expectItem(slot.target.array, item)
      })
    return ({ count, verify }) =>
      Effect.gen(function* () {
        const items = Array.from({ length: count }, (_, item) => item)
        // Locking pages is slow and is done once, so the ring is handed slots that exist.
        const free = [...slots]
        const setup = Effect.sync(() => free.pop() ?? first)
        const overlapped = Stream.fromIterable(items).pipe(Pipeline.ring({ depth: DEPTH, setup, run }))
        const bothWays = [
          DeviceBuffer.copy({ from: first.source, to: first.input }),
          DeviceBuffer.copy({ from: first.output, to: first.target })
        ].map((copy) => CudaStream.isolated(Effect.replicateEffect(copy, count)))
        const series = {
          // The bus is the limit where it cannot carry both directions at full speed.
          copiesOnly: yield* timeOnce(Effect.all(bothWays, { concurrency: 2 })),
          pipelined: yield* timeOnce(Stream.runDrain(overlapped)),
          serial: yield* timeOnce(Effect.forEach(items, (item) => run(item, first))),
          queued: yield* timeOnce(Effect.andThen(Effect.replicateEffect(queue(first), count), CudaStream.synchronize()))
        }
        if (verify)
          expect(
            slots.every(({ target }) => hasPattern(target.array.subarray(1), 2)),
            "the ring"
          )
        return { ...series, ...stages }
      })
  })

/** @type {Work} */
const map = (kernels, size) =>
  Effect.gen(function* () {
    const array = fillPattern(new Uint32Array(size / 4))
    const [input, output] = [yield* DeviceBuffer.from(array), yield* DeviceBuffer.zeros("u32", array.length)]
    yield* letThreadsStart
    const { compute, stages } = yield* balance(
      kernels,
      { input, output },
      {
        upload: median(yield* sample(5, uploadAndWait(input, array))),
        download: median(yield* sample(5, DeviceBuffer.download(output)))
      }
    )
    const one = DeviceBuffer.upload(input, array).pipe(
      Effect.zipRight(compute(input, output)),
      Effect.zipRight(DeviceBuffer.download(output))
    )
    const overlap = Pipeline.map({ input: "u32", output: "u32", maxLength: array.length, depth: DEPTH, compute })
    return ({ count, verify }) =>
      Effect.gen(function* () {
        const items = Stream.fromIterable(Array.from({ length: count }, () => array))
        /** @type {Uint32Array} */
        let last = array
        /** @param {Uint32Array} result */
        const consume = (result) => Effect.sync(() => expectItem((last = result), 1))
        yield* collect
        const pipelined = yield* timeOnce(Stream.runForEach(overlap(items), consume))
        if (verify) expect(hasPattern(last, 1), "Pipeline.map")
        yield* collect
        const serial = yield* timeOnce(Effect.replicateEffect(Effect.flatMap(one, consume), count))
        return { pipelined, serial, ...stages }
      })
  })

/** @type {Record<string, Work>} */
export const pipelines = { ring, map }

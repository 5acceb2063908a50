/** Other native code's stream capture, in the mode that the CUDA runtime and PyTorch use by default. */
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { CudaContext, CudaEvent, CudaGraph, CudaStream, DeviceBuffer, Driver, Kernel, PinnedBuffer } from "effect-cuda"
import { CaptureMode } from "../../src/native/cuda/constants.js"
import type { Out } from "../../src/native/ffi/signature.js"
import { conformance, fails, loadKernels, one, rawCalls, read } from "../support/conformance.js"

/** Runs the effect while a global-mode capture is open, and gives the status with which that capture ends. */
const duringCapture = <E, R>(effect: Effect.Effect<unknown, E, R>) =>
  Effect.gen(function* () {
    const [api, stream] = [yield* rawCalls, Number((yield* CudaStream.make()).handle)]
    const graph: Out = [0]
    let status = -1
    const end = Effect.sync(() => {
      status = api.cuStreamEndCapture(stream, graph)
      if (status === 0) api.cuGraphDestroy(graph[0])
    })
    expect(api.cuStreamBeginCapture_v2(stream, CaptureMode.global)).toBe(0)
    yield* Effect.ensuring(effect, end)
    return status
  })

conformance("another library's capture", ({ test }) => {
  test("survives our work, from loading to releasing", () =>
    Effect.gen(function* () {
      const context = yield* CudaContext.CudaContext
      const work = Effect.gen(function* () {
        const { increment } = yield* loadKernels
        const [data, host] = [yield* DeviceBuffer.from(Int32Array.of(1)), yield* PinnedBuffer.make("i32", 1)]
        const add = Kernel.launch(increment, one, data, 1)
        yield* Effect.scoped(DeviceBuffer.zeros("u8", 2 ** 27))
        yield* CudaStream.isolated(CudaEvent.timed(add))
        yield* CudaGraph.launch(yield* CudaGraph.capture(add))
        yield* CudaStream.query(yield* CudaStream.current)
        yield* DeviceBuffer.download(data, host)
        yield* CudaContext.trimMemory(context)
        expect([host.array[0], yield* read(data)]).toEqual([3, [3]])
      })
      expect(yield* duringCapture(Effect.scoped(work))).toBe(0)
    }))

  test("finds its thread's capture mode as it left it", () =>
    Effect.gen(function* () {
      const library = yield* Effect.flatMap(Driver.Driver, ({ backend }) => Effect.promise(() => backend.load()))
      const swap = (mode: number) => {
        const cell = Int32Array.of(mode)
        expect(library.api.cuThreadExchangeStreamCaptureMode(library.addressOf(cell.buffer))).toBe(0)
        return cell[0]!
      }
      const original = swap(CaptureMode.threadLocal)
      yield* Effect.scoped(Effect.flatMap(DeviceBuffer.zeros("i32", 1), read))
      expect(swap(original)).toBe(CaptureMode.threadLocal)
    }))

  test("cannot survive a wait for the whole context, which says so", () =>
    Effect.gen(function* () {
      const waiting = CudaContext.synchronize(yield* CudaContext.CudaContext)
      expect(yield* duringCapture(fails(waiting, "UnsupportedOperation", { code: 900 }))).toBe(901)
      yield* waiting
    }))
})

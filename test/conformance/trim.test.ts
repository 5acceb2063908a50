/** A query alone does not let a pool return memory, so each way in which a free can be seen to end is tried. */
import { expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { CudaContext, CudaEvent, CudaStream, DeviceBuffer } from "effect-cuda"
import { contextOf } from "../../src/engine/context/Context.js"
import { conformance, fails, loadKernels } from "../support/conformance.js"
import { fork, isRunning, nextTurn } from "../support/effect.js"
import { stall } from "../support/stall.js"

const BYTES = 2 ** 28

/** Other processes share the device, so this reads what the context's own pool holds. */
const keptBytes = Effect.map(CudaContext.CudaContext, (context) => contextOf(context).core.allocator.unusedBytes())

const useAndRelease = DeviceBuffer.withTemporary("u8", BYTES, (buffer) => DeviceBuffer.fill(buffer, 1))

const trim = Effect.flatMap(CudaContext.CudaContext, CudaContext.trimMemory)

const waits = {
  "no wait": Effect.void,
  "a wait for the stream": CudaStream.synchronize(),
  "a wait for the context": Effect.flatMap(CudaContext.CudaContext, CudaContext.synchronize),
  "a wait for an event": CudaEvent.timed(Effect.void)
}

const streams = {
  "the context's stream": <A, E, R>(work: Effect.Effect<A, E, R>) => work,
  "a stream that is still open": <A, E, R>(work: Effect.Effect<A, E, R>) =>
    Effect.flatMap(CudaStream.make(), (stream) => CudaStream.use(work, stream)),
  "a stream that has closed": <A, E, R>(work: Effect.Effect<A, E, R>) => CudaStream.isolated(work),
  "a borrowed stream": <A, E, R>(work: Effect.Effect<A, E, R>) =>
    Effect.flatMap(CudaStream.unsafeBorrow(0n), (stream) => CudaStream.use(work, stream))
}

conformance("trimming", ({ test }) => {
  test("gives released memory back to the device", () =>
    Effect.gen(function* () {
      yield* useAndRelease
      expect(yield* keptBytes).toBeGreaterThanOrEqual(BYTES)
      yield* CudaContext.trimMemory(yield* CudaContext.CudaContext)
      expect(yield* keptBytes).toBe(0)
    }))

  for (const [where, on] of Object.entries(streams)) {
    test(`gives back what was freed on ${where}, after any wait`, () =>
      Effect.gen(function* () {
        for (const [name, wait] of Object.entries(waits)) {
          yield* on(Effect.andThen(useAndRelease, Effect.asVoid<unknown, unknown, CudaContext.CudaContext>(wait)))
          yield* trim
          expect(yield* keptBytes, name).toBe(0)
        }
      }))
  }

  test("gives back the last small buffer too", () =>
    Effect.gen(function* () {
      for (const on of [streams["the context's stream"], streams["a stream that has closed"]]) {
        yield* on(Effect.andThen(Effect.scoped(DeviceBuffer.zeros("u8", 16)), CudaStream.synchronize()))
        yield* trim
        expect(yield* keptBytes).toBe(0)
      }
    }))

  test("does not wait for work that came after a free which is done", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      for (const wait of Object.values(waits).slice(1)) {
        yield* useAndRelease
        yield* wait
        const resume = yield* stall(kernels, yield* CudaStream.current)
        yield* trim
        expect(yield* keptBytes).toBe(0)
        yield* resume
      }
    }))

  test("waits for the work that still uses a released buffer", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      yield* useAndRelease
      const resume = yield* stall(kernels, yield* CudaStream.current)
      yield* useAndRelease
      const trimming = yield* fork(trim)
      yield* Effect.replicateEffect(nextTurn, 20)
      expect(isRunning(trimming)).toBe(true)
      yield* resume
      yield* Fiber.join(trimming)
      expect(yield* keptBytes).toBe(0)
    }))

  test("is not needed for OutOfMemory to name the device's total", () =>
    Effect.gen(function* () {
      const { totalMemory } = (yield* CudaContext.CudaContext).device
      yield* fails(DeviceBuffer.make("u8", 2 * totalMemory), "OutOfMemory", {
        requestedBytes: 2 * totalMemory,
        message: expect.stringMatching(new RegExp(`total of ${totalMemory}\\. Work in smaller pieces`))
      })
    }))
})

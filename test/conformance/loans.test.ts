/** Page-locked memory that is lent for one effect, and then lent again. */
import { randomBytes } from "node:crypto"
import { promisify } from "node:util"
import { gunzipSync, gzip } from "node:zlib"
import { expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { CudaContext, CudaGraph, CudaStream, DeviceBuffer, PinnedBuffer } from "effect-cuda"
import { pinnedRange } from "../../src/engine/memory/pinned.js"
import { conformance, fails, loadKernels, manualScope, read, refuses, untyped } from "../support/conformance.js"
import { fork, interrupt, nextTurn } from "../support/effect.js"
import { stall } from "../support/stall.js"

const addressOf = (buffer: PinnedBuffer.PinnedBuffer) => pinnedRange(buffer).raw

const addressOfNextLoan = PinnedBuffer.withTemporary("i32", 4, (buffer) => Effect.succeed(addressOf(buffer)))

const uploadAll = (buffer: DeviceBuffer.DeviceBuffer<"i32">, value: number) =>
  DeviceBuffer.uploadWith(buffer, (array) => Effect.sync(() => void array.fill(value)))

conformance("a loan", ({ test }) => {
  test("carries data up and down at every size, and gives the callbacks' results", () =>
    Effect.gen(function* () {
      for (const length of [0, 1, 16_384, 16_385, 300_001]) {
        const buffer = yield* DeviceBuffer.make("i32", length)
        const source = Int32Array.from({ length }, (_, index) => index - length)
        const filled = yield* DeviceBuffer.uploadWith(buffer, (array) =>
          Effect.sync(() => (array.set(source), array.length))
        )
        const copy = yield* DeviceBuffer.downloadWith(buffer, (array) => Effect.succeed(array.slice()))
        expect(filled).toBe(length)
        expect(Buffer.from(copy.buffer).equals(Buffer.from(source.buffer))).toBe(true)
      }
    }))

  test("fills and reads a slice alone", () =>
    Effect.gen(function* () {
      const buffer = yield* DeviceBuffer.from(Int32Array.of(1, 2, 3, 4))
      yield* uploadAll(yield* DeviceBuffer.slice(buffer, 1, 3), 9)
      const tail = yield* DeviceBuffer.slice(buffer, 2)
      expect(yield* DeviceBuffer.downloadWith(tail, (array) => Effect.succeed([...array]))).toEqual([9, 4])
      expect(yield* read(buffer)).toEqual([1, 9, 9, 4])
    }))

  test("uses the same memory again, and a view that was kept shows none of it", () =>
    Effect.gen(function* () {
      const kept = yield* PinnedBuffer.withTemporary("i32", 4, (buffer) =>
        Effect.succeed({ buffer, views: [buffer.array, buffer.array.subarray(1), new Uint8Array(buffer.array.buffer)] })
      )
      yield* PinnedBuffer.withTemporary("i32", 4, (next) =>
        Effect.sync(() => {
          next.array.fill(7)
          expect(addressOf(next)).toBe(addressOf(kept.buffer))
          expect(kept.views.map((view) => [view.length, view[0]])).toEqual(Array(3).fill([0, undefined]))
        })
      )
      yield* fails(DeviceBuffer.upload(yield* DeviceBuffer.make("i32", 4), kept.buffer), "ResourceReleased")
    }))

  test("detaches the arrays of `uploadWith` and `downloadWith`", () =>
    Effect.gen(function* () {
      const buffer = yield* DeviceBuffer.zeros("i32", 4)
      expect(yield* DeviceBuffer.uploadWith(buffer, Effect.succeed)).toHaveLength(0)
      expect(yield* DeviceBuffer.downloadWith(buffer, Effect.succeed)).toHaveLength(0)
    }))

  test("is not lent again while a queued copy has yet to read it", () =>
    Effect.gen(function* () {
      const buffers = yield* Effect.replicateEffect(DeviceBuffer.make("i32", 4), 3)
      // Locking memory beside the stall is allowed, and unlocking it would not be.
      const resume = yield* stall(yield* loadKernels, yield* CudaStream.current)
      yield* uploadAll(buffers[0]!, 1)
      yield* PinnedBuffer.withTemporary("i32", 4, (from) => {
        from.array.fill(2)
        return DeviceBuffer.copy({ from, to: buffers[1]! })
      })
      yield* uploadAll(buffers[2]!, 3)
      yield* resume
      expect((yield* Effect.forEach(buffers, read)).map(String)).toEqual(["1,1,1,1", "2,2,2,2", "3,3,3,3"])
    }))

  test("is not lent again while an interrupted download has yet to write it", () =>
    Effect.gen(function* () {
      const buffer = yield* DeviceBuffer.from(Int32Array.of(5, 5, 5, 5))
      yield* addressOfNextLoan
      const resume = yield* stall(yield* loadKernels, yield* CudaStream.current)
      const downloading = yield* fork(DeviceBuffer.downloadWith(buffer, () => Effect.die("it was interrupted first")))
      yield* Effect.replicateEffect(nextTurn, 5)
      yield* interrupt(downloading)
      yield* PinnedBuffer.withTemporary("i32", 4, ({ array }) =>
        Effect.gen(function* () {
          array.fill(1)
          yield* Effect.andThen(resume, CudaStream.synchronize())
          expect([...array]).toEqual([1, 1, 1, 1])
        })
      )
    }))

  test("is left to the borrower after a failure or an interruption, when native code may still be using it", () =>
    Effect.gen(function* () {
      for (const end of [Effect.fail("failed"), Effect.interrupt, Effect.die("died")]) {
        let kept!: PinnedBuffer.PinnedBuffer
        const use = PinnedBuffer.withTemporary("i32", 4, (buffer) => ((kept = buffer), end))
        expect((yield* Fiber.await(yield* fork(use)))._tag).toBe("Failure")
        expect(kept.array).toHaveLength(4)
        expect(yield* addressOfNextLoan).not.toBe(addressOf(kept))
      }
    }))

  test("can be interrupted in the middle of a compression", () =>
    Effect.gen(function* () {
      const data = randomBytes(2 ** 20)
      const buffer = yield* DeviceBuffer.from(data)
      let compressed: Promise<Buffer> | undefined
      const compress = DeviceBuffer.downloadWith(buffer, (array) => {
        compressed = promisify(gzip)(array)
        return Effect.interrupt
      })
      yield* Fiber.await(yield* fork(compress))
      yield* DeviceBuffer.uploadWith(buffer, (array) => Effect.sync(() => array.fill(0)))
      expect(gunzipSync(yield* Effect.promise(() => compressed!)).equals(data)).toBe(true)
    }))

  test("shows nothing of a longer one before it, even through its array's `buffer`", () =>
    Effect.gen(function* () {
      const nonZeroBytes = (array: Uint8Array) => Effect.succeed([...new Uint8Array(array.buffer).filter(Boolean)])
      yield* DeviceBuffer.downloadWith(yield* DeviceBuffer.from(Uint8Array.of(1, 2, 3, 4)), nonZeroBytes)
      expect(yield* DeviceBuffer.downloadWith(yield* DeviceBuffer.from(Uint8Array.of(9)), nonZeroBytes)).toEqual([9])
    }))

  test("uploads nothing if `fill` fails", () =>
    Effect.gen(function* () {
      const buffer = yield* DeviceBuffer.from(Int32Array.of(1, 2))
      const failing = DeviceBuffer.uploadWith(buffer, (array) => (array.fill(9), Effect.fail("no data")))
      expect(yield* Effect.flip(failing)).toBe("no data")
      expect(yield* read(buffer)).toEqual([1, 2])
    }))

  test("keeps its contents for the borrower if the context closes first", () =>
    Effect.gen(function* () {
      const scope = yield* manualScope
      const context = yield* scope.run(CudaContext.make((yield* CudaContext.CudaContext).device))
      const buffer = yield* scope.run(CudaContext.use(DeviceBuffer.from(Int32Array.of(3, 4)), context))
      const seen = yield* DeviceBuffer.downloadWith(buffer, (array) => Effect.map(scope.close, () => [...array]))
      expect(seen).toEqual([3, 4])
    }))

  test("cannot be taken away by a transfer", () =>
    PinnedBuffer.withTemporary("u8", 4, ({ array }) =>
      Effect.gen(function* () {
        yield* Effect.ignore(Effect.try(() => structuredClone(array, { transfer: [array.buffer] })))
        expect(array).toHaveLength(4)
      })
    ))

  test("refuses bad arguments, and a capture, before its callback runs", () =>
    Effect.gen(function* () {
      const never = () => Effect.die("the callback ran")
      const buffer = yield* DeviceBuffer.make("i32", 4)
      const released = yield* Effect.scoped(DeviceBuffer.make("i32", 4))
      yield* refuses(PinnedBuffer.withTemporary("i32", -1, never), "length")
      yield* refuses(
        DeviceBuffer.uploadWith<"i32", void, never, never>(
          buffer,
          untyped(() => 1)
        ),
        "fill"
      )
      for (const lend of [DeviceBuffer.uploadWith, DeviceBuffer.downloadWith]) {
        yield* fails(lend(released, never), "ResourceReleased")
        yield* fails(CudaGraph.capture(lend(buffer, never)), "UnsupportedOperation")
      }
    }))
})

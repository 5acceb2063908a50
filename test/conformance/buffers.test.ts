import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer } from "effect"
import {
  Cuda,
  CudaContext,
  CudaStream,
  Device,
  DeviceBuffer,
  type Element,
  Half,
  Kernel,
  PinnedBuffer
} from "effect-cuda"
import { conformance, fails, loadKernels, one, read, refuses, untyped } from "../support/conformance.js"
import { fork, inScope, yieldNow } from "../support/effect.js"
import { stall } from "../support/stall.js"

const samples: {
  [T in Element.ElementType]: readonly [Element.HostArray<T>, Element.Scalar<T>, Element.HostArray<T>[number]]
} = {
  i8: [Int8Array.of(-128, 0, 127), -2, -2],
  u8: [Uint8Array.of(0, 1, 255), 200, 200],
  i16: [Int16Array.of(-32768, 0, 32767), -300, -300],
  u16: [Uint16Array.of(0, 1, 65535), 40000, 40000],
  i32: [Int32Array.of(-(2 ** 31), 0, 2 ** 31 - 1), -70000, -70000],
  u32: [Uint32Array.of(0, 1, 2 ** 32 - 1), 2 ** 31, 2 ** 31],
  i64: [BigInt64Array.of(-(2n ** 63n), 0n, 2n ** 63n - 1n), -(2 ** 40) - 1, -(2n ** 40n) - 1n],
  u64: [BigUint64Array.of(0n, 1n, 2n ** 64n - 1n), 2n ** 63n + 5n, 2n ** 63n + 5n],
  f16: [Half.encode("f16", [-1, 0.5, 65504]), 1, 0x3c00],
  bf16: [Half.encode("bf16", [-1, 0.5, 3e38]), 1, 0x3f80],
  f32: [Float32Array.of(-0, NaN, 1e38), 0.1, Math.fround(0.1)],
  f64: [Float64Array.of(-0, Infinity, 1e308), Math.PI, Math.PI],
  bool: [Uint8Array.of(0, 1, 0), true, 1]
}

const ramp = (length: number) => Int32Array.from({ length }, (_, index) => Math.imul(index, 2654435761))
const same = (a: Int32Array, b: Int32Array) =>
  Buffer.from(a.buffer, a.byteOffset, a.byteLength).equals(Buffer.from(b.buffer, b.byteOffset, b.byteLength))

conformance("device buffers", ({ driver, test }) => {
  test("hold every element type", () =>
    Effect.forEach(Object.keys(samples) as Array<Element.ElementType>, (type) =>
      Effect.gen(function* () {
        const [array, value, stored] = samples[type]
        const buffer = yield* DeviceBuffer.from(array, type)
        expect([buffer.type, buffer.length, buffer.byteLength]).toEqual([type, 3, array.byteLength])
        expect(yield* DeviceBuffer.download(buffer)).toEqual(array)
        yield* DeviceBuffer.fill(yield* DeviceBuffer.slice(buffer, 1), value)
        expect([...(yield* DeviceBuffer.download(buffer))]).toEqual([array[0], stored, stored])
        const zeros = yield* DeviceBuffer.download(yield* DeviceBuffer.zeros(type, 3))
        expect(new Uint8Array(zeros.buffer)).toEqual(new Uint8Array(array.byteLength))
      })
    ))

  test("take views at an offset, Buffers and shared memory, and download into a given array", () =>
    Effect.gen(function* () {
      const buffer = yield* DeviceBuffer.from(Int32Array.of(9, 1, 2, 9).subarray(1, 3))
      const backing = new Int32Array(new SharedArrayBuffer(16))
      const target = backing.subarray(2)
      expect(yield* DeviceBuffer.download(buffer, target)).toBe(target)
      expect([...backing]).toEqual([0, 0, 1, 2])
      expect(yield* read(yield* DeviceBuffer.from(Buffer.from("hi")))).toEqual([104, 105])
      expect(yield* read(yield* DeviceBuffer.reinterpret(buffer, "u8"))).toEqual([1, 0, 0, 0, 2, 0, 0, 0])
    }))

  test("can be empty", () =>
    Effect.gen(function* () {
      const { saxpy } = yield* loadKernels
      const [a, b] = [yield* DeviceBuffer.from(new Float32Array(0)), yield* DeviceBuffer.zeros("f32", 0)]
      yield* DeviceBuffer.copy({ from: a, to: b })
      yield* Kernel.launch(saxpy, Kernel.cover(0), 1, a, b, 0)
      yield* CudaStream.synchronize()
      expect(yield* DeviceBuffer.download(b)).toEqual(new Float32Array(0))
    }))

  test("reach past 4 GiB", () =>
    Effect.gen(function* () {
      const length = 2 ** 30 + 2 ** 20
      const buffer = yield* DeviceBuffer.make("i32", length)
      const [head, aliased, tail] = yield* Effect.forEach([0, 2 ** 30, length - 2], (at) =>
        DeviceBuffer.slice(buffer, at, at + 2)
      )
      yield* DeviceBuffer.fill(head!, 1)
      yield* DeviceBuffer.upload(aliased!, Int32Array.of(2, 3))
      yield* DeviceBuffer.copy({ from: aliased!, to: tail! })
      expect(yield* Effect.forEach([head!, aliased!, tail!], read)).toEqual([
        [1, 1],
        [2, 3],
        [2, 3]
      ])
    }))

  test("survive a round trip at every size where the copy changes method", () =>
    Effect.forEach([2 ** 14, 2 ** 14 + 1, 2 ** 18, 2 ** 18 + 1, 2 ** 20, 2 ** 21 + 3, 9 * 2 ** 20 + 7], (length) =>
      Effect.gen(function* () {
        const array = ramp(length + 1).subarray(1)
        const buffer = yield* DeviceBuffer.from(array)
        const expected = array.slice()
        // The array is the caller's again.
        array.fill(0)
        expect(same(yield* DeviceBuffer.download(buffer), expected)).toBe(true)
      }).pipe(Effect.scoped)
    ))

  test("are copied by many fibers at once", () =>
    Effect.forEach(
      Array.from({ length: 120 }, (_, index) => index),
      (index) =>
        Effect.gen(function* () {
          const array = ramp(index % 3 === 0 ? 40_000 + index : 5 + index)
          expect(same(yield* DeviceBuffer.download(yield* DeviceBuffer.from(array)), array)).toBe(true)
        }).pipe(Effect.scoped, index % 2 === 0 ? CudaStream.isolated : (job) => job),
      { concurrency: "unbounded" }
    ))

  it("take a Float16Array as f16, and as nothing else", async (context) => {
    if (typeof Float16Array === "undefined") context.skip("this runtime has no Float16Array")
    const values = [-1, 0.5, 65504]
    await Effect.gen(function* () {
      const buffer = yield* DeviceBuffer.from(Float16Array.from(values))
      expect([buffer.type, yield* DeviceBuffer.download(buffer)]).toEqual(["f16", Half.encode("f16", values)])
      yield* DeviceBuffer.upload(buffer, Float16Array.of(1, 2, 0.25))
      expect(yield* DeviceBuffer.download(buffer, new Float16Array(3))).toEqual(Float16Array.of(1, 2, 0.25))
      expect((yield* DeviceBuffer.from(new Float16Array(1), "f16")).type).toBe("f16")
      for (const type of ["bf16", "u16"] as const) {
        yield* refuses(DeviceBuffer.from(untyped(new Float16Array(1)), type), "array")
        yield* refuses(DeviceBuffer.download(yield* DeviceBuffer.make(type, 1), untyped(new Float16Array(1))), "array")
      }
    }).pipe(Effect.scoped, Effect.provide(Layer.provide(Cuda.layer(), driver.layer)), Effect.runPromise)
  })

  test("refuse an array that is detached during a copy", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const buffer = yield* DeviceBuffer.from(ramp(2 ** 24))
      for (const copy of [DeviceBuffer.upload<"i32">, DeviceBuffer.download<"i32", Int32Array>]) {
        const resume = yield* stall(kernels, yield* CudaStream.current)
        const array = ramp(2 ** 24)
        const fiber = yield* fork(copy(buffer, array) as Effect.Effect<unknown, unknown>)
        yield* yieldNow
        structuredClone(array.buffer, { transfer: [array.buffer] })
        yield* resume
        yield* refuses(Fiber.join(fiber), "array")
      }
      expect(same(yield* DeviceBuffer.download(buffer), ramp(2 ** 24))).toBe(true)
    }))

  test("copy rectangles with pitches", () =>
    Effect.gen(function* () {
      const matrix = yield* DeviceBuffer.from(Int32Array.from({ length: 12 }, (_, index) => index))
      const host = yield* PinnedBuffer.make("i32", 4)
      yield* DeviceBuffer.copy2D({
        from: yield* DeviceBuffer.slice(matrix, 5),
        fromPitch: 4,
        to: host,
        width: 2,
        height: 2
      })
      yield* PinnedBuffer.synchronize(host)
      expect([...host.array]).toEqual([5, 6, 9, 10])
      yield* DeviceBuffer.copy2D({ from: host, to: matrix, toPitch: 4, width: 2, height: 2 })
      const right = yield* DeviceBuffer.slice(matrix, 2)
      yield* DeviceBuffer.copy2D({ from: matrix, to: right, fromPitch: 4, toPitch: 4, width: 2, height: 3 })
      expect(yield* read(matrix)).toEqual([5, 6, 5, 6, 9, 10, 9, 10, 8, 9, 8, 9])
      yield* refuses(
        DeviceBuffer.copy2D({ from: matrix, to: right, fromPitch: 4, toPitch: 4, width: 3, height: 2 }),
        "to"
      )
      yield* refuses(DeviceBuffer.copy2D({ from: matrix, to: host, width: 2, height: 3 }), "to")
      yield* refuses(DeviceBuffer.copy2D({ from: matrix, fromPitch: 1, to: host, width: 2, height: 2 }), "fromPitch")
    }))

  test("are copied between contexts, behind the work that writes them", () =>
    Effect.gen(function* () {
      const { slowFill } = yield* loadKernels
      const from = yield* DeviceBuffer.zeros("i32", 2)
      const to = yield* CudaContext.use(
        DeviceBuffer.zeros("i32", 2),
        yield* Effect.flatMap(Device.get(0), CudaContext.make)
      )
      yield* Kernel.launch(slowFill, one, from, 2, 8, 30)
      yield* DeviceBuffer.copy({ from, to })
      expect(yield* read(to)).toEqual([8, 8])
    }))

  test("can be borrowed from a raw pointer, and are then never freed", () =>
    Effect.gen(function* () {
      const owned = yield* DeviceBuffer.zeros("i32", 4)
      yield* CudaStream.synchronize()
      const pointer = yield* DeviceBuffer.unsafeAddress(owned)
      yield* Effect.scoped(
        Effect.flatMap(DeviceBuffer.unsafeBorrow(pointer + 4n, "i32", 2), (part) => DeviceBuffer.fill(part, 6))
      )
      expect(yield* read(owned)).toEqual([0, 6, 6, 0])
      yield* refuses(DeviceBuffer.unsafeBorrow(pointer + 1n, "i32", 1), "pointer")
      yield* refuses(DeviceBuffer.unsafeBorrow(4096n, "i32", 1), "pointer")
      yield* refuses(DeviceBuffer.unsafeBorrow(pointer, "i32", 2 ** 40), "length")
    }))

  test("last for one effect in the bracket form", () =>
    Effect.gen(function* () {
      const seen: Array<DeviceBuffer.DeviceBuffer<"i32">> = []
      const use = (buffer: DeviceBuffer.DeviceBuffer<"i32">) => (
        seen.push(buffer),
        Effect.andThen(DeviceBuffer.fill(buffer, 5), read(buffer))
      )
      expect(yield* DeviceBuffer.withTemporary("i32", 2, use)).toEqual([5, 5])
      expect(
        yield* Effect.flip(
          DeviceBuffer.withTemporary("i32", 2, (buffer) => Effect.andThen(use(buffer), Effect.fail("no")))
        )
      ).toBe("no")
      yield* Effect.timeoutOption(
        DeviceBuffer.withTemporary("i32", 2, (buffer) => Effect.andThen(use(buffer), Effect.never)),
        50
      )
      for (const buffer of seen) yield* fails(read(buffer), "ResourceReleased")
    }))

  test("run out of memory with the sizes, and go on", () =>
    Effect.gen(function* () {
      const sizes = { requestedBytes: 2 ** 50, freeBytes: expect.any(Number), code: 2 }
      yield* fails(DeviceBuffer.make("u8", 2 ** 50), "OutOfMemory", sizes)
      expect(yield* read(yield* DeviceBuffer.zeros("u8", 1))).toEqual([0])
    }))

  test("refuse bad input by name, and stay usable", () =>
    Effect.gen(function* () {
      const buffer = yield* DeviceBuffer.from(Int32Array.of(1, 2, 3))
      const floats = yield* DeviceBuffer.zeros("f32", 3)
      for (const length of [NaN, -1, 1.5, Infinity, 2 ** 53, "3", 3n])
        yield* refuses(DeviceBuffer.make("f32", untyped(length)), "length")
      for (const type of ["float", "constructor", undefined])
        yield* refuses(DeviceBuffer.zeros(untyped(type), 1), "type")
      for (const array of [[1, 2, 3], new DataView(new ArrayBuffer(4)), null])
        yield* refuses(DeviceBuffer.from(untyped(array)), "array")
      yield* refuses(DeviceBuffer.from(untyped(new Float32Array(1)), "f16"), "array")
      for (const array of [new Float32Array(3), new Int32Array(2), new Int32Array(4)]) {
        yield* refuses(DeviceBuffer.upload(buffer, untyped(array)), "array")
        yield* refuses(DeviceBuffer.download(buffer, untyped(array)), "array")
      }
      for (const value of [NaN, 0.5, 2 ** 31, 1n]) yield* refuses(DeviceBuffer.fill(buffer, untyped(value)), "value")
      yield* refuses(DeviceBuffer.slice(buffer, -1), "start")
      yield* refuses(DeviceBuffer.slice(buffer, 2, 1), "end")
      yield* refuses(DeviceBuffer.slice(buffer, 0, 4), "end")
      yield* refuses(DeviceBuffer.reinterpret(buffer, "f64"), "type")
      yield* refuses(DeviceBuffer.copy({ from: buffer, to: untyped(floats) }), "to")
      yield* refuses(DeviceBuffer.copy({ from: buffer, to: yield* DeviceBuffer.slice(buffer, 1) }), "to")
      yield* refuses(
        DeviceBuffer.copy({ from: yield* DeviceBuffer.slice(buffer, 0, 2), to: yield* DeviceBuffer.slice(buffer, 1) }),
        "to"
      )
      yield* refuses(DeviceBuffer.download(untyped({ ...buffer })), "buffer")
      expect(yield* read(buffer)).toEqual([1, 2, 3])
    }))
})

conformance("pinned buffers", ({ test }) => {
  test("are uploaded from and downloaded into, whole or in slices", () =>
    Effect.gen(function* () {
      const pinned = yield* PinnedBuffer.make("i32", 4)
      const buffer = yield* DeviceBuffer.make("i32", 2)
      pinned.array.set([1, 2])
      yield* DeviceBuffer.upload(buffer, yield* PinnedBuffer.slice(pinned, 0, 2))
      pinned.array[0] = 7
      const back = yield* DeviceBuffer.download(buffer, yield* PinnedBuffer.slice(pinned, 2))
      expect([[...back.array], [...pinned.array]]).toEqual([
        [1, 2],
        [7, 2, 1, 2]
      ])
      yield* refuses(DeviceBuffer.copy({ from: pinned, to: pinned }), "to")
      expect((yield* PinnedBuffer.make("f64", 0)).array).toEqual(new Float64Array(0))
    }))

  test("cannot be detached, even by a byte stream", () =>
    Effect.gen(function* () {
      const pinned = yield* PinnedBuffer.make("u8", 2)
      const giveAway = () =>
        new ReadableStream({ type: "bytes", start: (controller) => controller.enqueue(pinned.array) })
      expect(giveAway).toThrow()
      yield* DeviceBuffer.download(yield* DeviceBuffer.from(Uint8Array.of(1, 2)), pinned)
      expect([...pinned.array]).toEqual([1, 2])
      yield* refuses(DeviceBuffer.upload(yield* DeviceBuffer.make("u8", 3), pinned), "array")
    }))

  test("outlive their scope while a copy is pending, and leave a harmless array", () =>
    Effect.gen(function* () {
      const kernels = yield* loadKernels
      const buffer = yield* DeviceBuffer.zeros("i32", 2)
      const [pinned, resume] = yield* Effect.scopedWith((scope) =>
        Effect.gen(function* () {
          const pinned = yield* inScope(PinnedBuffer.make("i32", 2), scope)
          pinned.array.set([3, 4])
          const resume = yield* stall(kernels, yield* CudaStream.current)
          yield* DeviceBuffer.copy({ from: pinned, to: buffer })
          return [pinned, resume] as const
        })
      )
      yield* fails(DeviceBuffer.upload(buffer, pinned), "ResourceReleased")
      yield* resume
      expect(yield* read(buffer)).toEqual([3, 4])
      pinned.array[0] = 5
      expect([...pinned.array]).toEqual([5, 4])
    }))
})

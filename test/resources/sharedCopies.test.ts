/** Large copies go through the backend's copier, which the mock lacks. This gives it one that works on its addresses. */
import { describe, expect } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Cuda, DeviceBuffer, Driver } from "effect-cuda"
import { makeMockBackend } from "../../src/mock/index.js"
import type { Backend } from "../../src/native/Backend.js"
import type { HostHeap } from "../../src/native/ffi/hostHeap.js"
import { fails } from "../support/conformance.js"
import { itScopedLive } from "../support/effect.js"

const withCopier = (before: (bytes: number) => void, readyAfter = 0) => {
  const mock = makeMockBackend()
  let asked = 0
  let heap: HostHeap
  const backend: Backend = {
    ...mock,
    copier: {
      warm: () => asked++ >= readyAfter,
      copy(target, source, bytes) {
        before(bytes)
        const data = new Uint8Array(bytes)
        heap.read(source, data)
        heap.write(target, data)
      }
    },
    async load() {
      const library = await mock.load()
      heap = library.heap
      return library
    }
  }
  return Layer.provide(Cuda.layer(), Layer.succeed(Driver.Driver, { _tag: "Driver", backend }))
}

const pattern = () => Uint32Array.from({ length: 5 * 2 ** 20 + 3 }, (_, index) => index).subarray(1)
const bytesOf = (array: Uint32Array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength)

describe("a large copy", () => {
  itScopedLive("starts alone, and is shared once the threads are ready", () => {
    let shared = 0
    return Effect.gen(function* () {
      const array = pattern()
      const buffer = yield* DeviceBuffer.from(array)
      expect(shared).toBeGreaterThan(array.byteLength / 2)
      expect(shared).toBeLessThan(array.byteLength)
      const back = yield* DeviceBuffer.download(buffer, new Uint32Array(array.length + 2).subarray(2))
      expect([bytesOf(back).equals(bytesOf(array)), shared > array.byteLength]).toEqual([true, true])
    }).pipe(Effect.provide(withCopier((bytes) => (shared += bytes), 3)))
  })

  itScopedLive("fails when a thread dies, and the next one works", () => {
    let copies = 0
    const dieOnce = () => {
      if (++copies === 2) throw new Error("a copy thread died")
    }
    return Effect.gen(function* () {
      const array = pattern()
      const buffer = yield* DeviceBuffer.make("u32", array.length)
      yield* fails(DeviceBuffer.upload(buffer, array), "DriverRuntimeFailure", {
        message: expect.stringContaining("died")
      })
      yield* DeviceBuffer.upload(buffer, array)
      expect(bytesOf(yield* DeviceBuffer.download(buffer)).equals(bytesOf(array))).toBe(true)
    }).pipe(Effect.provide(withCopier(dieOnce)))
  })
})

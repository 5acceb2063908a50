/** Page-locked memory on systems that refuse it, and the JavaScript memory behind pinned buffers. */
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { CudaContext, DeviceBuffer, PinnedBuffer } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { PAGE } from "../../src/engine/memory/hostAllocation.js"
import { takePages } from "../../src/engine/memory/pages.js"
import { fails, onMock } from "../support/conformance.js"

/** One length for each size of staging slot, and one that takes several. */
const roundTrips = Effect.forEach([3, 100_000, 3_000_000], (length) =>
  Effect.gen(function* () {
    const array = Int32Array.from({ length }, (_, index) => index)
    const back = yield* DeviceBuffer.download(yield* DeviceBuffer.from(array))
    expect(Buffer.from(back.buffer).equals(Buffer.from(array.buffer))).toBe(true)
  })
)

describe("where host memory cannot be registered", () => {
  onMock({ devices: [{ attributes: { hostRegisterSupported: 0 } }] }).test(
    "a pinned buffer is refused, and its cure works",
    () =>
      Effect.gen(function* () {
        yield* fails(PinnedBuffer.make("u8", 1), "UnsupportedOperation", {
          message: expect.stringContaining("ordinary typed arrays")
        })
        yield* roundTrips
      })
  )

  for (const code of ["NOT_PERMITTED", "OPERATING_SYSTEM"] as const) {
    onMock({ failures: [{ call: "cuMemHostRegister", code, times: Infinity }] }).test(
      `copies work after ${code}`,
      () => roundTrips
    )
  }
})

describe("host memory", () => {
  const { test } = onMock()

  test("that runs out is not blamed on the device", () =>
    Effect.gen(function* () {
      yield* MockDriver.fail({ call: "cuMemHostRegister", code: "OUT_OF_MEMORY", times: 2 })
      const fields = { requestedBytes: 2 ** 20, message: expect.stringContaining("host memory") }
      yield* fails(PinnedBuffer.make("u8", 2 ** 20), "OutOfMemory", fields)
      yield* fails(DeviceBuffer.from(new Uint8Array(1)), "OutOfMemory", fields)
    }))

  test("is shared by small pinned buffers, which start as zeros and keep their contents", () =>
    Effect.gen(function* () {
      const arrays = []
      for (let value = 1; value <= 200; value++) {
        const { array } = yield* Effect.scoped(PinnedBuffer.make("u8", 16))
        expect(array.some((byte) => byte !== 0)).toBe(false)
        arrays.push(array.fill(value))
      }
      expect(arrays.every((array, index) => array.every((byte) => byte === index + 1))).toBe(true)
      // Each one reserves about 10 GiB of address space.
      expect(new Set(arrays.map(({ buffer }) => buffer)).size).toBeLessThan(6)
    }))
})

describe("OutOfMemory", () => {
  const GiB = 2 ** 30
  const { test } = onMock()

  test("counts what the pool keeps as free, and live buffers as taken", () =>
    Effect.gen(function* () {
      yield* DeviceBuffer.make("u8", GiB)
      for (const requestedBytes of [20 * GiB, 15.5 * GiB]) {
        yield* Effect.scoped(DeviceBuffer.make("u8", 14 * GiB))
        yield* fails(DeviceBuffer.make("u8", requestedBytes), "OutOfMemory", { requestedBytes, freeBytes: 15 * GiB })
      }
    }))

  test("is not given while another context's pool keeps the memory", () =>
    Effect.gen(function* () {
      const other = yield* CudaContext.make((yield* CudaContext.CudaContext).device)
      yield* CudaContext.use(Effect.scoped(DeviceBuffer.make("u8", 14 * GiB)), other)
      expect((yield* DeviceBuffer.make("u8", 14 * GiB)).length).toBe(14 * GiB)
    }))
})

it("two drivers that share an arena get pages that do not overlap, though they align it differently", () => {
  const taken = [16, 0, 16, 0].map((base) => ({ base, ...takePages(PAGE, () => base) }))
  taken.forEach(({ buffer, offset }, index) => new Uint8Array(buffer, offset, PAGE).fill(index + 1))
  taken.forEach(({ base, buffer, offset }, index) => {
    expect((base + offset) % PAGE).toBe(0)
    expect(new Set(new Uint8Array(buffer, offset, PAGE))).toEqual(new Set([index + 1]))
  })
})

import type { Effect } from "effect"
import { type CudaError, type CudaModule, DeviceBuffer, Kernel, Param } from "effect-cuda"
import { describe, expectTypeOf, it } from "vitest"
import type { Parts } from "./parts.js"

declare const module: CudaModule.CudaModule
declare const floats: DeviceBuffer.DeviceBuffer<"f32">
declare const ints: DeviceBuffer.DeviceBuffer<"i32">
declare const halves: DeviceBuffer.DeviceBuffer<"f16">
declare const brainHalves: DeviceBuffer.DeviceBuffer<"bf16">

const one = { grid: 1, block: 1 }
const getSaxpy = Kernel.get(module, "saxpy", [Param.f32, Param.constPtr("f32"), Param.ptr("f32"), Param.i32])
declare const saxpy: Parts<typeof getSaxpy>["success"]

describe("a launch", () => {
  it("takes the arguments of its signature", () => {
    const launch = Kernel.launch(saxpy, one, 1, floats, floats, 1)
    expectTypeOf(launch).toEqualTypeOf<Effect.Effect<void, CudaError.ResourceError>>()
  })

  it("refuses any others", () => {
    // @ts-expect-error The element type is wrong.
    void Kernel.launch(saxpy, one, 1, floats, ints, 1)
    // @ts-expect-error An argument is missing.
    void Kernel.launch(saxpy, one, 1, floats, floats)
    // @ts-expect-error The configuration's key is misspelt.
    void Kernel.launch(saxpy, { grid: 1, blocks: 1 }, 1, floats, floats, 1)
  })
})

describe("a Float16Array", () => {
  const array = new Float16Array(1)

  it("makes an f16 buffer, and can be downloaded into", () => {
    const made = DeviceBuffer.from(array)
    expectTypeOf<Parts<typeof made>["success"]>().toEqualTypeOf<DeviceBuffer.DeviceBuffer<"f16">>()
    const filled = DeviceBuffer.download(halves, array)
    expectTypeOf<Parts<typeof filled>["success"]>().toEqualTypeOf<typeof array>()
    expectTypeOf(DeviceBuffer.upload<"f16">).toBeCallableWith(halves, array)
  })

  it("is not what a download makes, which is bits on every runtime", () => {
    const downloaded = DeviceBuffer.download(halves)
    expectTypeOf<Parts<typeof downloaded>["success"]>().toEqualTypeOf<Uint16Array<ArrayBuffer>>()
  })

  it("is refused for any other type", () => {
    // @ts-expect-error bf16 has another format.
    void DeviceBuffer.upload(brainHalves, array)
    // @ts-expect-error Its elements are not integers.
    void DeviceBuffer.from(array, "u16")
  })
})

import { type DeviceBuffer, Ipc } from "effect-cuda"
import { expectTypeOf, it } from "vitest"
import type { Parts } from "./parts.js"

declare const buffer: DeviceBuffer.DeviceBuffer<"f16">
declare const handle: Ipc.BufferHandle<"f16">
declare const message: unknown

it("a handle carries its buffer's type to the import", () => {
  const [exported, imported] = [Ipc.exportBuffer(buffer), Ipc.importBuffer(handle)]
  expectTypeOf<Parts<typeof exported>["success"]>().toEqualTypeOf<typeof handle>()
  expectTypeOf<Parts<typeof imported>["success"]>().toEqualTypeOf<typeof buffer>()
})

it("an unknown value gives a typed buffer only if the type is named, and so checked", () => {
  const [named, unnamed] = [Ipc.importBuffer(message, "f16"), Ipc.importBuffer(message)]
  expectTypeOf<Parts<typeof named>["success"]>().toEqualTypeOf<typeof buffer>()
  expectTypeOf<Parts<typeof unnamed>["success"]>().toEqualTypeOf<DeviceBuffer.DeviceBuffer>()
  // @ts-expect-error: nothing would check this claim
  Ipc.importBuffer<"f16">(message)
})

/** How a context's handle was obtained, which decides how it is given back. */
import type { Task } from "../scheduling/task.js"
import type { DeviceImpl } from "./Device.js"

export type Ownership = "explicit" | "primary" | "borrowed"

/** The context is destroyed even if this thread cannot be unbound from it first. */
function* destroy(device: DeviceImpl, raw: number): Task<void> {
  const { contextStack, pacer } = device.session
  yield* pacer.unlocked()
  let unbindFailure: unknown
  try {
    contextStack.forget(raw)
  } catch (error) {
    unbindFailure = error
  }
  yield* device.slow("cuCtxDestroy_v2", raw)
  if (unbindFailure !== undefined) throw unbindFailure
}

export function* giveBackHandle(device: DeviceImpl, raw: number, ownership: Ownership): Task<void> {
  // The driver keeps the count of retains across a reset, so even a stale one is released.
  if (ownership === "primary") yield* device.slow("cuDevicePrimaryCtxRelease_v2", device.raw)
  if (ownership === "explicit") yield* destroy(device, raw)
}

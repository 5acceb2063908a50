import { Effect } from "effect"
import { Driver } from "effect-cuda"
import { makeNativeBackend } from "../../src/native/nativeBackend.js"

/** Makes the mock keep released buffers and reserve streams as the native driver does. By default it sees every free. */
export const reuseAsOnGpu = Effect.map(Driver.Driver, ({ backend }) => {
  const { maxReusedBytes, streamsToReserve } = makeNativeBackend()
  Object.assign(backend, { maxReusedBytes, streamsToReserve })
})

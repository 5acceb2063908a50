/** Runs suites on the mock driver always, and on the native driver where there is a GPU. */
import { describe, it } from "@effect/vitest"
import { Effect, type Layer } from "effect"
import { Device, type Driver, NativeDriver } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"

const found = await Device.get(0).pipe(
  Effect.provide(NativeDriver.layer()),
  Effect.match({
    onSuccess: (device) => ({ device, error: undefined }),
    onFailure: (error) => ({ device: undefined, error })
  }),
  Effect.runPromise
)

export const gpu = {
  available: found.error === undefined,
  reason: found.error === undefined ? "" : `no GPU: ${found.error._tag}`,
  device: found.device
}

/** A suite that needs a GPU. With none it is skipped, or fails if `EFFECT_CUDA_REQUIRE_GPU` is 1. */
export const describeGpu = (name: string, suite: () => void): void => {
  if (gpu.available) return void describe(name, suite)
  if (process.env.EFFECT_CUDA_REQUIRE_GPU !== "1") return void describe.skip(`${name} (skipped, ${gpu.reason})`, suite)
  it(`${name} finds the GPU that EFFECT_CUDA_REQUIRE_GPU asks for`, () => {
    throw found.error
  })
}

export interface TestDriver {
  readonly name: "mock" | "native"
  readonly layer: Layer.Layer<Driver.Driver>
}

export const onBothDrivers = (name: string, suite: (driver: TestDriver) => void): void => {
  describe(`${name}, on the mock`, () => suite({ name: "mock", layer: MockDriver.layer() }))
  describeGpu(`${name}, on the GPU`, () => suite({ name: "native", layer: NativeDriver.layer() }))
}

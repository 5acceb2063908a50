/**
 * The service that everything else stands on: NVIDIA's driver, through which a program talks to a GPU, or a simulation
 * of it. Provide it with `NativeDriver.layer()`, or with `MockDriver.layer()` from `effect-cuda/testing`.
 *
 * ```ts
 * const counting: Effect.Effect<number, CudaError.InitError, Driver.Driver> = Device.count
 * const count = yield* Effect.provide(counting, NativeDriver.layer())
 * ```
 *
 * @module
 */
import type { Backend } from "../native/Backend.js"
import { makeTag } from "./internal/adapter/index.js"
import type { Tag } from "./internal/adapter/types.js"

/** A CUDA driver. It has no public members: resources such as `Device` and `CudaContext` use it for you. */
export interface Driver {
  readonly _tag: "Driver"
  /** @internal */
  readonly backend: Backend
}

/** The key of the service. */
export const Driver: Tag<Driver> = makeTag<Driver>("effect-cuda/Driver")

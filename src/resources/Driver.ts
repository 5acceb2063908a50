/**
 * The service that everything else stands on. Provide it with `NativeDriver.layer()`, or with `MockDriver.layer()`
 * from `effect-cuda/testing`.
 */
import * as Context from "effect/Context"
import type { Backend } from "../native/Backend.js"

/** A CUDA driver. It has no public members: resources such as `Device` and `CudaContext` use it for you. */
export interface Driver {
  readonly _tag: "Driver"
  /** @internal */
  readonly backend: Backend
}

export const Driver: Context.Tag<Driver, Driver> = Context.GenericTag<Driver>("effect-cuda/Driver")

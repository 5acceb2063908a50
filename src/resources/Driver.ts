/**
 * The service that everything else stands on. Provide it with `NativeDriver.layer()`, or with `MockDriver.layer()`
 * from `effect-cuda/testing`.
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

export const Driver: Tag<Driver> = makeTag<Driver>("effect-cuda/Driver")

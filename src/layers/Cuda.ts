/** The usual way to get a `CudaContext`: a device's primary context, retained for as long as the Layer lives. */
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Driver } from "../driver/Driver.js"
import type { InitError } from "../errors/CudaError.js"
import { CudaContext } from "../resources/CudaContext.js"
import * as Device from "../resources/Device.js"
import * as PrimaryContext from "../resources/PrimaryContext.js"

export interface Options {
  /** The device's ordinal. The default is 0. */
  readonly device?: number | undefined
}

const retain = (options: Options | undefined) => Effect.flatMap(Device.get(options?.device ?? 0), PrimaryContext.retain)

/** Provides the device's primary context. The thread's binding does not change. */
export const layer = (options?: Options): Layer.Layer<CudaContext, InitError, Driver> =>
  Layer.scoped(CudaContext, retain(options))

/** `layer`, with its options read from configuration. */
export const layerConfig = (
  options: Config.Config.Wrap<Options>
): Layer.Layer<CudaContext, InitError | ConfigError, Driver> =>
  Layer.scoped(CudaContext, Effect.flatMap(Config.unwrap(options), retain))

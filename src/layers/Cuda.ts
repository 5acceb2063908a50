/** The usual way to get a `CudaContext`: a device's primary context, retained for as long as the Layer lives. */
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Driver } from "../resources/Driver.js"
import type { InitError } from "../errors/CudaError.js"
import type { CudaContext } from "../resources/CudaContext.js"
import * as Device from "../resources/Device.js"
import { attempt } from "../resources/internal/bridge.js"
import { servicesOf } from "../engine/context/Context.js"
import { record } from "../errors/validate.js"
import * as PrimaryContext from "../resources/PrimaryContext.js"

export interface Options {
  /** The device's ordinal. The default is 0. */
  readonly device?: number | undefined
}

const retain = (options: Options) =>
  attempt<Options, InitError>(() => record("options", options)).pipe(
    Effect.flatMap(({ device }) => Device.get(device ?? 0)),
    Effect.flatMap(PrimaryContext.retain),
    Effect.map(servicesOf)
  )

/** Provides the device's primary context. The thread's binding does not change. */
export const layer = (options: Options = {}): Layer.Layer<CudaContext, InitError, Driver> =>
  Layer.scopedContext(retain(options))

/** `layer`, with its options read from configuration. */
export const layerConfig = (
  options: Config.Config.Wrap<Options>
): Layer.Layer<CudaContext, InitError | ConfigError, Driver> =>
  Layer.scopedContext(Effect.flatMap(Config.unwrap(options), retain))

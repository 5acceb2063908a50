/** The usual way to get a `CudaContext`: a device's primary context, retained for as long as the Layer lives. */
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { InitError } from "../errors/CudaError.js"
import { record } from "../errors/validate.js"
import type { CudaContext } from "../resources/CudaContext.js"
import * as Device from "../resources/Device.js"
import type { Driver } from "../resources/Driver.js"
import { scopedLayer } from "../resources/internal/adapter/index.js"
import type { ConfigError, WrappedConfig } from "../resources/internal/adapter/types.js"
import { attempt } from "../resources/internal/bridge.js"
import { warnOfUnknown } from "../resources/internal/ignoredOptions.js"
import { readOptions } from "../resources/internal/readOptions.js"
import { servicesFor } from "../resources/internal/services.js"
import * as PrimaryContext from "../resources/PrimaryContext.js"

export interface Options {
  /** The device's ordinal. The default is 0. */
  readonly device?: number | undefined
}

const retain = (options: Options) =>
  attempt<Options, InitError>(() => record("options", options)).pipe(
    Effect.flatMap(({ device }) => Device.get(device ?? 0)),
    Effect.flatMap(PrimaryContext.retain),
    Effect.map(servicesFor)
  )

/** Provides the device's primary context. The thread's binding does not change. */
export const layer = (options: Options = {}): Layer.Layer<CudaContext, InitError, Driver> =>
  scopedLayer(retain(options).pipe(warnOfUnknown("Cuda.layer", options)))

/** `layer`, with its options read from configuration. */
export const layerConfig = (
  options: WrappedConfig<Options>
): Layer.Layer<CudaContext, InitError | ConfigError, Driver> =>
  scopedLayer(
    Effect.flatMap(readOptions<Options>(options), (read) => retain(read).pipe(warnOfUnknown("Cuda.layerConfig", read)))
  )

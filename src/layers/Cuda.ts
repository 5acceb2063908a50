/**
 * The usual way to get a `CudaContext`, the session with a GPU that buffers and kernels belong to. It is the device's
 * primary context, which every library in the process shares, and is retained for as long as the Layer lives.
 *
 * ```ts
 * const Gpu = Cuda.layer().pipe(Layer.provideMerge(NativeDriver.layer()))
 * const zeros = DeviceBuffer.zeros("f32", 4).pipe(Effect.flatMap(DeviceBuffer.download))
 * const array = yield* zeros.pipe(Effect.scoped, Effect.provide(Gpu))
 * ```
 *
 * @module
 */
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

/** Which GPU to use. */
export interface Options {
  /** The device's ordinal, which is its number among the visible GPUs. The default is 0. */
  readonly device?: number | undefined
}

const retain = (options: Options) =>
  attempt<Options, InitError>(() => record("options", options)).pipe(
    Effect.flatMap(({ device }) => Device.get(device ?? 0)),
    Effect.flatMap(PrimaryContext.retain),
    Effect.map(servicesFor)
  )

/**
 * Provides the device's primary context. Other native code on this thread keeps the context that it had.
 *
 * ```ts
 * const SecondGpu = Cuda.layer({ device: 1 })
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<CudaContext, InitError, Driver> =>
  scopedLayer(retain(options).pipe(warnOfUnknown("Cuda.layer", options)))

/**
 * `layer`, with its options read from configuration.
 *
 * ```ts
 * // `ordinal` is a `Config` of a number.
 * const Configured = Cuda.layerConfig({ device: ordinal })
 * ```
 */
export const layerConfig = (
  options: WrappedConfig<Options>
): Layer.Layer<CudaContext, InitError | ConfigError, Driver> =>
  scopedLayer(
    Effect.flatMap(readOptions<Options>(options), (read) => retain(read).pipe(warnOfUnknown("Cuda.layerConfig", read)))
  )

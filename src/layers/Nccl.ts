/**
 * What `Communicator` needs: NCCL, NVIDIA's library for moving data between GPUs and between machines.
 *
 * ```ts
 * const id = yield* Effect.provide(Communicator.makeId, Nccl.layer())
 * ```
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { Service } from "../engine/nccl/Service.js"
import { ncclLocation } from "../resources/capability/nccl.js"
import { type Nccl, NcclTag } from "../resources/communicator/service.js"
import { scopedLayer } from "../resources/internal/adapter/index.js"
import type { ConfigError, WrappedConfig } from "../resources/internal/adapter/types.js"
import { libraryLocation } from "../resources/internal/libraryLocation.js"
import { readOptions } from "../resources/internal/readOptions.js"

export type { Nccl } from "../resources/communicator/service.js"

/** Where NCCL is. */
export interface Options {
  /**
   * The file of NCCL, or a folder that it is installed in, which is then the only place tried. The default is
   * `EFFECT_CUDA_NCCL`, and without that, a search of the usual places.
   */
  readonly library?: string | URL | undefined
}

const make = (options: Options) =>
  Effect.map(libraryLocation(options, ncclLocation), (location) => Context.make(NcclTag, new Service(location)))

/**
 * Lets `Communicator` make ids and communicators. It looks for nothing until first use: a missing library is that use's
 * `LibraryMissing`. Under `MockDriver` no library is needed. A bad option is a defect, an `InvalidArgument`.
 *
 * ```ts
 * const Gpus = Nccl.layer().pipe(Layer.provideMerge(NativeDriver.layer()))
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<Nccl> => scopedLayer(make(options))

/**
 * `layer`, with its options read from configuration.
 *
 * ```ts
 * // `place` is a `Config` of a string.
 * const Configured = Nccl.layerConfig({ library: place })
 * ```
 */
export const layerConfig = (options: WrappedConfig<Options>): Layer.Layer<Nccl, ConfigError> =>
  scopedLayer(Effect.flatMap(readOptions<Options>(options), make))

/**
 * What `Blas` needs: cuBLASLt, which is part of cuBLAS, NVIDIA's library for linear algebra.
 *
 * ```ts
 * yield* Blas.matmul({ a, b, c, m: 2, n: 4, k: 3 }).pipe(Effect.provide(Cublas.layer()))
 * ```
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { Handle } from "../engine/blas/Handle.js"
import { Handles } from "../engine/blas/Handles.js"
import type { Blas } from "../resources/Blas.js"
import { cublasLocation } from "../resources/capability/cublas.js"
import { scopedLayer } from "../resources/internal/adapter/index.js"
import type { ConfigError, WrappedConfig } from "../resources/internal/adapter/types.js"
import { run } from "../resources/internal/bridge.js"
import { BlasTag } from "../resources/internal/blasTag.js"
import { libraryLocation } from "../resources/internal/libraryLocation.js"
import { releaseAllNow } from "../resources/internal/lifetime.js"
import { readOptions } from "../resources/internal/readOptions.js"

/** Where cuBLAS is. */
export interface Options {
  /**
   * The file of cuBLASLt, or a folder that cuBLAS is installed in, which is then the only place tried. The default is
   * `EFFECT_CUDA_CUBLAS`, and without that, a search of the usual places.
   */
  readonly library?: string | URL | undefined
}

const close = (handles: Handles) =>
  Effect.flatMap(
    run<Array<Handle>, never>(() => handles.close()),
    releaseAllNow
  )

const make = (options: Options) =>
  Effect.gen(function* () {
    const location = yield* libraryLocation(options, cublasLocation)
    const handles = yield* Effect.acquireRelease(
      Effect.sync(() => new Handles(location)),
      close
    )
    return Context.make(BlasTag, handles)
  })

/**
 * Provides `Blas`, for any number of contexts. It looks for nothing until first use: a missing library is that use's
 * `LibraryMissing`. Under `MockDriver` no library is needed. A bad option is a defect, an `InvalidArgument`.
 *
 * ```ts
 * const Gpu = Cublas.layer().pipe(Layer.provideMerge(Cuda.layer()), Layer.provideMerge(NativeDriver.layer()))
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<Blas> => scopedLayer(make(options))

/**
 * `layer`, with its options read from configuration.
 *
 * ```ts
 * // `place` is a `Config` of a string.
 * const Configured = Cublas.layerConfig({ library: place })
 * ```
 */
export const layerConfig = (options: WrappedConfig<Options>): Layer.Layer<Blas, ConfigError> =>
  scopedLayer(Effect.flatMap(readOptions<Options>(options), make))

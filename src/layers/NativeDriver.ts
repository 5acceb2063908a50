/**
 * The `Driver` for a real GPU. It calls the library that comes with NVIDIA's driver, so it needs no CUDA toolkit.
 *
 * ```ts
 * const devices = yield* Effect.provide(Device.list, NativeDriver.layer())
 * ```
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { isCopyThreadCount, MAX_COPY_THREADS } from "../native/ffi/copy/CopyThreads.js"
import { makeNativeBackend } from "../native/nativeBackend.js"
import { Driver } from "../resources/Driver.js"
import { configString, scopedLayer } from "../resources/internal/adapter/index.js"
import type { ConfigError, WrappedConfig } from "../resources/internal/adapter/types.js"
import { warnOfIgnored } from "../resources/internal/ignoredOptions.js"
import { makeDriver } from "../resources/internal/makeDriver.js"
import { readOptions } from "../resources/internal/readOptions.js"

/** Where the driver is, and how many threads it gets. */
export interface Options {
  /**
   * The driver library's file, which is then the only one tried. The default is `EFFECT_CUDA_LIBRARY`, and without
   * that, a search of the usual places.
   */
  readonly library?: string | undefined
  /**
   * How many threads help with large uploads and downloads, from 0 to 64. The default is three quarters of the
   * cores, at most 10, and none on one or two cores. Any other value logs a warning and means the default.
   */
  readonly copyThreads?: number | undefined
}

const libraryFromConfig = Effect.orElseSucceed(configString("EFFECT_CUDA_LIBRARY"), () => undefined)

const make = (options: Options | undefined) =>
  Effect.gen(function* () {
    const library = options?.library || (yield* libraryFromConfig)
    const copyThreads: unknown = options?.copyThreads
    if (copyThreads !== undefined && !isCopyThreadCount(copyThreads)) {
      yield* Effect.logWarning(
        `NativeDriver: copyThreads must be an integer from 0 to ${MAX_COPY_THREADS}. Using the default instead of`,
        copyThreads
      )
    }
    const backend = yield* Effect.acquireRelease(
      Effect.sync(() => makeNativeBackend({ library, copyThreads: options?.copyThreads })),
      (backend) => Effect.promise(() => backend.close())
    )
    return Context.make(Driver, yield* makeDriver(backend))
  })

/**
 * Provides `Driver`. It never fails, and loads nothing until first use: a missing library is that use's
 * `LibraryMissing`. Its threads stop when the Layer closes.
 *
 * ```ts
 * const Gpu = Cuda.layer().pipe(Layer.provideMerge(NativeDriver.layer({ copyThreads: 2 })))
 * ```
 */
export const layer = (options?: Options): Layer.Layer<Driver> =>
  scopedLayer(make(options).pipe(warnOfIgnored("NativeDriver.layer", options)))

/**
 * `layer`, with its options read from configuration.
 *
 * ```ts
 * // `place` is a `Config` of a string.
 * const Configured = NativeDriver.layerConfig({ library: place })
 * ```
 */
export const layerConfig = (options: WrappedConfig<Options>): Layer.Layer<Driver, ConfigError> =>
  scopedLayer(
    Effect.flatMap(readOptions<Options>(options), (read) =>
      make(read).pipe(warnOfIgnored("NativeDriver.layerConfig", read))
    )
  )

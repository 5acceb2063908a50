/**
 * The `Compiler` over NVRTC, NVIDIA's run-time compiler. It needs neither a GPU nor a driver.
 *
 * ```ts
 * const module = yield* CudaModule.fromSource(source).pipe(Effect.provide(Nvrtc.layer()))
 * ```
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { knownOptions } from "../errors/validate.js"
import { makeToolchain } from "../native/nvrtc/index.js"
import { Compiler } from "../resources/Compiler.js"
import { scopedLayer } from "../resources/internal/adapter/index.js"
import type { ConfigError, FileSystem, WrappedConfig } from "../resources/internal/adapter/types.js"
import { attempt } from "../resources/internal/bridge.js"
import { type DiskCache, noDiskCache } from "../resources/internal/compile/diskCache.js"
import { nvrtcPlanner } from "../resources/internal/compile/nvrtcPlanner.js"
import { makeCompiler } from "../resources/internal/compile/service.js"
import { openDiskCache, pathSetting } from "../resources/internal/compile/settings.js"
import { warnOfIgnored } from "../resources/internal/ignoredOptions.js"
import { readOptions } from "../resources/internal/readOptions.js"

/** Where NVRTC is. */
export interface Options {
  /**
   * The NVRTC library, or a folder that it is installed in, which is then the only place tried. The default is
   * `EFFECT_CUDA_NVRTC`, and without that, a search of the usual places.
   */
  readonly library?: string | URL | undefined
}

/** Where NVRTC is, and where its results are kept. */
export interface DiskCacheOptions extends Options {
  /** Where the cache goes. The default is `EFFECT_CUDA_CACHE`, and without that, the user's cache folder. */
  readonly directory?: string | URL | undefined
  /** The most that the cache may hold. The default is 256 MiB. Anything but a size logs a warning and means that. */
  readonly maxBytes?: number | undefined
}

const make = (options: Options | undefined, disk: DiskCache) =>
  Effect.gen(function* () {
    const library = yield* pathSetting("Nvrtc", "library", options?.library, "EFFECT_CUDA_NVRTC")
    const toolchain = yield* Effect.acquireRelease(
      Effect.sync(() => makeToolchain(library)),
      (toolchain) => Effect.promise(() => toolchain.close())
    )
    return Context.make(Compiler, makeCompiler(nvrtcPlanner(toolchain), disk))
  })

const makeChecked = (options: Options) =>
  Effect.andThen(
    Effect.orDie(attempt(() => knownOptions("options", options, { library: true }))),
    make(options, noDiskCache)
  )

/**
 * Provides `Compiler`, with a cache in memory. It never fails, and looks for nothing until first use: a missing library
 * is that use's `LibraryMissing`. Its processes stop when the Layer closes.
 *
 * ```ts
 * const Gpu = Nvrtc.layer().pipe(Layer.provideMerge(Cuda.layer()), Layer.provideMerge(NativeDriver.layer()))
 * ```
 */
export const layer = (options?: Options): Layer.Layer<Compiler> =>
  scopedLayer(make(options, noDiskCache).pipe(warnOfIgnored("Nvrtc.layer", options)))

/**
 * `layer`, with its options read from configuration. An unknown option is a defect, an `InvalidArgument`.
 *
 * ```ts
 * // `place` is a `Config` of a string.
 * const Configured = Nvrtc.layerConfig({ library: place })
 * ```
 */
export const layerConfig = (options: WrappedConfig<Options>): Layer.Layer<Compiler, ConfigError> =>
  scopedLayer(Effect.flatMap(readOptions<Options>(options), makeChecked))

/**
 * `layer`, with a cache on disk behind the one in memory. A folder that cannot be used costs only a warning.
 *
 * ```ts
 * const Cached = Nvrtc.layerWithDiskCache({ directory: ".cache/kernels" }).pipe(Layer.provide(NodeFileSystem.layer))
 * ```
 */
export const layerWithDiskCache = (options?: DiskCacheOptions): Layer.Layer<Compiler, never, FileSystem> =>
  openDiskCache("Nvrtc", options).pipe(
    Effect.flatMap((disk) => make(options, disk)),
    warnOfIgnored("Nvrtc.layerWithDiskCache", options),
    scopedLayer
  )

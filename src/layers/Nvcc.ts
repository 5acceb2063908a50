/**
 * The `Compiler` over nvcc, the CUDA toolkit's command-line compiler. It is for files that `Nvrtc` refuses: those with
 * code for the CPU, launches or the Thrust library. Only their GPU code is built. It needs nvcc and a C++ compiler, and
 * neither a GPU nor a driver.
 *
 * ```ts
 * const module = yield* CudaModule.fromSourceFile("whole-program.cu").pipe(Effect.provide(Nvcc.layer()))
 * ```
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { InvalidArgument } from "../errors/CudaError.js"
import { knownOptions } from "../errors/validate.js"
import { Installations } from "../native/nvcc/Installations.js"
import { Runner } from "../native/nvcc/Runner.js"
import { Compiler } from "../resources/Compiler.js"
import { scopedLayer } from "../resources/internal/adapter/index.js"
import type { ConfigError, FileSystem, WrappedConfig } from "../resources/internal/adapter/types.js"
import { attempt } from "../resources/internal/bridge.js"
import { type DiskCache, noDiskCache } from "../resources/internal/compile/diskCache.js"
import { nvccPlanner } from "../resources/internal/compile/nvccPlanner.js"
import { makeCompiler } from "../resources/internal/compile/service.js"
import { openDiskCache, pathSetting } from "../resources/internal/compile/settings.js"
import { readOptions } from "../resources/internal/readOptions.js"

/** Where nvcc is. */
export interface Options {
  /**
   * The nvcc program, or a folder that it is installed in, which is then the only place tried. The default is
   * `EFFECT_CUDA_NVCC`, and without that, a search of the usual places.
   */
  readonly program?: string | URL | undefined
}

/** Where nvcc is, and where its results are kept. */
export interface DiskCacheOptions extends Options {
  /** Where the cache goes. The default is `EFFECT_CUDA_CACHE`, and without that, the user's cache folder. */
  readonly directory?: string | URL | undefined
  /** The most that the cache may hold. The default is 256 MiB. Anything but a size logs a warning and means that. */
  readonly maxBytes?: number | undefined
}

/** As with `Nvrtc`, the Layer itself never fails. An unknown option is the error of every compile. */
const refusing = (error: InvalidArgument): Compiler => ({ _tag: "Compiler", compile: () => Effect.fail(error) })

const make = <O extends Options, R>(
  options: O,
  known: Record<keyof O, true>,
  disk: Effect.Effect<DiskCache, never, R>
) =>
  Effect.gen(function* () {
    yield* attempt<O, InvalidArgument>(() => knownOptions("options", options, known))
    const program = (yield* pathSetting("Nvcc", "program", options.program, "EFFECT_CUDA_NVCC")) || undefined
    const runner = yield* Effect.acquireRelease(
      Effect.sync(() => new Runner()),
      (runner) => Effect.promise(() => runner.close())
    )
    const search = { program, platform: process.platform, arch: process.arch, env: process.env }
    return makeCompiler(nvccPlanner(new Installations(search, runner), runner), yield* disk)
  }).pipe(
    Effect.catchTag("InvalidArgument", (error) => Effect.succeed(refusing(error))),
    Effect.map((compiler) => Context.make(Compiler, compiler))
  )

const makeInMemory = (options: Options) => make(options, { program: true }, Effect.succeed(noDiskCache))

/**
 * Provides `Compiler`, with a cache in memory. It never fails, and looks for nothing until first use: a missing nvcc is
 * that use's `LibraryMissing`. Its processes stop when the Layer closes.
 *
 * ```ts
 * const compiled = Compiler.compileFile("whole-program.cu").pipe(Effect.provide(Nvcc.layer()))
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<Compiler> => scopedLayer(makeInMemory(options))

/**
 * `layer`, with its options read from configuration.
 *
 * ```ts
 * // `place` is a `Config` of a string.
 * const Configured = Nvcc.layerConfig({ program: place })
 * ```
 */
export const layerConfig = (options: WrappedConfig<Options>): Layer.Layer<Compiler, ConfigError> =>
  scopedLayer(Effect.flatMap(readOptions<Options>(options), makeInMemory))

/**
 * `layer`, with a cache on disk behind the one in memory. A folder that cannot be used costs only a warning.
 *
 * ```ts
 * const Cached = Nvcc.layerWithDiskCache({ directory: ".cache/kernels" }).pipe(Layer.provide(NodeFileSystem.layer))
 * ```
 */
export const layerWithDiskCache = (options: DiskCacheOptions = {}): Layer.Layer<Compiler, never, FileSystem> =>
  scopedLayer(make(options, { program: true, directory: true, maxBytes: true }, openDiskCache("Nvcc", options)))

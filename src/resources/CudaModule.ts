/**
 * A module is compiled GPU code, loaded into one context. It comes from an image: PTX, which is assembly language for
 * any recent GPU, a cubin, which is machine code for one generation, or a fatbin, which bundles several of those.
 *
 * ```ts
 * const module = yield* CudaModule.fromFile("kernels.ptx")
 * const clear = yield* Kernel.get(module, "clear", [Param.ptr("f32")])
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { maxImageBytes } from "../compiler/image/index.js"
import { link as linkImages } from "../engine/code/link.js"
import { ModuleImpl } from "../engine/code/Module.js"
import type { ImageInput, JitOptions } from "../engine/code/types.js"
import { type InitError, ModuleLoadFailure, type ResourceError, type SymbolNotFound } from "../errors/CudaError.js"
import { instance, nameOf } from "../errors/validate.js"
import { LoadingMode } from "../native/cuda/constants.js"
import type * as Compiler from "./Compiler.js"
import type { CudaContext } from "./CudaContext.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { Driver } from "./Driver.js"
import type { ElementType } from "./Element.js"
import type { FileSystem } from "./internal/adapter/types.js"
import { askDriver } from "./internal/ask.js"
import { run, traced } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { pathOf, readFile } from "./internal/readFile.js"
import { scopedModule } from "./internal/scopedModule.js"
import { readSourceFile } from "./internal/sourceFile.js"
import { typedBuffer } from "./internal/typedBuffer.js"
import { moduleFromSource } from "./kernel/compiledModule.js"

export type { ImageInput, JitOptions } from "../engine/code/types.js"

/** Loaded code. `Kernel.get` finds its kernels, and `global` its variables. */
export interface CudaModule extends Pipeable, Inspectable {
  readonly _tag: "CudaModule"
  /** The context that it is loaded in. */
  readonly context: CudaContext
  /** The driver's `CUmodule`, for other native code. */
  readonly handle: bigint
  /** What the driver's compiler and linker reported, such as register counts when `verbose` is set. */
  readonly log: string
}

/** A module's making can be interrupted, and its release unloads it behind its kernels. */
const loadImage = (
  image: ImageInput,
  options: JitOptions = {}
): Effect.Effect<CudaModule, ResourceError | ModuleLoadFailure, CudaContext | Scope> =>
  scopedModule((context) => ModuleImpl.load(context, image, options)).pipe(traced("CudaModule.load"))

/**
 * Loads an image, and links it with the toolkit's device runtime if its kernels launch kernels. After the scope closes
 * it is unloaded once its kernels have finished.
 *
 * ```ts
 * const module = yield* CudaModule.load(ptx)
 * ```
 */
export const load = (
  image: ImageInput,
  options: JitOptions = {}
): Effect.Effect<CudaModule, ResourceError | ModuleLoadFailure, CudaContext | Scope> =>
  loadImage(image, options).pipe(warnOfUnknown("CudaModule.load", options))

/**
 * Links images that were compiled as `relocatable`, and static libraries of such code, into one module. If the code
 * launches kernels and the toolkit's device runtime is not among them, that is found and linked too.
 *
 * ```ts
 * const caller = yield* Compiler.compileFile("kernels.cu", { relocatable: true })
 * const helpers = yield* Compiler.compileFile("helpers.cu", { relocatable: true })
 * const module = yield* CudaModule.link([caller.image, helpers.image])
 * ```
 */
export const link = (
  images: ReadonlyArray<ImageInput>,
  options: JitOptions = {}
): Effect.Effect<CudaModule, ResourceError | ModuleLoadFailure, CudaContext | Scope> =>
  scopedModule((context) => linkImages(context, images, options)).pipe(
    warnOfUnknown("CudaModule.link", options),
    traced("CudaModule.link")
  )

/**
 * Loads a file of PTX, a cubin or a fatbin, given by path or `file:` URL. Its contents decide which it is.
 *
 * ```ts
 * const module = yield* CudaModule.fromFile(new URL("kernels.fatbin", import.meta.url))
 * ```
 */
export const fromFile = (
  file: string | URL,
  options?: JitOptions
): Effect.Effect<CudaModule, ResourceError | ModuleLoadFailure, FileSystem | CudaContext | Scope> =>
  Effect.gen(function* () {
    const path = yield* pathOf(file)
    const bytes = yield* readFile(path, maxImageBytes, (message) => new ModuleLoadFailure({ message, log: "" }))
    const namingFile = ({ call, code, codeName, log, message }: ModuleLoadFailure) =>
      Effect.fail(new ModuleLoadFailure({ call, code, codeName, log, message: `${path}: ${message}` }))
    return yield* Effect.catchTag(loadImage(bytes, options), "ModuleLoadFailure", namingFile)
  }).pipe(warnOfUnknown("CudaModule.fromFile", options))

/**
 * Compiles CUDA C++ for the context's device, and loads it. `Kernel.get` and `CudaModule.global` then take each of
 * `options.names` as it was written.
 *
 * ```ts
 * const module = yield* CudaModule.fromSource(source, { names: ["scale<float>"] })
 * const scale = yield* Kernel.get(module, "scale<float>", [Param.ptr("f32"), Param.f32])
 * ```
 */
export const fromSource = (
  source: Compiler.Source,
  options?: Compiler.Options
): Effect.Effect<
  CudaModule,
  Compiler.CompileError | ResourceError | ModuleLoadFailure,
  Compiler.Compiler | CudaContext | Scope
> => moduleFromSource(source, options)

/**
 * `fromSource` for a file, given by path or `file:` URL. Its quoted includes are looked for beside it first.
 *
 * ```ts
 * const module = yield* CudaModule.fromSourceFile("kernels.cu", { defines: { TILE: 16 } })
 * ```
 */
export const fromSourceFile = (
  file: string | URL,
  options?: Compiler.Options
): Effect.Effect<
  CudaModule,
  Compiler.CompileError | ResourceError | ModuleLoadFailure,
  Compiler.Compiler | FileSystem | CudaContext | Scope
> => Effect.flatMap(readSourceFile(file, options), (read) => moduleFromSource(read.source, read.options))

/**
 * A global variable of the GPU code, which is declared `__device__` or `__constant__`, as a buffer. It lives as long as
 * the module.
 *
 * ```ts
 * // __constant__ float taps[3];
 * const taps = yield* CudaModule.global(module, "taps", "f32")
 * yield* DeviceBuffer.upload(taps, Float32Array.of(0.25, 0.5, 0.25))
 * ```
 */
export const global = <T extends ElementType>(
  module: CudaModule,
  name: string,
  type: T
): Effect.Effect<DeviceBuffer<T>, ResourceError | SymbolNotFound> =>
  run(function* () {
    const self = instance("module", ModuleImpl, "a CudaModule", module)
    return typedBuffer<T>(yield* self.findVariable(name, type))
  })

/**
 * Whether the driver loads each kernel with its module or on first use. `CUDA_MODULE_LOADING` sets it.
 *
 * ```ts
 * const isLazy = (yield* CudaModule.loadingMode) === "lazy"
 * ```
 */
export const loadingMode: Effect.Effect<"eager" | "lazy", InitError, Driver> = askDriver((session) =>
  nameOf(LoadingMode, session.read("cuModuleGetLoadingMode"), "eager")
)

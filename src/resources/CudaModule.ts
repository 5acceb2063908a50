/** Device code loaded into one context. */
import type * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { LoadingMode } from "../native/cuda/constants.js"
import type { Driver } from "./Driver.js"
import type { Out } from "../native/cuda/signatures.js"
import type { InitError, ModuleLoadFailure, ResourceError, SymbolNotFound } from "../errors/CudaError.js"
import type { CudaContext } from "./CudaContext.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType } from "./Element.js"
import { run } from "./internal/bridge.js"
import { publish } from "../engine/memory/ranges.js"
import { askDriver } from "./internal/contextual.js"
import { linkModule, loadModule, ModuleImpl } from "../engine/code/Module.js"
import { instance, nameOf } from "../errors/validate.js"

export { fromFile, fromSource, fromSourceFile } from "./internal/moduleSources.js"

export interface CudaModule extends Pipeable, Inspectable {
  readonly _tag: "CudaModule"
  readonly context: CudaContext
  /** The `CUmodule`. */
  readonly handle: bigint
  /** What the driver's compiler and linker reported, such as register counts when `verbose` is set. */
  readonly log: string
}

/** PTX as a string, or the bytes of PTX, a cubin or a fatbin. */
export type ImageInput = string | ArrayBuffer | ArrayBufferView

/** How the driver compiles PTX. Machine code is loaded as it is. */
export interface JitOptions {
  readonly maxRegisters?: number | undefined
  /** From 0 to 4, the default. */
  readonly optimizationLevel?: number | undefined
  readonly debugInfo?: boolean | undefined
  readonly lineInfo?: boolean | undefined
  readonly verbose?: boolean | undefined
}

/** Loads an image. After the scope closes it is unloaded once its kernels have finished. */
export const load = (
  image: ImageInput,
  options?: JitOptions
): Effect.Effect<CudaModule, ResourceError | ModuleLoadFailure, CudaContext | Scope> => loadModule(image, options)

/** Links images of relocatable device code, PTX or cubins, into one module. */
export const link = (
  images: ReadonlyArray<ImageInput>,
  options?: JitOptions
): Effect.Effect<CudaModule, ResourceError | ModuleLoadFailure, CudaContext | Scope> => linkModule(images, options)

/** A `__device__` or `__constant__` variable as a buffer. It lives as long as the module. */
export const global = <T extends ElementType>(
  module: CudaModule,
  name: string,
  type: T
): Effect.Effect<DeviceBuffer<T>, ResourceError | SymbolNotFound> =>
  run(function* () {
    return publish<T>(yield* instance("module", ModuleImpl, "a CudaModule", module).variable(name, type))
  })

/** Whether the driver loads each kernel with its module or on first use. `CUDA_MODULE_LOADING` sets it. */
export const loadingMode: Effect.Effect<"eager" | "lazy", InitError, Driver> = askDriver((session) => {
  const out: Out = [0]
  session.call("cuModuleGetLoadingMode", out)
  return nameOf(LoadingMode, out[0], "eager")
})

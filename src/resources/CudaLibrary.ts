/**
 * Compiled GPU code that belongs to no context, so that one load serves several GPUs. `Kernel.get` resolves its kernels
 * in the context at hand. For one GPU, use `CudaModule`.
 *
 * ```ts
 * const library = yield* CudaLibrary.load(ptx)
 * const clear = yield* Kernel.get(library, "clear", [Param.ptr("f32")]).pipe(CudaContext.use(context))
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { LibraryImpl } from "../engine/code/Library.js"
import type { InitError, ModuleLoadFailure, ResourceError, SymbolNotFound } from "../errors/CudaError.js"
import { instance } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import type { ImageInput, JitOptions } from "./CudaModule.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { Driver } from "./Driver.js"
import type { ElementType } from "./Element.js"
import { run, traced } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { acquire, release } from "./internal/lifetime.js"
import { backendIn, contextIn } from "./internal/services.js"
import { typedBuffer } from "./internal/typedBuffer.js"

/** Loaded code, with its kernels and variables. */
export interface CudaLibrary extends Pipeable, Inspectable {
  readonly _tag: "CudaLibrary"
  /** The driver's `CUlibrary`, for other native code. */
  readonly handle: bigint
}

/**
 * Loads compiled code until the scope closes. The driver may finish compiling it only when a context first uses it, so
 * errors in PTX can surface then.
 *
 * ```ts
 * const library = yield* CudaLibrary.load(ptx, { lineInfo: true })
 * ```
 */
export const load = (
  image: ImageInput,
  options: JitOptions = {}
): Effect.Effect<CudaLibrary, InitError | ModuleLoadFailure, Driver | Scope> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.acquireRelease(
      acquire<LibraryImpl, InitError | ModuleLoadFailure>(restore, (caller) =>
        LibraryImpl.load(backendIn(caller), image, options)
      ),
      release
    )
  ).pipe(warnOfUnknown("CudaLibrary.load", options), traced("CudaLibrary.load"))

/**
 * This context's copy of a `__device__` or `__constant__` variable, as a buffer.
 *
 * ```ts
 * const counter = yield* CudaLibrary.global(library, "counter", "u32")
 * ```
 */
export const global = <T extends ElementType>(
  library: CudaLibrary,
  name: string,
  type: T
): Effect.Effect<DeviceBuffer<T>, ResourceError | SymbolNotFound | ModuleLoadFailure, CudaContext> =>
  run(function* (caller) {
    const self = instance("library", LibraryImpl, "a CudaLibrary", library)
    return typedBuffer<T>(yield* self.findVariable(name, type, contextIn(caller)))
  })

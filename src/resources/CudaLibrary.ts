/** Device code that belongs to no context. `Kernel.get` resolves its kernels in the context at hand. */
import type * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import type { Driver } from "./Driver.js"
import type { InitError, ModuleLoadFailure, ResourceError, SymbolNotFound } from "../errors/CudaError.js"
import type { CudaContext } from "./CudaContext.js"
import type { ImageInput, JitOptions } from "./CudaModule.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType } from "./Element.js"
import { acquire, run, traced } from "./internal/bridge.js"
import { publish } from "../engine/memory/ranges.js"
import { backendOf, serviceOf } from "./internal/contextual.js"
import { LibraryImpl } from "../engine/code/Module.js"
import { Job } from "../engine/scheduling/task.js"
import { instance } from "../errors/validate.js"

export interface CudaLibrary extends Pipeable, Inspectable {
  readonly _tag: "CudaLibrary"
  /** The `CUlibrary`. */
  readonly handle: bigint
}

/** Loads an image. The driver may compile it only when a context first uses it, so PTX errors can surface then. */
export const load = (
  image: ImageInput,
  options: JitOptions = {}
): Effect.Effect<CudaLibrary, InitError | ModuleLoadFailure, Driver | Scope> =>
  acquire<LibraryImpl, InitError | ModuleLoadFailure>(
    (caller) => new Job(LibraryImpl.load(backendOf(caller), image, options))
  ).pipe(traced("CudaLibrary.load"))

/** This context's copy of a `__device__` or `__constant__` variable, as a buffer. */
export const global = <T extends ElementType>(
  library: CudaLibrary,
  name: string,
  type: T
): Effect.Effect<DeviceBuffer<T>, ResourceError | SymbolNotFound | ModuleLoadFailure, CudaContext> =>
  run(function* (caller) {
    const self = instance("library", LibraryImpl, "a CudaLibrary", library)
    return publish<T>(yield* self.variable(name, type, serviceOf(caller)))
  })

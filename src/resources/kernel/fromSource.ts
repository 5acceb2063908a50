/** From CUDA C++ to a launchable kernel in one step. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { oneLine } from "../../compiler/request.js"
import { checkSignature } from "../../engine/code/signature.js"
import type { InvalidArgument, ModuleLoadFailure, ResourceError, SymbolNotFound } from "../../errors/CudaError.js"
import { list, record } from "../../errors/validate.js"
import type { CompileError, Compiler, Options, Source } from "../Compiler.js"
import type { CudaContext } from "../CudaContext.js"
import * as CudaModule from "../CudaModule.js"
import type { FileSystem } from "../internal/adapter/types.js"
import { attempt } from "../internal/bridge.js"
import type { Kernel } from "../Kernel.js"
import type * as Param from "../Param.js"
import { get } from "./get.js"

type Compiling<S extends ReadonlyArray<Param.Any>, R = never> = Effect.Effect<
  Kernel<Param.Values<S>>,
  CompileError | ModuleLoadFailure | ResourceError | SymbolNotFound,
  R | Compiler | CudaContext | Scope
>

/** Checks what it can before the compile, and adds the kernel to `names` unless its name is already mangled. */
const naming = (name: string, signature: ReadonlyArray<Param.Any>, options: Options = {}) =>
  attempt<Options, InvalidArgument>(() => {
    checkSignature(signature)
    const names = list("names", record("options", options).names ?? [])
    return oneLine("name", name).startsWith("_Z") ? options : { ...options, names: [...names, name] }
  })

/**
 * Compiles and loads a source, and finds one kernel in it. `name` is written as in C++, such as `scale<float>`, so the
 * kernel need not be `extern "C"`.
 */
export const fromSource = <const S extends ReadonlyArray<Param.Any>>(
  source: Source,
  name: string,
  signature: S,
  options?: Options
): Compiling<S> =>
  naming(name, signature, options).pipe(
    Effect.flatMap((named) => CudaModule.fromSource(source, named)),
    Effect.flatMap((module) => get(module, name, signature))
  )

/** `fromSource` for a file, given by path or `file:` URL. */
export const fromSourceFile = <const S extends ReadonlyArray<Param.Any>>(
  file: string | URL,
  name: string,
  signature: S,
  options?: Options
): Compiling<S, FileSystem> =>
  naming(name, signature, options).pipe(
    Effect.flatMap((named) => CudaModule.fromSourceFile(file, named)),
    Effect.flatMap((module) => get(module, name, signature))
  )

/** From CUDA C++ to a launchable kernel in one step. */
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { InvalidArgument, ModuleLoadFailure, ResourceError, SymbolNotFound } from "../../errors/CudaError.js"
import type { CompileError, Compiler, Options, Source } from "../Compiler.js"
import { oneLine } from "../../compiler/request.js"
import type { CudaContext } from "../CudaContext.js"
import { run } from "../internal/bridge.js"
import { checkSignature } from "../../engine/code/Kernel.js"
import * as moduleSources from "../internal/moduleSources.js"
import { list, record } from "../../errors/validate.js"
import { get, type Kernel } from "../Kernel.js"
import type * as Param from "../Param.js"

type Compiling<S extends ReadonlyArray<Param.Any>, R = never> = Effect.Effect<
  Kernel<Param.Values<S>>,
  CompileError | ModuleLoadFailure | ResourceError | SymbolNotFound,
  R | Compiler | CudaContext | Scope
>

/** Checks what it can before the compile, and adds the kernel to `names` unless its name is already mangled. */
const naming = (name: string, signature: ReadonlyArray<Param.Any>, options: Options = {}) =>
  run<Options, InvalidArgument>(function* () {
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
    Effect.flatMap((named) => moduleSources.fromSource(source, named)),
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
    Effect.flatMap((named) => moduleSources.fromSourceFile(file, named)),
    Effect.flatMap((module) => get(module, name, signature))
  )

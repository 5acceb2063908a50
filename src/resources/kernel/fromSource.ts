/** From CUDA C++ to a launchable kernel in one step. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { oneLine } from "../../compiler/request.js"
import { checkSignature } from "../../engine/code/signature.js"
import type { InvalidArgument, ModuleLoadFailure, ResourceError, SymbolNotFound } from "../../errors/CudaError.js"
import { list, record } from "../../errors/validate.js"
import type { CompileError, Compiler, Options, Source } from "../Compiler.js"
import type { CudaContext } from "../CudaContext.js"
import type { FileSystem } from "../internal/adapter/types.js"
import { attempt } from "../internal/bridge.js"
import type { Kernel } from "../Kernel.js"
import type * as Param from "../Param.js"
import { buildKernel } from "./buildKernel.js"
import { readSourceFile } from "../internal/sourceFile.js"
import { loadBuild } from "./compiledModule.js"
import { get, isStrict, type SignatureOptions } from "./get.js"

/** Checks what it can before the compile. */
const check = (name: string, signature: ReadonlyArray<Param.Any>, options: Options, checks: SignatureOptions) =>
  attempt<void, InvalidArgument>(() => {
    checkSignature(signature)
    list("names", record("options", options).names ?? [])
    oneLine("name", name)
    isStrict("checks", checks)
  })

/**
 * Compiles and loads a source, and finds one kernel in it. `name` is written as in C++, such as `scale<float>`, so the
 * kernel need not be `extern "C"`. `options` are the compiler's, and `checks` are those of `Kernel.get`.
 *
 * ```ts
 * const source = "template <class T> __global__ void scale(T* data, T by) { data[threadIdx.x] *= by; }"
 * const scale = yield* Kernel.fromSource(source, "scale<float>", [Param.ptr("f32"), Param.f32])
 * ```
 */
export const fromSource = <const S extends ReadonlyArray<Param.Any>>(
  source: Source,
  name: string,
  signature: S,
  options: Options = {},
  checks: SignatureOptions = {}
): Effect.Effect<
  Kernel<Param.Values<S>>,
  CompileError | ModuleLoadFailure | ResourceError | SymbolNotFound,
  Compiler | CudaContext | Scope
> =>
  check(name, signature, options, checks).pipe(
    Effect.flatMap(() => buildKernel(source, name, options)),
    Effect.flatMap((built) => loadBuild(built, name)),
    Effect.flatMap((module) => get(module, name, signature, checks))
  )

/**
 * `fromSource` for a file, given by path or `file:` URL.
 *
 * ```ts
 * const clear = yield* Kernel.fromSourceFile("kernels.cu", "clear", [Param.ptr("f32")])
 * ```
 */
export const fromSourceFile = <const S extends ReadonlyArray<Param.Any>>(
  file: string | URL,
  name: string,
  signature: S,
  options: Options = {},
  checks: SignatureOptions = {}
): Effect.Effect<
  Kernel<Param.Values<S>>,
  CompileError | ModuleLoadFailure | ResourceError | SymbolNotFound,
  FileSystem | Compiler | CudaContext | Scope
> =>
  check(name, signature, options, checks).pipe(
    Effect.flatMap(() => readSourceFile(file, options)),
    Effect.flatMap((read) => fromSource(read.source, name, signature, read.options, checks))
  )

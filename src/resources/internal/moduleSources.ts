/** Modules from files and from CUDA C++. `CudaModule` exports these. */
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { maxImageBytes } from "../../compiler/image/index.js"
import { ModuleLoadFailure, type ResourceError } from "../../errors/CudaError.js"
import * as Compiler from "../Compiler.js"
import { pathOf, readFile } from "./readFile.js"
import type { CudaContext } from "../CudaContext.js"
import type { CudaModule, JitOptions } from "../CudaModule.js"
import { loadModule } from "../../engine/code/Module.js"

type Loading<E, R> = Effect.Effect<CudaModule, E | ModuleLoadFailure | ResourceError, R | CudaContext | Scope>

/** Loads a file of PTX, a cubin or a fatbin, given by path or `file:` URL. Its contents decide which it is. */
export const fromFile = (file: string | URL, options?: JitOptions): Loading<never, FileSystem> =>
  Effect.gen(function* () {
    const path = yield* pathOf(file)
    const bytes = yield* readFile(path, maxImageBytes, (message) => new ModuleLoadFailure({ message, log: "" }))
    return yield* Effect.catchTag(
      loadModule(bytes, options),
      "ModuleLoadFailure",
      ({ call, code, codeName, log, message }) =>
        Effect.fail(new ModuleLoadFailure({ call, code, codeName, log, message: `${path}: ${message}` }))
    )
  })

/** The module's `log` starts with the compiler's, so that its warnings are not lost. */
const loadCompiled = ({ image, log, names }: Compiler.Compiled) =>
  Effect.tap(loadModule(image, undefined, names), (module) => {
    Object.assign(module, { log: log + module.log })
  })

/**
 * Compiles CUDA C++ for the context's device, and loads it. `Kernel.get` and `CudaModule.global` then take each of
 * `options.names` as it was written.
 */
export const fromSource = (
  source: Compiler.Source,
  options?: Compiler.Options
): Loading<Compiler.CompileError, Compiler.Compiler> => Effect.flatMap(Compiler.compile(source, options), loadCompiled)

/** `fromSource` for a file, given by path or `file:` URL. Its quoted includes are looked for beside it first. */
export const fromSourceFile = (
  file: string | URL,
  options?: Compiler.Options
): Loading<Compiler.CompileError, Compiler.Compiler | FileSystem> =>
  Effect.flatMap(Compiler.compileFile(file, options), loadCompiled)

/**
 * Compiles CUDA C++ while the program runs. The result is a cubin, which is machine code for one generation of GPU, or
 * PTX, an assembly language that the driver finishes compiling for that generation or any later one. To compile and
 * load in one step, use `Kernel.fromSource`.
 *
 * `Nvrtc.layer()` or `Nvcc.layer()` provides the service, and in a test `MockCompiler.layer` can.
 *
 * ```ts
 * const { image } = yield* Compiler.compile(source)
 * const module = yield* CudaModule.load(image)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import { checkOptions, makeRequest, namedTarget, type Request } from "../compiler/request.js"
import type { Architecture, Compiled, Options, Source } from "../compiler/types.js"
import { contextOf } from "../engine/context/Context.js"
import { knownDriverVersion } from "../engine/context/driverVersion.js"
import type { CompileFailure, InvalidArgument, LibraryMissing, UnsupportedHardware } from "../errors/CudaError.js"
import { mustBe } from "../errors/validate.js"
import { architectureOf } from "../native/cuda/architectures.js"
import type { Need } from "../native/nvrtc/protocol.js"
import type { CudaContext } from "./CudaContext.js"
import { type Caller, findService, makeTag, withCaller } from "./internal/adapter/index.js"
import type { FileSystem, Tag } from "./internal/adapter/types.js"
import { traced } from "./internal/bridge.js"
import { failWith } from "./internal/compile/Plan.js"
import { readSourceFile } from "./internal/sourceFile.js"
import { ContextTag } from "./internal/services.js"

export type { Architecture, Compiled, Options, Source } from "../compiler/types.js"

/** A compiler and its cache. It has no public members: use `compile` and `compileFile`. */
export interface Compiler {
  readonly _tag: "Compiler"
  /** @internal */
  readonly compile: (request: Request) => Effect.Effect<Compiled, CompileError>
}

/** The key of the service. */
export const Compiler: Tag<Compiler> = makeTag<Compiler>("effect-cuda/Compiler")

/** What a compile can fail with. */
export type CompileError = CompileFailure | LibraryMissing | InvalidArgument | UnsupportedHardware

/** The type of `compile` and `compileFile`, which need a `CudaContext` only if they are given no architecture. */
export interface Compile<Input, R> {
  (
    input: Input,
    options: Options & {
      /** What to compile for. */
      readonly architecture: Architecture
    }
  ): Effect.Effect<Compiled, CompileError, R>
  (input: Input, options?: Options): Effect.Effect<Compiled, CompileError, R | CudaContext>
}

/** What to compile for, and what the driver that will load the result needs done to PTX. */
interface Destination {
  readonly need: Need
  readonly adaptPtx: (ptx: string) => string
}

const destinationOf = (options: Options, caller: Caller): Destination => {
  const { architecture } = checkOptions(options)
  const context = findService(caller, ContextTag)
  const device = context && contextOf(context).device
  const driver = device && knownDriverVersion(device.session)
  if (architecture !== undefined) return { need: { target: namedTarget(architecture), driver }, adaptPtx: (ptx) => ptx }
  if (device === undefined) throw mustBe("architecture", "given where there is no CudaContext", undefined)
  const { backend, computeCapability } = device
  const target = { device: architectureOf(computeCapability), cubin: backend.preferredCode === "cubin" }
  return { need: { target, driver }, adaptPtx: (ptx) => backend.adaptPtx(ptx) }
}

const run = (source: Source, options: Options): Effect.Effect<Compiled, CompileError, Compiler> =>
  withCaller((caller) => {
    try {
      const { adaptPtx, need } = destinationOf(options, caller)
      const request = makeRequest(source, options, need)
      return Effect.flatMap(Compiler, (compiler) => compiler.compile(request)).pipe(
        Effect.map((compiled) =>
          compiled.kind === "ptx" ? { ...compiled, image: adaptPtx(compiled.image) } : compiled
        ),
        Effect.tap(({ architecture, origin }) => Effect.annotateCurrentSpan({ architecture, origin })),
        traced("Compiler.compile", { file: request.program.fileName })
      )
    } catch (thrown) {
      return failWith(thrown)
    }
  })

/**
 * Compiles a source, or takes the result from the cache. Interrupting it stops the compiler. It needs a `CudaContext`
 * only if it is given no architecture.
 *
 * ```ts
 * const { image, warnings } = yield* Compiler.compile(source, { architecture: "compute_80", defines: { TILE: 16 } })
 * ```
 *
 * @function
 */
export const compile: {
  (
    input: Source,
    options: Options & {
      /** What to compile for. */
      readonly architecture: Architecture
    }
  ): Effect.Effect<Compiled, CompileError, Compiler>
  (input: Source, options?: Options): Effect.Effect<Compiled, CompileError, Compiler | CudaContext>
} = (source: Source, options: Options = {}) => run(source, options)

/**
 * Compiles a file, given by path or `file:` URL. Its quoted includes are looked for beside it first.
 *
 * ```ts
 * const { image } = yield* Compiler.compileFile(new URL("kernels.cu", import.meta.url))
 * ```
 *
 * @function
 */
export const compileFile: {
  (
    input: string | URL,
    options: Options & {
      /** What to compile for. */
      readonly architecture: Architecture
    }
  ): Effect.Effect<Compiled, CompileError, Compiler | FileSystem>
  (input: string | URL, options?: Options): Effect.Effect<Compiled, CompileError, Compiler | FileSystem | CudaContext>
} = (file: string | URL, options: Options = {}) =>
  Effect.flatMap(readSourceFile(file, options), (read) => run(read.source, read.options))

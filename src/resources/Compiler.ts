/** Compiles CUDA C++ to a cubin or to PTX. `Nvrtc.layer()` provides the service. */
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import { resolve } from "node:path"
import type { Target } from "../native/nvrtc/protocol.js"
import { maxSourceBytes } from "../compiler/source/sourceText.js"
import type {
  CompileFailure,
  Diagnostic,
  InvalidArgument,
  LibraryMissing,
  UnsupportedHardware
} from "../errors/CudaError.js"
import { sourceFailure } from "../compiler/failures.js"
import { pathOf, readFile } from "./internal/readFile.js"
import { checkOptions, makeRequest, namedTarget, type Request } from "../compiler/request.js"
import { failWith } from "./internal/compile/service.js"
import type { CudaContext } from "./CudaContext.js"
import { traced } from "./internal/bridge.js"
import { contextOf, ContextTag } from "../engine/context/Context.js"
import { mustBe } from "../errors/validate.js"

/** A compiler and its cache. It has no public members: use `compile` and `compileFile`. */
export interface Compiler {
  readonly _tag: "Compiler"
  /** @internal */
  readonly compile: (request: Request) => Effect.Effect<Compiled, CompileError>
}

export const Compiler: Context.Tag<Compiler, Compiler> = Context.GenericTag<Compiler>("effect-cuda/Compiler")

/** CUDA C++ as a string, or as bytes in UTF-8, or in UTF-16 with a byte order mark. */
export type Source = string | ArrayBuffer | ArrayBufferView

/** As for `nvcc -arch`: `sm_90` gives a cubin, and `compute_90` gives PTX. */
export type Architecture = `${"sm" | "compute"}_${number}${"" | "a" | "f"}`

export interface Options {
  /** What to compile for. The default is the device of the `CudaContext` service. */
  readonly architecture?: Architecture | undefined
  /** The source's name in messages, and the place that quoted includes start from. The default is `kernel.cu`. */
  readonly fileName?: string | undefined
  /** Macros. A string is pasted as code, and a boolean is 1 or 0. */
  readonly defines?: Readonly<Record<string, string | number | bigint | boolean>> | undefined
  /** Folders to search for headers, as paths or `file:` URLs, before the toolkit's. */
  readonly includePaths?: ReadonlyArray<string | URL> | undefined
  /** Headers by the name they are included under. They take precedence over files. */
  readonly headers?: Readonly<Record<string, Source>> | undefined
  /** Kernels and variables to find by their C++ names, such as `scale<float>`. Naming a template instantiates it. */
  readonly names?: ReadonlyArray<string> | undefined
  /** The default is `c++17`. */
  readonly standard?: "c++11" | "c++14" | "c++17" | "c++20" | undefined
  /** Trades accuracy for speed in single-precision division, roots and transcendental functions. */
  readonly fastMath?: boolean | undefined
  /** Keeps source lines in the image, for profilers and for the mock driver's fault reports. */
  readonly lineInfo?: boolean | undefined
  /** Makes relocatable device code, for `CudaModule.link`. */
  readonly relocatable?: boolean | undefined
  /** The most registers that a thread may use. */
  readonly maxRegisters?: number | undefined
  /** More NVRTC options, one to an element, such as `--fmad=false`. */
  readonly flags?: ReadonlyArray<string> | undefined
}

/** A compiled source. Its `image` is what `CudaModule.load` and `CudaModule.link` take. */
export type Compiled = (
  { readonly kind: "cubin"; readonly image: Uint8Array<ArrayBuffer> } | { readonly kind: "ptx"; readonly image: string }
) & {
  readonly architecture: Architecture
  /** The compiler's whole output. */
  readonly log: string
  readonly warnings: ReadonlyArray<Diagnostic>
  /** The symbol for each of the `names` that were asked for. */
  readonly names: ReadonlyMap<string, string>
  /** Whether the compiler ran, or which cache answered. */
  readonly origin: "compiler" | "memory" | "disk"
}

/** What a compile can give. */
export type CompileError = CompileFailure | LibraryMissing | InvalidArgument | UnsupportedHardware

/** A compile that needs a `CudaContext` only if it is given no architecture. */
export interface Compile<Input, R> {
  (input: Input, options: Options & { readonly architecture: Architecture }): Effect.Effect<Compiled, CompileError, R>
  (input: Input, options?: Options): Effect.Effect<Compiled, CompileError, R | CudaContext>
}

/** What to compile for, and how to adapt the result. */
const aim = (options: Options, services: Context.Context<never>): [Target, (compiled: Compiled) => Compiled] => {
  if (checkOptions(options).architecture !== undefined) return [namedTarget(options.architecture), identity]
  const context = Context.getOrElse(services, ContextTag, () => undefined)
  if (context === undefined) throw mustBe("architecture", "given where there is no CudaContext", undefined)
  const { device, session } = contextOf(context)
  const { major, minor } = device.computeCapability
  const cubin = session.backend.runsCubins
  return [{ device: 10 * major + minor, cubin }, cubin ? identity : forSimulator(session.driverVersion())]
}

/**
 * NVRTC stamps PTX with its own version whatever the code uses, and a simulated driver refuses a later one as a real
 * driver would. It has no cubin to fall back on, so the stamp becomes one that it reads: CUDA 12 reads PTX 8.0.
 */
const forSimulator =
  (driverVersion: number) =>
  (compiled: Compiled): Compiled => {
    if (compiled.kind !== "ptx") return compiled
    const readable = Math.floor(driverVersion / 1000) - 4
    const restamp = (line: string, version: string) => (Number(version) > readable ? `.version ${readable}.0` : line)
    return { ...compiled, image: compiled.image.replace(/^\.version (\d+\.\d+)/m, restamp) }
  }

const run = (source: Source, options: Options): Effect.Effect<Compiled, CompileError, Compiler> =>
  Effect.contextWithEffect((services: Context.Context<Compiler>) => {
    try {
      const [target, adapt] = aim(options, services)
      const request = makeRequest(source, options, target)
      return Effect.map(Context.get(services, Compiler).compile(request), adapt).pipe(
        Effect.tap(({ architecture, origin }) => Effect.annotateCurrentSpan({ architecture, origin })),
        traced("Compiler.compile", { file: request.program.fileName })
      )
    } catch (thrown) {
      return failWith(thrown)
    }
  })

/** Compiles a source, or takes the result from the cache. Interrupting it stops the compiler. */
export const compile: Compile<Source, Compiler> = (source: Source, options: Options = {}) => run(source, options)

/** Compiles a file, given by path or `file:` URL. Its quoted includes are looked for beside it first. */
export const compileFile: Compile<string | URL, Compiler | FileSystem> = (file: string | URL, options: Options = {}) =>
  Effect.gen(function* () {
    const path = yield* pathOf(file)
    const source = yield* readFile(path, maxSourceBytes, (message) => sourceFailure(path, message))
    // The compiler has a working directory of its own, which it would put before a relative name in line information.
    const named =
      typeof options === "object" && options !== null
        ? { ...options, fileName: options.fileName ?? resolve(path) }
        : options
    return yield* run(source, named)
  })

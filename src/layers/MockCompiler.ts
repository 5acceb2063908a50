/**
 * A stand-in for the compiler, so that a test of code that compiles CUDA C++ needs no toolkit. It answers with PTX, the
 * portable assembly language of NVIDIA's GPUs, which `MockDriver` runs. Make that ahead of time, with `nvcc -ptx`.
 *
 * ```ts
 * const TestCompiler = MockCompiler.layer(() => Effect.succeed(ptx))
 * const kernel = yield* Effect.provide(Kernel.fromSource(source, "clear", [Param.ptr("f32")]), TestCompiler)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Request } from "../compiler/request.js"
import { mentionsProbe } from "../compiler/signature/probe.js"
import { InvalidArgument } from "../errors/CudaError.js"
import { callback, show } from "../errors/validate.js"
import { type Architecture, type Compiled, type CompileError, Compiler } from "../resources/Compiler.js"
import { attempt } from "../resources/internal/bridge.js"
import { returnedEffect } from "../resources/internal/userEffect.js"

/** What a stand-in is asked to compile. */
export interface Input {
  /** The CUDA C++, as text. */
  readonly source: string
  /** The option `fileName`, or the path of the file that was read. The default is `kernel.cu`. */
  readonly fileName: string
  /** The options as a compiler's flags, such as `-DTILE=16` for `defines: { TILE: 16 }`. */
  readonly flags: ReadonlyArray<string>
}

type StandIn = (input: Input) => Effect.Effect<string, CompileError>

const refuse = (problem: string) =>
  Effect.fail(new InvalidArgument({ message: `\`compile\` ${problem}`, argument: "compile" }))

const toCompiled = (ptx: unknown): Effect.Effect<Compiled, InvalidArgument> => {
  const target = typeof ptx === "string" ? /^\s*\.target\s+sm_(\d+[af]?)/m.exec(ptx)?.[1] : undefined
  if (typeof ptx !== "string" || target === undefined) return refuse(`must give PTX as text, but gave ${show(ptx)}`)
  const architecture = `compute_${target}` as Architecture
  return Effect.succeed({
    kind: "ptx",
    image: ptx,
    architecture,
    log: "",
    warnings: [],
    names: new Map(),
    origin: "compiler"
  })
}

const answer = (
  compile: StandIn,
  { flags, program: { fileName, source } }: Request
): Effect.Effect<Compiled, CompileError> => {
  // To learn a kernel's types, a source is also compiled with a probe added. It loads without, and a test need not see that.
  if (mentionsProbe(source)) return refuse("answers no probe")
  const answering = Effect.suspend(() => returnedEffect("compile", compile({ source, fileName, flags })))
  return Effect.flatMap(answering, toCompiled)
}

/**
 * Provides `Compiler`, which calls `compile` once for each compile and caches nothing. Give PTX, or fail as a compiler
 * would. Kernels are then found by the names that the PTX has. Anything but a function is a defect, an `InvalidArgument`.
 *
 * ```ts
 * const missing = new CudaError.LibraryMissing({ message: "No NVRTC here", library: "nvrtc", tried: [] })
 * const NoCompiler = MockCompiler.layer(() => Effect.fail(missing))
 * ```
 */
export const layer = (compile: (input: Input) => Effect.Effect<string, CompileError>): Layer.Layer<Compiler> => {
  const checking = Effect.orDie(attempt(() => callback("compile", compile)))
  const compiler: Compiler = { _tag: "Compiler", compile: (request) => answer(compile, request) }
  return Layer.effect(Compiler, Effect.as(checking, compiler))
}

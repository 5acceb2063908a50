import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { Compiler, CudaError, CudaModule, DeviceBuffer, Kernel } from "effect-cuda"
import { MockCompiler } from "effect-cuda/testing"
import { fails, onMock, ptx, read, refuses, saxpySignature, untyped } from "../support/conformance.js"

const { test } = onMock()

const source = "__global__ void saxpy(float a, const float* x, float* y, int n);"

const giving = (answer: string) => Effect.provide(MockCompiler.layer(() => Effect.succeed(answer)))

describe("a stand-in for the compiler", () => {
  test("gives kernels that run", () =>
    Effect.gen(function* () {
      const saxpy = yield* Kernel.fromSource(source, "saxpy", saxpySignature).pipe(giving(ptx))
      const x = yield* DeviceBuffer.from(Float32Array.of(1, 2))
      const y = yield* DeviceBuffer.zeros("f32", 2)
      yield* Kernel.launch(saxpy, Kernel.cover(2), 3, x, y, 2)
      expect(yield* read(y)).toEqual([3, 6])
    }))

  test("is asked once for each compile, with the source as it was written", () =>
    Effect.gen(function* () {
      const asked: Array<MockCompiler.Input> = []
      const recording = MockCompiler.layer((input) =>
        Effect.as(
          Effect.sync(() => asked.push(input)),
          ptx
        )
      )
      const options = { fileName: "mine.cu", defines: { TILE: 16 } }
      yield* Effect.provide(Kernel.fromSource(source, "saxpy", saxpySignature, options), recording)
      yield* Effect.provide(CudaModule.fromSource(Buffer.from(source)), recording)
      expect(asked).toEqual([
        { source, fileName: "mine.cu", flags: ["--std=c++17", "-DTILE=16"] },
        { source, fileName: "kernel.cu", flags: ["--std=c++17"] }
      ])
    }))

  test("reports the architecture of its PTX", () =>
    Effect.gen(function* () {
      const image = ".version 8.0\n.target sm_90a\n"
      const compiled = yield* Compiler.compile(source, { architecture: "sm_80" }).pipe(giving(image))
      expect(compiled).toMatchObject({ image, architecture: "compute_90a" })
    }))

  test("fails as it is told to", () => {
    const failure = new CudaError.CompileFailure({ message: "no", log: "planned", diagnostics: [] })
    const failing = MockCompiler.layer(() => Effect.fail(failure))
    const compiling = Effect.provide(Kernel.fromSource(source, "saxpy", saxpySignature), failing)
    return fails(compiling, "CompileFailure", { log: "planned" })
  })

  test("is refused if it gives anything but an effect of PTX", () =>
    Effect.gen(function* () {
      yield* refuses(Compiler.compile(source).pipe(giving(source)), "compile")
      yield* refuses(Compiler.compile(source).pipe(giving(untyped(Buffer.from(ptx)))), "compile")
      yield* refuses(Effect.provide(Compiler.compile(source), MockCompiler.layer(untyped(() => ptx))), "compile")
    }))
})

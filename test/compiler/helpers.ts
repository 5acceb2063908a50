import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { Effect, Layer } from "effect"
import { Compiler, Nvrtc } from "effect-cuda"
import type { FileSystem } from "../../src/resources/internal/adapter/types.js"

export const store = 'extern "C" __global__ void store(int* out) { *out = VALUE; }\n'

/** The kernel above, with `VALUE` defined. */
export const storing = (value: number) => store.replace("VALUE", String(value))

/** Keeps the compiler busy for longer than any test waits. */
export const endless = `extern "C" __global__ void k(float* x) {
  float a = *x;
  ${"a = tanf(a) + x[int(a)];\n".repeat(20_000)}
  *x = a;
}`

export const toPtx = (source: Compiler.Source, options?: Compiler.Options) =>
  Compiler.compile(source, { ...options, architecture: "compute_80" })

export const fileToPtx = (file: string | URL, options?: Compiler.Options) =>
  Compiler.compileFile(file, { ...options, architecture: "compute_80" })

export const withFiles = (layer: Layer.Layer<Compiler.Compiler, never, FileSystem> = Nvrtc.layer()) =>
  Layer.provideMerge(layer, NodeFileSystem.layer)

/** Runs an effect with a compiler of its own. */
export const alone = <A, E>(
  effect: Effect.Effect<A, E, Compiler.Compiler | FileSystem>,
  layer?: Layer.Layer<Compiler.Compiler, never, FileSystem>
): Promise<A> => Effect.runPromise(Effect.provide(effect, withFiles(layer)))

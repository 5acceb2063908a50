/** The part of `Kernel` that finds one in loaded code. */
import * as Effect from "effect/Effect"
import { KernelImpl } from "../../engine/code/Kernel.js"
import { LibraryImpl } from "../../engine/code/Library.js"
import { ModuleImpl } from "../../engine/code/Module.js"
import type { Layout } from "../../engine/code/packing.js"
import { checkSignature } from "../../engine/code/signature.js"
import { type Difference, findDifferences } from "../../engine/code/typeDifferences.js"
import type { ModuleLoadFailure, ResourceError, SymbolNotFound } from "../../errors/CudaError.js"
import { flag, instance, knownOptions } from "../../errors/validate.js"
import type { CudaContext } from "../CudaContext.js"
import type { CudaLibrary } from "../CudaLibrary.js"
import type { CudaModule } from "../CudaModule.js"
import { attempt, run } from "../internal/bridge.js"
import { contextIn } from "../internal/services.js"
import { warnOfStructOptions } from "../internal/structOptions.js"
import type { Kernel } from "../Kernel.js"
import type * as Param from "../Param.js"
import { refuseDifferences, warnOfDifferences } from "./reportDifferences.js"

/** How a signature is checked. */
export interface SignatureOptions {
  /** Makes a signature that differs from the kernel's real types an `InvalidArgument`. Otherwise it is a warning. */
  readonly strict?: boolean | undefined
}

/** @internal */
export const isStrict = (argument: string, options: SignatureOptions): boolean =>
  flag("strict", knownOptions(argument, options, { strict: true }).strict)

/**
 * Finds a kernel by its symbol or its C++ name, such as `img::blur`. The signature must have the count and sizes of the
 * kernel's parameters. Its types are compared with the kernel's too, where those are known.
 *
 * ```ts
 * const saxpy = yield* Kernel.get(module, "saxpy", [Param.f32, Param.constPtr("f32"), Param.ptr("f32"), Param.i32])
 * ```
 *
 * @function
 */
export const get: {
  <const S extends ReadonlyArray<Param.Any>>(
    module: CudaModule,
    name: string,
    signature: S,
    options?: SignatureOptions
  ): Effect.Effect<Kernel<Param.Values<S>>, ResourceError | SymbolNotFound>
  <const S extends ReadonlyArray<Param.Any>>(
    owner: CudaLibrary | CudaModule,
    name: string,
    signature: S,
    options?: SignatureOptions
  ): Effect.Effect<Kernel<Param.Values<S>>, ResourceError | SymbolNotFound | ModuleLoadFailure, CudaContext>
} = (
  owner: CudaModule | CudaLibrary,
  name: string,
  signature: ReadonlyArray<Param.Any>,
  options: SignatureOptions = {}
) =>
  Effect.gen(function* () {
    const layouts = yield* attempt(() => checkSignature(signature))
    const strict = yield* attempt(() => isStrict("options", options))
    yield* warnOfStructOptions(layouts)
    const { differences, kernel } = yield* find(owner, name, layouts, strict)
    if (differences.length > 0) yield* warnOfDifferences(kernel, differences)
    return kernel
  })

interface Checked {
  readonly kernel: KernelImpl
  readonly differences: ReadonlyArray<Difference>
}

/** Only a library's kernel can be a `ModuleLoadFailure`, as the overloads say, since a module is compiled on loading. */
const find = (owner: CudaModule | CudaLibrary, name: string, layouts: ReadonlyArray<Layout>, strict: boolean) =>
  run<Checked, ResourceError | SymbolNotFound>(function* (caller) {
    const code =
      owner instanceof LibraryImpl ? owner : instance("module", ModuleImpl, "a CudaModule or a CudaLibrary", owner)
    const context = code instanceof LibraryImpl ? contextIn(caller) : code.context
    const { parameterCount, raw, types } = yield* code.findKernel(name, context)
    const kernel = new KernelImpl(context, code, name, raw, layouts, parameterCount)
    const differences = findDifferences(layouts, types)
    if (strict) refuseDifferences(kernel, differences)
    yield* kernel.reserveForLaunches()
    return { kernel, differences }
  })

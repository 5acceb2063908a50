/** The part of `Kernel` that finds one in loaded code. */
import * as Effect from "effect/Effect"
import { KernelImpl } from "../../engine/code/Kernel.js"
import { LibraryImpl } from "../../engine/code/Library.js"
import { ModuleImpl } from "../../engine/code/Module.js"
import type { Layout } from "../../engine/code/packing.js"
import { checkSignature } from "../../engine/code/signature.js"
import type { ModuleLoadFailure, ResourceError, SymbolNotFound } from "../../errors/CudaError.js"
import { instance } from "../../errors/validate.js"
import type { CudaContext } from "../CudaContext.js"
import type { CudaLibrary } from "../CudaLibrary.js"
import type { CudaModule } from "../CudaModule.js"
import { attempt, run } from "../internal/bridge.js"
import { contextIn } from "../internal/services.js"
import { warnOfStructOptions } from "../internal/structOptions.js"
import type { Kernel } from "../Kernel.js"
import type * as Param from "../Param.js"

/** Finds a kernel, and checks the count and sizes of its parameters against the signature. */
export const get: {
  <const S extends ReadonlyArray<Param.Any>>(
    module: CudaModule,
    name: string,
    signature: S
  ): Effect.Effect<Kernel<Param.Values<S>>, ResourceError | SymbolNotFound>
  <const S extends ReadonlyArray<Param.Any>>(
    owner: CudaLibrary | CudaModule,
    name: string,
    signature: S
  ): Effect.Effect<Kernel<Param.Values<S>>, ResourceError | SymbolNotFound | ModuleLoadFailure, CudaContext>
} = (owner: CudaModule | CudaLibrary, name: string, signature: ReadonlyArray<Param.Any>) =>
  attempt(() => checkSignature(signature)).pipe(
    Effect.tap(warnOfStructOptions),
    Effect.flatMap((layouts) => find(owner, name, layouts))
  )

/** Only a library's kernel can be a `ModuleLoadFailure`, as the overloads say, since a module is compiled on loading. */
const find = (owner: CudaModule | CudaLibrary, name: string, layouts: ReadonlyArray<Layout>) =>
  run<KernelImpl, ResourceError | SymbolNotFound>(function* (caller) {
    const code =
      owner instanceof LibraryImpl ? owner : instance("module", ModuleImpl, "a CudaModule or a CudaLibrary", owner)
    const context = code instanceof LibraryImpl ? contextIn(caller) : code.context
    const kernel = new KernelImpl(context, code, name, yield* code.findKernel(name, context), layouts)
    yield* kernel.reserveStack()
    yield* kernel.core.spareStreams.reserveRoom()
    return kernel
  })

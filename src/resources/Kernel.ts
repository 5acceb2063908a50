/**
 * Kernels with typed signatures, and their launches.
 *
 * ```ts
 * const saxpy = yield* Kernel.get(module, "saxpy", [Param.f32, Param.constPtr("f32"), Param.ptr("f32"), Param.i32])
 * yield* Kernel.launch(saxpy, Kernel.cover(n), 2, x, y, n)
 * ```
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { ModuleLoadFailure, ResourceError, SymbolNotFound } from "../errors/CudaError.js"
import type { CudaContext } from "./CudaContext.js"
import type { CudaLibrary } from "./CudaLibrary.js"
import type { CudaModule } from "./CudaModule.js"
import { failure, run } from "./internal/bridge.js"
import { record, recordingOf, type Route, routeOf, streamFor, submitLaunches } from "../engine/stream/Command.js"
import { serviceOf } from "./internal/contextual.js"
import { checkSignature, KernelImpl, kernelOf, PreparedImpl } from "../engine/code/Kernel.js"
import { LibraryImpl, ModuleImpl } from "../engine/code/Module.js"
import type { Task } from "../engine/scheduling/task.js"
import { instance } from "../errors/validate.js"
import type * as Param from "./Param.js"

export * from "./kernel/attributes.js"
export { fromSource, fromSourceFile } from "./kernel/fromSource.js"

declare const Takes: unique symbol

/** A kernel in one context, which takes the arguments `Args`. It lives as long as its owner and its context. */
export interface Kernel<in Args extends ReadonlyArray<unknown> = never> extends Pipeable, Inspectable {
  readonly _tag: "Kernel"
  readonly name: string
  readonly context: CudaContext
  readonly owner: CudaModule | CudaLibrary
  /** The `CUfunction`. */
  readonly handle: bigint
  /** The parameters as the driver reports them. Drivers before CUDA 12.4 do not, so a signature goes unchecked. */
  readonly parameters: ReadonlyArray<ParameterLayout> | undefined
  readonly [Takes]?: (args: Args) => void
}

/** In bytes. */
export interface ParameterLayout {
  readonly offset: number
  readonly size: number
}

export type Dimensions = number | readonly [x: number, y?: number, z?: number]

export interface LaunchConfig {
  /** In blocks. */
  readonly grid: Dimensions
  /** In threads. */
  readonly block: Dimensions
  /** Dynamic shared memory for each block. Past 48 KiB, raise `maxDynamicSharedBytes` with `setAttribute` first. */
  readonly sharedBytes?: number | undefined
  /** Lets the whole grid synchronise. Every block must fit on the device at once. */
  readonly cooperative?: boolean | undefined
  /** Groups the blocks into clusters of this size, which must divide the grid. Needs compute capability 9.0. */
  readonly cluster?: Dimensions | undefined
}

/** A launch whose arguments are already checked and packed. */
export interface PreparedLaunch extends Pipeable, Inspectable {
  readonly _tag: "PreparedLaunch"
}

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
  run<KernelImpl, ResourceError | SymbolNotFound>(function* (caller) {
    const layouts = checkSignature(signature)
    if (owner instanceof LibraryImpl) {
      const context = serviceOf(caller)
      return yield* new KernelImpl(context, owner, name, yield* owner.function(name, context), layouts).reserveStack()
    }
    const module = instance("module", ModuleImpl, "a CudaModule or a CudaLibrary", owner)
    return yield* new KernelImpl(module.context, module, name, yield* module.function(name), layouts).reserveStack()
  })

/** A launch that has to wait for the driver or the queue, or that goes into a graph. */
function* launchLater(
  route: Route | undefined,
  kernel: KernelImpl,
  config: LaunchConfig,
  args: ReadonlyArray<unknown>
): Task<void> {
  if (recordingOf(route) !== undefined) return void record(route, [kernel.prepare(config, args)])
  const stream = streamFor(route, kernel.core)
  kernel.assertLive()
  yield* stream.admitLaunch()
  kernel.launch(stream, config, args)
}

/**
 * Queues the kernel on the fiber's stream, behind earlier work on its buffers from any stream. It does not wait for
 * the kernel: a fault surfaces at the next wait.
 */
export const launch = <Args extends ReadonlyArray<unknown>>(
  kernel: Kernel<Args>,
  config: LaunchConfig,
  ...args: NoInfer<Args>
): Effect.Effect<void, ResourceError> =>
  Effect.withFiberRuntime((fiber) => {
    try {
      const self = kernelOf(kernel)
      const route = routeOf(fiber)
      const stream = streamFor(route, self.core)
      if (route?.recording !== undefined || !stream.admitsLaunch())
        return run(() => launchLater(route, self, config, args))
      self.launch(stream, config, args)
      return Exit.void
    } catch (thrown) {
      return failure(thrown)
    }
  })

/** Checks and packs a launch once, for `launchPrepared` to queue any number of times. */
export const prepare = <Args extends ReadonlyArray<unknown>>(
  kernel: Kernel<Args>,
  config: LaunchConfig,
  ...args: NoInfer<Args>
): Effect.Effect<PreparedLaunch, ResourceError> =>
  run(function* () {
    const self = kernelOf(kernel)
    yield* self.ready()
    return self.prepare(config, args)
  })

const preparedOf = (launch: unknown): PreparedImpl =>
  instance("launches", PreparedImpl, "made by `Kernel.prepare`", launch)

/** Queues prepared launches in order, as one effect. If one fails, those before it stay queued. */
export const launchPrepared = (
  launches: PreparedLaunch | ReadonlyArray<PreparedLaunch>
): Effect.Effect<void, ResourceError> =>
  submitLaunches(() => (Array.isArray(launches) ? Array.from(launches, preparedOf) : [preparedOf(launches)]))

/**
 * A one-dimensional launch with a thread for each of `count` elements. The last block has threads to spare, and so
 * has the one block that a count of 0 gets, so the kernel must check its index.
 */
export const cover = (count: number, block = 256): { readonly grid: number; readonly block: number } => ({
  // A launch refuses NaN, and names the grid.
  grid: Number.isSafeInteger(count) && count >= 0 ? Math.max(1, Math.ceil(count / block)) : NaN,
  block
})

/**
 * A kernel is a function that runs on the GPU, in many threads at once. To launch one is to queue it, with its
 * arguments and a count of threads. Its signature, a list of `Param`s, types and checks every launch.
 *
 * ```ts
 * const source = `__global__ void twice(float* data, int n) {
 *   int i = blockIdx.x * blockDim.x + threadIdx.x;
 *   if (i < n) data[i] *= 2;
 * }`
 * const twice = yield* Kernel.fromSource(source, "twice", [Param.ptr("f32"), Param.i32])
 * const data = yield* DeviceBuffer.from(Float32Array.of(1, 2, 3))
 * yield* Kernel.launch(twice, Kernel.cover(data.length), data, data.length)
 * const result = yield* DeviceBuffer.download(data) // [2, 4, 6]
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import { kernelOf } from "../engine/code/Kernel.js"
import { launchLater, tryLaunchNow } from "../engine/code/launch.js"
import { PreparedImpl } from "../engine/code/PreparedLaunch.js"
import type { LaunchConfig, ParameterLayout } from "../engine/code/types.js"
import type { ResourceError } from "../errors/CudaError.js"
import { instance } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import type { CudaLibrary } from "./CudaLibrary.js"
import type { CudaModule } from "./CudaModule.js"
import { withCaller } from "./internal/adapter/index.js"
import { failure, run } from "./internal/bridge.js"
import { hasOnlyLaunchOptions, warningFor, warnOfUnknown } from "./internal/ignoredOptions.js"
import { submitLaunches } from "./internal/launches.js"
import { routeOf } from "./internal/services.js"

export type { Dimensions, LaunchConfig, ParameterLayout } from "../engine/code/types.js"
export * from "./kernel/attributes.js"
export { cover } from "./kernel/cover.js"
export { fromSource, fromSourceFile } from "./kernel/fromSource.js"
export { get, type SignatureOptions } from "./kernel/get.js"

declare const Takes: unique symbol

/** A kernel in one context, which takes the arguments `Args`. It lives as long as its owner and its context. */
export interface Kernel<in Args extends ReadonlyArray<unknown> = never> extends Pipeable, Inspectable {
  readonly _tag: "Kernel"
  /** The name that it was asked for by. */
  readonly name: string
  /** The context that it runs in. */
  readonly context: CudaContext
  /** The loaded code that it is part of. */
  readonly owner: CudaModule | CudaLibrary
  /** The driver's `CUfunction`, for other native code. */
  readonly handle: bigint
  /** The parameters as the driver reports them. Drivers before CUDA 12.4 do not, so a signature goes unchecked. */
  readonly parameters: ReadonlyArray<ParameterLayout> | undefined
  readonly [Takes]?: (args: Args) => void
}

/** A launch whose arguments are already checked and packed. */
export interface PreparedLaunch extends Pipeable, Inspectable {
  readonly _tag: "PreparedLaunch"
}

/**
 * Queues the kernel on the fiber's `CudaStream`, behind earlier work on its buffers from any stream. It does not wait
 * for the kernel, so a fault, such as the use of a bad address, surfaces at the next wait.
 *
 * ```ts
 * // saxpy(float a, const float* x, float* y, int n)
 * yield* Kernel.launch(saxpy, Kernel.cover(n), 2, x, y, n)
 * yield* Kernel.launch(saxpy, { grid: Math.ceil(n / 128), block: 128 }, 2, x, y, n)
 * ```
 */
export const launch = <Args extends ReadonlyArray<unknown>>(
  kernel: Kernel<Args>,
  config: LaunchConfig,
  ...args: NoInfer<Args>
): Effect.Effect<void, ResourceError> =>
  withCaller<void, ResourceError>((caller) => {
    try {
      const warning = hasOnlyLaunchOptions(config) ? undefined : warningFor("Kernel.launch", config)
      if (warning !== undefined) return Effect.andThen(warning, launch(kernel, config, ...args))
      const self = kernelOf(kernel)
      const route = routeOf(caller)
      return tryLaunchNow(route, self, config, args) ? Exit.void : run(() => launchLater(route, self, config, args))
    } catch (thrown) {
      return failure(thrown)
    }
  })

/**
 * Checks and packs a launch once, for `launchPrepared` to queue any number of times.
 *
 * ```ts
 * const step = yield* Kernel.prepare(saxpy, Kernel.cover(n), 2, x, y, n)
 * yield* Kernel.launchPrepared([step, step, step])
 * ```
 */
export const prepare = <Args extends ReadonlyArray<unknown>>(
  kernel: Kernel<Args>,
  config: LaunchConfig,
  ...args: NoInfer<Args>
): Effect.Effect<PreparedLaunch, ResourceError> =>
  run(function* () {
    const self = kernelOf(kernel)
    yield* self.ready()
    return self.prepare(config, args)
  }).pipe(warnOfUnknown("Kernel.prepare", config))

const preparedOf = (launch: unknown): PreparedImpl =>
  instance("launches", PreparedImpl, "made by `Kernel.prepare`", launch)

/** Queues prepared launches in order, as one effect. If one fails, those before it stay queued. */
export const launchPrepared = (
  launches: PreparedLaunch | ReadonlyArray<PreparedLaunch>
): Effect.Effect<void, ResourceError> =>
  submitLaunches(() => (Array.isArray(launches) ? Array.from(launches, preparedOf) : [preparedOf(launches)]))

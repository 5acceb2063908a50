/** The part of `CudaContext` that reads and changes a context's properties. */
import type * as Effect from "effect/Effect"
import { decodeAllFlags, decodeFlags } from "../../engine/context/flags.js"
import { trimContext } from "../../engine/memory/trim.js"
import { priorityRangeOf } from "../../engine/stream/open.js"
import type { ResourceError } from "../../errors/CudaError.js"
import { integer, named, nameOf } from "../../errors/validate.js"
import * as Constants from "../../native/cuda/constants.js"
import type { Out } from "../../native/ffi/signature.js"
import type { AllFlags, CudaContext, Flags } from "../CudaContext.js"
import { askContext, runInContext } from "../internal/ask.js"

/** The limits of a context that was made for CUDA in Graphics (CiG). They need a CUDA 12.5 driver. */
type GraphicsLimit = "cigEnabled" | "cigSharedMemorySize" | "cigSharedMemoryFallbackEnabled"

/**
 * The limits of an ordinary context, such as the bytes of each GPU thread's stack.
 *
 * @useDeclaredType
 */
export type Limit = keyof Omit<typeof Constants.Limit, GraphicsLimit>
/**
 * Every name of `CUlimit`, with those of a context that a graphics program shares.
 *
 * @useDeclaredType
 */
export type AnyLimit = Limit | GraphicsLimit
/**
 * How to divide a GPU's fastest memory between the L1 cache and shared memory, which the threads of a block use
 * together.
 *
 * @useDeclaredType
 */
export type CacheConfig = keyof typeof Constants.CacheConfig
/**
 * The width of the banks that shared memory is made of. Only old GPUs can change it.
 *
 * @useDeclaredType
 */
export type SharedMemoryConfig = keyof typeof Constants.SharedMemoryConfig

const { cigEnabled: _enabled, cigSharedMemorySize: _size, ...settableLimits } = Constants.Limit

/**
 * The context's flags.
 *
 * ```ts
 * const { scheduling } = yield* CudaContext.getFlags(context)
 * ```
 */
export const getFlags = (context: CudaContext): Effect.Effect<Flags, ResourceError> =>
  askContext(context, ({ calls }) => decodeFlags(calls.readInContext("cuCtxGetFlags")))

/**
 * `getFlags`, with the flags for core dumps and synchronous memory operations.
 *
 * ```ts
 * const { coredump } = yield* CudaContext.getAllFlags(context)
 * ```
 */
export const getAllFlags = (context: CudaContext): Effect.Effect<AllFlags, ResourceError> =>
  askContext(context, ({ calls }) => decodeAllFlags(calls.readInContext("cuCtxGetFlags")))

/**
 * The version of the API that the context was made with. It is not the driver's version.
 *
 * ```ts
 * const version = yield* CudaContext.apiVersion(context)
 * ```
 */
export const apiVersion = (context: CudaContext): Effect.Effect<number, ResourceError> =>
  askContext(context, ({ calls, raw }) => calls.read("cuCtxGetApiVersion", raw))

/**
 * The present value of a limit.
 *
 * ```ts
 * const bytes = yield* CudaContext.getLimit(context, "stackSize")
 * ```
 *
 * @function
 */
export const getLimit: {
  (context: CudaContext, limit: AnyLimit): Effect.Effect<number, ResourceError>
  (context: CudaContext, limit: Limit): Effect.Effect<number, ResourceError>
} = (context: CudaContext, limit: AnyLimit) =>
  askContext(context, ({ calls }) => calls.readInContext("cuCtxGetLimit", named("limit", Constants.Limit, limit)))

/**
 * Sets a limit. The driver may round the value. Some limits can be set only before the first kernel that depends on
 * them.
 *
 * ```ts
 * yield* CudaContext.setLimit(context, "printfFifoSize", 2 ** 24)
 * ```
 *
 * @function
 */
export const setLimit: {
  (
    context: CudaContext,
    limit: Limit | "cigSharedMemoryFallbackEnabled",
    value: number
  ): Effect.Effect<void, ResourceError>
  (context: CudaContext, limit: Limit, value: number): Effect.Effect<void, ResourceError>
} = (context: CudaContext, limit: AnyLimit, value: number) =>
  runInContext(context, ({ calls }) =>
    calls.slow("cuCtxSetLimit", named("limit", settableLimits, limit), integer("value", value))
  )

/**
 * The preference that `setCacheConfig` sets.
 *
 * ```ts
 * const preference = yield* CudaContext.getCacheConfig(context)
 * ```
 */
export const getCacheConfig = (context: CudaContext): Effect.Effect<CacheConfig, ResourceError> =>
  askContext(context, ({ calls }) =>
    nameOf(Constants.CacheConfig, calls.readInContext("cuCtxGetCacheConfig"), "preferNone")
  )

/**
 * Says whether the context's kernels prefer more L1 cache or more shared memory. The driver may ignore it.
 *
 * ```ts
 * yield* CudaContext.setCacheConfig(context, "preferShared")
 * ```
 */
export const setCacheConfig = (context: CudaContext, config: CacheConfig): Effect.Effect<void, ResourceError> =>
  runInContext(context, ({ calls }) =>
    calls.slow("cuCtxSetCacheConfig", named("config", Constants.CacheConfig, config))
  )

/**
 * The width of shared memory's banks.
 *
 * ```ts
 * const width = yield* CudaContext.getSharedMemoryConfig(context)
 * ```
 */
export const getSharedMemoryConfig = (context: CudaContext): Effect.Effect<SharedMemoryConfig, ResourceError> =>
  askContext(context, ({ calls }) =>
    nameOf(Constants.SharedMemoryConfig, calls.readInContext("cuCtxGetSharedMemConfig"), "defaultBankSize")
  )

/**
 * Sets the width of shared memory's banks. Devices with a fixed bank size, which is all recent ones, accept this and
 * ignore it.
 *
 * ```ts
 * yield* CudaContext.setSharedMemoryConfig(context, "eightByteBankSize")
 * ```
 */
export const setSharedMemoryConfig = (
  context: CudaContext,
  config: SharedMemoryConfig
): Effect.Effect<void, ResourceError> =>
  runInContext(context, ({ calls }) =>
    calls.slow("cuCtxSetSharedMemConfig", named("config", Constants.SharedMemoryConfig, config))
  )

/**
 * The priorities that a stream can have. A lower number is a greater priority.
 *
 * ```ts
 * const { greatest } = yield* CudaContext.streamPriorityRange(context)
 * const urgent = yield* CudaStream.make({ priority: greatest })
 * ```
 */
export const streamPriorityRange = (
  context: CudaContext
): Effect.Effect<{ readonly least: number; readonly greatest: number }, ResourceError> =>
  askContext(context, priorityRangeOf)

/**
 * The device's free and total bytes. What the context's pool keeps for reuse is not free: see `trimMemory`.
 *
 * ```ts
 * const { free, total } = yield* CudaContext.memoryInfo(context)
 * ```
 */
export const memoryInfo = (
  context: CudaContext
): Effect.Effect<{ readonly free: number; readonly total: number }, ResourceError> =>
  runInContext(context, function* (core) {
    const [free, total]: [Out, Out] = [[0], [0]]
    yield* core.calls.slow("cuMemGetInfo_v2", free, total)
    return { free: free[0], total: total[0] }
  })

/**
 * Gives the memory of released buffers back to the device, for other libraries and processes. It first waits for the
 * work that still uses them. The streams and page-locked memory that are kept for reuse go too, the memory once the
 * device is idle.
 *
 * ```ts
 * yield* CudaContext.trimMemory(context)
 * ```
 */
export const trimMemory = (context: CudaContext): Effect.Effect<void, ResourceError> =>
  runInContext(context, trimContext)

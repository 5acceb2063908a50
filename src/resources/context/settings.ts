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

/** The limits of an ordinary context. */
export type Limit = keyof Omit<typeof Constants.Limit, GraphicsLimit>
/** Every name of `CUlimit`. */
export type AnyLimit = Limit | GraphicsLimit
export type CacheConfig = keyof typeof Constants.CacheConfig
export type SharedMemoryConfig = keyof typeof Constants.SharedMemoryConfig

type Answer<A> = Effect.Effect<A, ResourceError>

const { cigEnabled: _enabled, cigSharedMemorySize: _size, ...settableLimits } = Constants.Limit

export const getFlags = (context: CudaContext): Answer<Flags> =>
  askContext(context, ({ calls }) => decodeFlags(calls.readInContext("cuCtxGetFlags")))

/** `getFlags`, with the flags for core dumps and synchronous memory operations. */
export const getAllFlags = (context: CudaContext): Answer<AllFlags> =>
  askContext(context, ({ calls }) => decodeAllFlags(calls.readInContext("cuCtxGetFlags")))

/** The version of the API that the context was made with. It is not the driver's version. */
export const apiVersion = (context: CudaContext): Answer<number> =>
  askContext(context, ({ calls, raw }) => calls.read("cuCtxGetApiVersion", raw))

export const getLimit: {
  (context: CudaContext, limit: AnyLimit): Answer<number>
  (context: CudaContext, limit: Limit): Answer<number>
} = (context: CudaContext, limit: AnyLimit) =>
  askContext(context, ({ calls }) => calls.readInContext("cuCtxGetLimit", named("limit", Constants.Limit, limit)))

/** The driver may round the value. Some limits can be set only before the first kernel that depends on them. */
export const setLimit: {
  (context: CudaContext, limit: Limit | "cigSharedMemoryFallbackEnabled", value: number): Answer<void>
  (context: CudaContext, limit: Limit, value: number): Answer<void>
} = (context: CudaContext, limit: AnyLimit, value: number) =>
  runInContext(context, ({ calls }) =>
    calls.slow("cuCtxSetLimit", named("limit", settableLimits, limit), integer("value", value))
  )

export const getCacheConfig = (context: CudaContext): Answer<CacheConfig> =>
  askContext(context, ({ calls }) =>
    nameOf(Constants.CacheConfig, calls.readInContext("cuCtxGetCacheConfig"), "preferNone")
  )

export const setCacheConfig = (context: CudaContext, config: CacheConfig): Answer<void> =>
  runInContext(context, ({ calls }) =>
    calls.slow("cuCtxSetCacheConfig", named("config", Constants.CacheConfig, config))
  )

export const getSharedMemoryConfig = (context: CudaContext): Answer<SharedMemoryConfig> =>
  askContext(context, ({ calls }) =>
    nameOf(Constants.SharedMemoryConfig, calls.readInContext("cuCtxGetSharedMemConfig"), "defaultBankSize")
  )

/** Devices with a fixed bank size, which is all recent ones, accept this and ignore it. */
export const setSharedMemoryConfig = (context: CudaContext, config: SharedMemoryConfig): Answer<void> =>
  runInContext(context, ({ calls }) =>
    calls.slow("cuCtxSetSharedMemConfig", named("config", Constants.SharedMemoryConfig, config))
  )

/** The priorities that a stream can have. A lower number is a greater priority. */
export const streamPriorityRange = (
  context: CudaContext
): Answer<{ readonly least: number; readonly greatest: number }> => askContext(context, priorityRangeOf)

/** The device's free and total bytes. What the context's pool keeps for reuse is not free: see `trimMemory`. */
export const memoryInfo = (context: CudaContext): Answer<{ readonly free: number; readonly total: number }> =>
  runInContext(context, function* (core) {
    const [free, total]: [Out, Out] = [[0], [0]]
    yield* core.calls.slow("cuMemGetInfo_v2", free, total)
    return { free: free[0], total: total[0] }
  })

/**
 * Gives the memory of released buffers back to the device, for other libraries and processes. It first waits for the
 * work that still uses them. The streams and page-locked memory that are kept for reuse go too, the memory once the
 * device is idle.
 */
export const trimMemory = (context: CudaContext): Answer<void> => runInContext(context, trimContext)

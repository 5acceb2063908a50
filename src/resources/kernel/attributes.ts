/** The part of `Kernel` that reads and tunes a kernel. */
import type * as Effect from "effect/Effect"
import { type KernelImpl, kernelOf } from "../../engine/code/Kernel.js"
import type { ResourceError } from "../../errors/CudaError.js"
import { INT_MAX, integer, named, record } from "../../errors/validate.js"
import { CacheConfig, FunctionAttribute } from "../../native/cuda/constants.js"
import { DeviceAttribute } from "../../native/cuda/deviceAttributes.js"
import type { Out } from "../../native/ffi/signature.js"
import type * as CudaContext from "../CudaContext.js"
import { run } from "../internal/bridge.js"
import type { Kernel } from "../Kernel.js"

/** `ptxVersion` and `binaryVersion` are architectures: 90 stands for 9.0. */
export type Attribute = keyof typeof FunctionAttribute

export type SettableAttribute = "maxDynamicSharedBytes" | "preferredSharedCarveout" | "nonPortableClusterSizeAllowed"

export interface Occupancy {
  readonly blocksPerMultiprocessor: number
  /** Blocks that fit on the device at once: the largest cooperative grid. */
  readonly blocksPerDevice: number
  /** The share of a multiprocessor's threads that those blocks use, from 0 to 1. */
  readonly fraction: number
}

const ask = <A>(kernel: Kernel, step: (self: KernelImpl) => A): Effect.Effect<A, ResourceError> =>
  run(function* () {
    const self = kernelOf(kernel)
    yield* self.ready()
    return step(self)
  })

export const getAttribute = (kernel: Kernel, name: Attribute): Effect.Effect<number, ResourceError> =>
  ask(kernel, (self) => self.attribute(named("name", FunctionAttribute, name)))

const ranges: Record<SettableAttribute, (self: KernelImpl) => readonly [min: number, max: number]> = {
  maxDynamicSharedBytes: (self) => [
    0,
    self.core.device.constant(DeviceAttribute.maxSharedMemoryPerBlockOptin) -
      self.attribute(FunctionAttribute.staticSharedBytes)
  ],
  preferredSharedCarveout: () => [-1, 100],
  nonPortableClusterSizeAllowed: () => [0, 1]
}

/** `preferredSharedCarveout` is a percentage, or -1 for the default. */
export const setAttribute = (
  kernel: Kernel,
  name: SettableAttribute,
  value: number
): Effect.Effect<void, ResourceError> =>
  ask(kernel, (self) => {
    const checked = integer("value", value, ...named("name", ranges, name)(self))
    self.core.calls.call("cuFuncSetAttribute", self.raw, FunctionAttribute[name], checked)
  })

/** Overrides the context's cache preference for this kernel. */
export const setCacheConfig = (kernel: Kernel, config: CudaContext.CacheConfig): Effect.Effect<void, ResourceError> =>
  ask(kernel, ({ core, raw }) => core.calls.call("cuFuncSetCacheConfig", raw, named("config", CacheConfig, config)))

/** How well blocks of `block` threads fill the device. */
export const occupancy = (
  kernel: Kernel,
  options: { readonly block: number; readonly sharedBytes?: number | undefined }
): Effect.Effect<Occupancy, ResourceError> =>
  ask(kernel, ({ core, raw }) => {
    const read = (attribute: number) => core.device.constant(attribute)
    const block = integer("block", record("options", options).block, 1, read(DeviceAttribute.maxThreadsPerBlock))
    const sharedBytes = integer("sharedBytes", options.sharedBytes ?? 0, 0, INT_MAX)
    const blocks = core.calls.readInContext("cuOccupancyMaxActiveBlocksPerMultiprocessor", raw, block, sharedBytes)
    return {
      blocksPerMultiprocessor: blocks,
      blocksPerDevice: blocks * read(DeviceAttribute.multiprocessorCount),
      fraction: (blocks * block) / read(DeviceAttribute.maxThreadsPerMultiprocessor)
    }
  })

/** The block size with the best occupancy, and the smallest grid that fills the device with it. */
export const suggestBlockSize = (
  kernel: Kernel,
  options: { readonly sharedBytes?: number | undefined; readonly maxBlock?: number | undefined } = {}
): Effect.Effect<{ readonly block: number; readonly minGrid: number }, ResourceError> =>
  ask(kernel, ({ core, raw }) => {
    const sharedBytes = integer("sharedBytes", record("options", options).sharedBytes ?? 0, 0, INT_MAX)
    const maxBlock = options.maxBlock === undefined ? 0 : integer("maxBlock", options.maxBlock, 1, INT_MAX)
    const [minGrid, block]: [Out, Out] = [[0], [0]]
    core.calls.callInContext("cuOccupancyMaxPotentialBlockSize", minGrid, block, raw, 0, sharedBytes, maxBlock)
    return { block: block[0], minGrid: minGrid[0] }
  })

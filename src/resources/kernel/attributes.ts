/** The part of `Kernel` that reads and tunes a kernel. */
import type * as Effect from "effect/Effect"
import { type KernelImpl, kernelOf } from "../../engine/code/Kernel.js"
import { explainClusterAttribute } from "../../engine/code/launchFailures.js"
import type { ResourceError } from "../../errors/CudaError.js"
import { Status } from "../../errors/status.js"
import { ArgumentError } from "../../errors/thrown.js"
import { INT_MAX, integer, named, record } from "../../errors/validate.js"
import { CacheConfig, ClusterSchedulingPolicy, FunctionAttribute } from "../../native/cuda/constants.js"
import { DeviceAttribute } from "../../native/cuda/deviceAttributes.js"
import type { Out } from "../../native/ffi/signature.js"
import type * as CudaContext from "../CudaContext.js"
import { run } from "../internal/bridge.js"
import { warnOfUnknown } from "../internal/ignoredOptions.js"
import type { Kernel } from "../Kernel.js"

/** The settings for launches in clusters, which need compute capability 9.0. */
type ClusterAttribute =
  "requiredClusterWidth" | "requiredClusterHeight" | "requiredClusterDepth" | "clusterSchedulingPolicyPreference"

/** What the compiler decided. */
type CompiledAttribute = "cacheModeCa" | "clusterSizeMustBeSet"

/** `ptxVersion` and `binaryVersion` are architectures: 90 stands for 9.0. */
export type Attribute = keyof Omit<typeof FunctionAttribute, ClusterAttribute | CompiledAttribute>

/** Every name of `CUfunction_attribute`. */
export type AnyAttribute = Attribute | ClusterAttribute | CompiledAttribute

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

/**
 * The kernel's name as the driver and profilers give it. Unless the kernel is `extern "C"`, that is the mangled name,
 * where `kernel.name` is the one that it was asked for by. Needs a CUDA 12.3 driver.
 */
export const driverName = (kernel: Kernel): Effect.Effect<string, ResourceError> =>
  ask(kernel, ({ core, raw }) => core.session.library.heap.readString(core.calls.read("cuFuncGetName", raw)))

export const getAttribute: {
  (kernel: Kernel, name: AnyAttribute): Effect.Effect<number, ResourceError>
  (kernel: Kernel, name: Attribute): Effect.Effect<number, ResourceError>
} = (kernel: Kernel, name: AnyAttribute) =>
  ask(kernel, (self) => self.attribute(named("name", FunctionAttribute, name)))

const ranges: Record<SettableAttribute | ClusterAttribute, (self: KernelImpl) => readonly [min: number, max: number]> =
  {
    maxDynamicSharedBytes: (self) => [
      0,
      self.core.device.constant(DeviceAttribute.maxSharedMemoryPerBlockOptin) -
        self.attribute(FunctionAttribute.staticSharedBytes)
    ],
    preferredSharedCarveout: () => [-1, 100],
    nonPortableClusterSizeAllowed: () => [0, 1],
    requiredClusterWidth: () => [0, INT_MAX],
    requiredClusterHeight: () => [0, INT_MAX],
    requiredClusterDepth: () => [0, INT_MAX],
    clusterSchedulingPolicyPreference: () => [ClusterSchedulingPolicy.default, ClusterSchedulingPolicy.loadBalancing]
  }

/**
 * `preferredSharedCarveout` is a percentage, or -1 for the default. The required cluster's three sizes must all be 0 or
 * all be positive by the next launch. The scheduling policy is 0 for the default, 1 to spread or 2 to balance load.
 */
export const setAttribute: {
  (kernel: Kernel, name: SettableAttribute | ClusterAttribute, value: number): Effect.Effect<void, ResourceError>
  (kernel: Kernel, name: SettableAttribute, value: number): Effect.Effect<void, ResourceError>
} = (kernel: Kernel, name: SettableAttribute | ClusterAttribute, value: number) =>
  ask(kernel, (self) => {
    const { calls } = self.core
    const checked = integer("value", value, ...named("name", ranges, name)(self))
    const status = calls.status("cuFuncSetAttribute", [self.raw, FunctionAttribute[name], checked])
    if (status === Status.NOT_PERMITTED && name.startsWith("requiredCluster")) {
      throw new ArgumentError("name", `is ${name}, which the source of ${self.name} fixes. Change its __cluster_dims__`)
    }
    if (status === Status.INVALID_VALUE && name.startsWith("requiredCluster")) {
      throw explainClusterAttribute(self, FunctionAttribute[name], checked)
    }
    calls.check("cuFuncSetAttribute", status)
    self.owner.settingsVersion++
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
  }).pipe(warnOfUnknown("Kernel.occupancy", options))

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
  }).pipe(warnOfUnknown("Kernel.suggestBlockSize", options))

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

/**
 * The settings for launches in clusters, which need compute capability 9.0.
 *
 * @inline
 */
type ClusterAttribute =
  "requiredClusterWidth" | "requiredClusterHeight" | "requiredClusterDepth" | "clusterSchedulingPolicyPreference"

/** What the compiler decided. */
type CompiledAttribute = "cacheModeCa" | "clusterSizeMustBeSet"

/**
 * A fact about a compiled kernel, such as `registers`, the number that each thread uses. `ptxVersion` and
 * `binaryVersion` are architectures: 90 stands for 9.0.
 *
 * @useDeclaredType
 */
export type Attribute = keyof Omit<typeof FunctionAttribute, ClusterAttribute | CompiledAttribute>

/**
 * Every name of `CUfunction_attribute`, with those for clusters of blocks.
 *
 * @useDeclaredType
 */
export type AnyAttribute = Attribute | ClusterAttribute | CompiledAttribute

/** The attributes that `setAttribute` changes, besides those for the size and placing of clusters. */
export type SettableAttribute = "maxDynamicSharedBytes" | "preferredSharedCarveout" | "nonPortableClusterSizeAllowed"

/**
 * How much of a GPU a kernel can keep busy. A GPU is made of multiprocessors, each of which runs several blocks at
 * once.
 */
export interface Occupancy {
  /** Blocks that fit on one multiprocessor at once. */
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
 *
 * ```ts
 * const symbol = yield* Kernel.driverName(saxpy) // Such as "_Z5saxpyfPKfPfi".
 * ```
 */
export const driverName = (kernel: Kernel): Effect.Effect<string, ResourceError> =>
  ask(kernel, ({ core, raw }) => core.session.library.heap.readString(core.calls.read("cuFuncGetName", raw)))

/**
 * One attribute, as the driver gives it.
 *
 * ```ts
 * const registers = yield* Kernel.getAttribute(saxpy, "registers")
 * ```
 *
 * @function
 */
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
 * Changes an attribute for later launches. `preferredSharedCarveout` is a percentage, or -1 for the default. The
 * required cluster's three sizes must all be 0 or all be positive by the next launch. The scheduling policy is 0 for
 * the default, 1 to spread or 2 to balance load.
 *
 * ```ts
 * yield* Kernel.setAttribute(saxpy, "maxDynamicSharedBytes", 96 * 1024)
 * ```
 *
 * @function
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

/**
 * Says whether this kernel prefers more L1 cache or more shared memory, in place of the context's preference.
 *
 * ```ts
 * yield* Kernel.setCacheConfig(saxpy, "preferL1")
 * ```
 */
export const setCacheConfig = (kernel: Kernel, config: CudaContext.CacheConfig): Effect.Effect<void, ResourceError> =>
  ask(kernel, ({ core, raw }) => core.calls.call("cuFuncSetCacheConfig", raw, named("config", CacheConfig, config)))

/**
 * How well blocks of `block` threads fill the device.
 *
 * ```ts
 * const { fraction } = yield* Kernel.occupancy(saxpy, { block: 256 })
 * ```
 */
export const occupancy = (
  kernel: Kernel,
  options: {
    /** How many threads a block has. */
    readonly block: number
    /** That of the launch. The default is 0. */
    readonly sharedBytes?: number | undefined
  }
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

/**
 * The block size with the best occupancy, and the smallest grid that fills the device with it.
 *
 * ```ts
 * const { block } = yield* Kernel.suggestBlockSize(saxpy)
 * yield* Kernel.launch(saxpy, Kernel.cover(n, block), 2, x, y, n)
 * ```
 */
export const suggestBlockSize = (
  kernel: Kernel,
  options: {
    /** That of the launch. The default is 0. */
    readonly sharedBytes?: number | undefined
    /** The most threads that the kernel is written for in a block. The default is all that it can run. */
    readonly maxBlock?: number | undefined
  } = {}
): Effect.Effect<{ readonly block: number; readonly minGrid: number }, ResourceError> =>
  ask(kernel, ({ core, raw }) => {
    const sharedBytes = integer("sharedBytes", record("options", options).sharedBytes ?? 0, 0, INT_MAX)
    const maxBlock = options.maxBlock === undefined ? 0 : integer("maxBlock", options.maxBlock, 1, INT_MAX)
    const [minGrid, block]: [Out, Out] = [[0], [0]]
    core.calls.callInContext("cuOccupancyMaxPotentialBlockSize", minGrid, block, raw, 0, sharedBytes, maxBlock)
    return { block: block[0], minGrid: minGrid[0] }
  }).pipe(warnOfUnknown("Kernel.suggestBlockSize", options))

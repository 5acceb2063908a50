/** Enumerations and flags of cuda.h. A test compares each with the header. */

/** `CUctx_flags`: the scheduling policy, in the low three bits. */
export const Scheduling = { auto: 0, spin: 1, yield: 2, blockingSync: 4 } as const

/** `CUctx_flags`: the rest. */
export const ContextFlag = {
  schedulingMask: 0x07,
  mapHost: 0x08,
  localMemoryResizeToMax: 0x10,
  coredump: 0x20,
  userCoredump: 0x40,
  syncMemoryOperations: 0x80
} as const

/** `CUlimit` */
export const Limit = {
  stackSize: 0,
  printfFifoSize: 1,
  mallocHeapSize: 2,
  deviceRuntimeSyncDepth: 3,
  deviceRuntimePendingLaunchCount: 4,
  maxL2FetchGranularity: 5,
  persistingL2CacheSize: 6,
  cigSharedMemorySize: 7,
  cigEnabled: 8,
  cigSharedMemoryFallbackEnabled: 9
} as const

/** `CUfunc_cache` */
export const CacheConfig = { preferNone: 0, preferShared: 1, preferL1: 2, preferEqual: 3 } as const

/** `CUsharedconfig` */
export const SharedMemoryConfig = { defaultBankSize: 0, fourByteBankSize: 1, eightByteBankSize: 2 } as const

/** `CUfunction_attribute` */
export const FunctionAttribute = {
  maxThreadsPerBlock: 0,
  staticSharedBytes: 1,
  constantBytes: 2,
  localBytes: 3,
  registers: 4,
  ptxVersion: 5,
  binaryVersion: 6,
  cacheModeCa: 7,
  maxDynamicSharedBytes: 8,
  preferredSharedCarveout: 9,
  clusterSizeMustBeSet: 10,
  requiredClusterWidth: 11,
  requiredClusterHeight: 12,
  requiredClusterDepth: 13,
  nonPortableClusterSizeAllowed: 14,
  clusterSchedulingPolicyPreference: 15
} as const

/** `CUclusterSchedulingPolicy` */
export const ClusterSchedulingPolicy = { default: 0, spread: 1, loadBalancing: 2 } as const

/** `CUmoduleLoadingMode` */
export const LoadingMode = { eager: 1, lazy: 2 } as const

/** `CUjit_option` */
export const JitOption = {
  maxRegisters: 0,
  infoLogBuffer: 3,
  infoLogBufferSize: 4,
  errorLogBuffer: 5,
  errorLogBufferSize: 6,
  optimizationLevel: 7,
  debugInfo: 11,
  verbose: 12,
  lineInfo: 13
} as const

/** `CUjitInputType` */
export const JitInput = { cubin: 0, ptx: 1, fatbin: 2, library: 4 } as const

/** `CUstream_flags` */
export const StreamFlag = { nonBlocking: 1 } as const

/** `CUevent_flags` */
export const EventFlag = { default: 0, disableTiming: 2, interprocess: 4 } as const

/** `CUipcMem_flags` */
export const IpcMemoryFlag = { lazyEnablePeerAccess: 1 } as const

/** `CUstreamCaptureMode` */
export const CaptureMode = { global: 0, threadLocal: 1, relaxed: 2 } as const

/** `CU_MEMHOSTREGISTER_*` */
export const HostRegisterFlag = { portable: 1, deviceMap: 2 } as const

/** `CUmemorytype` */
export const MemoryType = { host: 1, device: 2, array: 3 } as const

/** `CUmemPool_attribute`. Each value is a 64-bit integer. */
export const PoolAttribute = { releaseThreshold: 4, reservedBytes: 5, usedBytes: 7 } as const

/** `CU_MEM_ALLOCATION_TYPE_PINNED`, `CU_MEM_LOCATION_TYPE_DEVICE` and two of `CUmemAccess_flags`. */
export const Pool = { allocationPinned: 1, locationDevice: 1, accessNone: 0, accessReadWrite: 3 } as const

/** `CUlaunchAttributeID` */
export const LaunchAttribute = {
  cooperative: 2,
  clusterDimension: 4,
  programmaticStreamSerialization: 6,
  priority: 8
} as const

/** The port and the type of an edge that lets its second kernel start early. */
export const ProgrammaticEdge = { fromPort: 1, type: 1 } as const

/** `CUgraphInstantiate_flags` */
export const InstantiateFlag = { useNodePriority: 8 } as const

/** `CUmemAllocationGranularity_flags` */
export const Granularity = { minimum: 0 } as const

/** `CU_GREEN_CTX_DEFAULT_STREAM`, the flag that every green context needs, and `CU_DEV_RESOURCE_TYPE_SM`. */
export const GreenContext = { defaultStream: 1, multiprocessors: 1 } as const

/** `CUarray_format` */
export const ArrayFormat = { u8: 1, u16: 2, u32: 3, i8: 8, i16: 9, i32: 10, f16: 16, f32: 32 } as const

/** `CUDA_ARRAY3D_*` */
export const ArrayFlag = { surface: 2, textureGather: 8 } as const

/** `CUresourcetype` */
export const ResourceType = { array: 0, linear: 2, pitch2D: 3 } as const

/** `CUaddress_mode` */
export const AddressMode = { clamp: 1, border: 3, wrap: 0, mirror: 2 } as const

/** `CUfilter_mode` */
export const FilterMode = { nearest: 0, linear: 1 } as const

/** `CU_TRSF_*` */
export const TextureFlag = { readAsInteger: 1, normalizedCoordinates: 2 } as const

/** The members of `CUdevice_attribute` that limit the sizes of textures and surfaces. */
export const TextureLimit = {
  texture1DWidth: 21,
  texture2DWidth: 22,
  texture2DHeight: 23,
  texture3DWidth: 24,
  texture3DHeight: 25,
  texture3DDepth: 26,
  texture2DGatherWidth: 45,
  texture2DGatherHeight: 46,
  surface1DWidth: 55,
  surface2DWidth: 56,
  surface2DHeight: 57,
  surface3DWidth: 58,
  surface3DHeight: 59,
  surface3DDepth: 60,
  texture2DLinearWidth: 70,
  texture2DLinearHeight: 71,
  texture2DLinearPitch: 72
} as const

/** `CUtensorMapDataType` */
export const TensorDataType = {
  u8: 0,
  u16: 1,
  u32: 2,
  i32: 3,
  u64: 4,
  i64: 5,
  f16: 6,
  f32: 7,
  f64: 8,
  bf16: 9,
  tf32: 11
} as const

/** `CUtensorMapInterleave`, by its bytes. */
export const TensorInterleave = { none: 0, 16: 1, 32: 2 } as const

/** `CUtensorMapSwizzle`, by its bytes. */
export const TensorSwizzle = { none: 0, 32: 1, 64: 2, 128: 3 } as const

/** `CUtensorMapL2promotion`, by its bytes. */
export const TensorPromotion = { none: 0, 64: 1, 128: 2, 256: 3 } as const

/** `CUtensorMapFloatOOBfill` */
export const TensorFill = { zero: 0, nan: 1 } as const

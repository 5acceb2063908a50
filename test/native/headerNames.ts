/**
 * How the keys of each table in constants.ts are spelt in cuda.h. A key is looked up behind its table's prefix,
 * ignoring case and underscores. Only the keys that this does not find are listed, with their name or the rest of it.
 */
export interface Spelling {
  readonly prefix: string
  readonly irregular?: Readonly<Record<string, string>>
}

export const spellings: Readonly<Record<string, Spelling>> = {
  Status: { prefix: "CUDA_ERROR_", irregular: { SUCCESS: "CUDA_SUCCESS" } },
  DeviceAttribute: { prefix: "CU_DEVICE_ATTRIBUTE_" },
  Scheduling: { prefix: "CU_CTX_SCHED_" },
  ContextFlag: {
    prefix: "CU_CTX_",
    irregular: {
      schedulingMask: "SCHED_MASK",
      localMemoryResizeToMax: "LMEM_RESIZE_TO_MAX",
      coredump: "COREDUMP_ENABLE",
      userCoredump: "USER_COREDUMP_ENABLE",
      syncMemoryOperations: "SYNC_MEMOPS"
    }
  },
  Limit: {
    prefix: "CU_LIMIT_",
    irregular: {
      deviceRuntimeSyncDepth: "DEV_RUNTIME_SYNC_DEPTH",
      deviceRuntimePendingLaunchCount: "DEV_RUNTIME_PENDING_LAUNCH_COUNT",
      cigSharedMemorySize: "SHMEM_SIZE",
      cigSharedMemoryFallbackEnabled: "CIG_SHMEM_FALLBACK_ENABLED"
    }
  },
  CacheConfig: { prefix: "CU_FUNC_CACHE_" },
  SharedMemoryConfig: { prefix: "CU_SHARED_MEM_CONFIG_" },
  FunctionAttribute: {
    prefix: "CU_FUNC_ATTRIBUTE_",
    irregular: {
      staticSharedBytes: "SHARED_SIZE_BYTES",
      constantBytes: "CONST_SIZE_BYTES",
      localBytes: "LOCAL_SIZE_BYTES",
      registers: "NUM_REGS",
      maxDynamicSharedBytes: "MAX_DYNAMIC_SHARED_SIZE_BYTES",
      preferredSharedCarveout: "PREFERRED_SHARED_MEMORY_CARVEOUT"
    }
  },
  ClusterSchedulingPolicy: { prefix: "CU_CLUSTER_SCHEDULING_POLICY_" },
  LoadingMode: { prefix: "CU_MODULE_", irregular: { eager: "EAGER_LOADING", lazy: "LAZY_LOADING" } },
  JitOption: {
    prefix: "CU_JIT_",
    irregular: {
      infoLogBufferSize: "INFO_LOG_BUFFER_SIZE_BYTES",
      errorLogBufferSize: "ERROR_LOG_BUFFER_SIZE_BYTES",
      debugInfo: "GENERATE_DEBUG_INFO",
      verbose: "LOG_VERBOSE",
      lineInfo: "GENERATE_LINE_INFO"
    }
  },
  JitInput: { prefix: "CU_JIT_INPUT_", irregular: { fatbin: "FATBINARY" } },
  StreamFlag: { prefix: "CU_STREAM_" },
  EventFlag: { prefix: "CU_EVENT_" },
  IpcMemoryFlag: { prefix: "CU_IPC_MEM_" },
  CaptureMode: { prefix: "CU_STREAM_CAPTURE_MODE_" },
  HostRegisterFlag: { prefix: "CU_MEMHOSTREGISTER_" },
  MemoryType: { prefix: "CU_MEMORYTYPE_" },
  PoolAttribute: {
    prefix: "CU_MEMPOOL_ATTR_",
    irregular: { reservedBytes: "RESERVED_MEM_CURRENT", usedBytes: "USED_MEM_CURRENT" }
  },
  Pool: {
    prefix: "CU_MEM_",
    irregular: {
      allocationPinned: "ALLOCATION_TYPE_PINNED",
      locationDevice: "LOCATION_TYPE_DEVICE",
      accessNone: "ACCESS_FLAGS_PROT_NONE",
      accessReadWrite: "ACCESS_FLAGS_PROT_READWRITE"
    }
  },
  ProgrammaticEdge: {
    prefix: "CU_GRAPH_",
    irregular: { fromPort: "KERNEL_NODE_PORT_PROGRAMMATIC", type: "DEPENDENCY_TYPE_PROGRAMMATIC" }
  },
  InstantiateFlag: { prefix: "CUDA_GRAPH_INSTANTIATE_FLAG_" },
  Granularity: { prefix: "CU_MEM_ALLOC_GRANULARITY_" },
  GreenContext: { prefix: "CU_GREEN_CTX_", irregular: { multiprocessors: "CU_DEV_RESOURCE_TYPE_SM" } },
  ArrayFormat: {
    prefix: "CU_AD_FORMAT_",
    irregular: {
      u8: "UNSIGNED_INT8",
      u16: "UNSIGNED_INT16",
      u32: "UNSIGNED_INT32",
      i8: "SIGNED_INT8",
      i16: "SIGNED_INT16",
      i32: "SIGNED_INT32",
      f16: "HALF",
      f32: "FLOAT"
    }
  },
  ArrayFlag: { prefix: "CUDA_ARRAY3D_", irregular: { surface: "SURFACE_LDST" } },
  ResourceType: { prefix: "CU_RESOURCE_TYPE_" },
  AddressMode: { prefix: "CU_TR_ADDRESS_MODE_" },
  FilterMode: { prefix: "CU_TR_FILTER_MODE_", irregular: { nearest: "POINT" } },
  TextureFlag: { prefix: "CU_TRSF_" },
  TextureLimit: { prefix: "CU_DEVICE_ATTRIBUTE_MAXIMUM_" },
  TensorDataType: {
    prefix: "CU_TENSOR_MAP_DATA_TYPE_",
    irregular: {
      u8: "UINT8",
      u16: "UINT16",
      u32: "UINT32",
      i32: "INT32",
      u64: "UINT64",
      i64: "INT64",
      f16: "FLOAT16",
      f32: "FLOAT32",
      f64: "FLOAT64",
      bf16: "BFLOAT16",
      tf32: "TFLOAT32"
    }
  },
  TensorInterleave: { prefix: "CU_TENSOR_MAP_INTERLEAVE_", irregular: { 16: "16B", 32: "32B" } },
  TensorSwizzle: { prefix: "CU_TENSOR_MAP_SWIZZLE_", irregular: { 32: "32B", 64: "64B", 128: "128B" } },
  TensorPromotion: {
    prefix: "CU_TENSOR_MAP_L2_PROMOTION_",
    irregular: { 64: "L2_64B", 128: "L2_128B", 256: "L2_256B" }
  },
  TensorFill: { prefix: "CU_TENSOR_MAP_FLOAT_OOB_FILL_", irregular: { zero: "NONE", nan: "NAN_REQUEST_ZERO_FMA" } },
  LaunchAttribute: { prefix: "CU_LAUNCH_ATTRIBUTE_" }
}

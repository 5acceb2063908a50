/**
 * Every driver call this package makes, by its exported, versioned name. Each returns a `CUresult`.
 * The table gives the koffi binding, the worker thread and the mock their types.
 */
export const signatures = {
  cuInit: ["uint"],
  cuDriverGetVersion: ["int*"],

  cuDeviceGetCount: ["int*"],
  cuDeviceGet: ["int*", "int"],
  cuDeviceGetName: ["bytes", "int", "int"],
  cuDeviceGetUuid_v2: ["bytes", "int"],
  cuDeviceTotalMem_v2: ["u64*", "int"],
  cuDeviceGetAttribute: ["int*", "int", "int"],
  cuDeviceCanAccessPeer: ["int*", "int", "int"],

  cuDevicePrimaryCtxRetain: ["handle*", "int"],
  cuDevicePrimaryCtxRelease_v2: ["int"],
  cuDevicePrimaryCtxReset_v2: ["int"],
  cuDevicePrimaryCtxGetState: ["int", "uint*", "int*"],
  cuDevicePrimaryCtxSetFlags_v2: ["int", "uint"],

  cuCtxCreate_v2: ["handle*", "uint", "int"],
  cuCtxDestroy_v2: ["handle"],
  cuCtxGetCurrent: ["handle*"],
  cuCtxSetCurrent: ["handle"],
  cuCtxPushCurrent_v2: ["handle"],
  cuCtxPopCurrent_v2: ["handle*"],
  cuCtxGetDevice: ["int*"],
  cuCtxGetFlags: ["uint*"],
  cuCtxGetId: ["handle", "u64*"],
  cuCtxGetApiVersion: ["handle", "uint*"],
  cuCtxSynchronize: [],
  cuCtxGetLimit: ["u64*", "int"],
  cuCtxSetLimit: ["int", "u64"],
  cuCtxGetCacheConfig: ["int*"],
  cuCtxSetCacheConfig: ["int"],
  cuCtxGetSharedMemConfig: ["int*"],
  cuCtxSetSharedMemConfig: ["int"],
  cuCtxGetStreamPriorityRange: ["int*", "int*"],
  cuCtxEnablePeerAccess: ["handle", "uint"],
  cuCtxDisablePeerAccess: ["handle"],
  cuCtxRecordEvent: ["handle", "handle"],
  cuCtxWaitEvent: ["handle", "handle"],

  cuModuleLoadDataEx: ["handle*", "host", "uint", "host", "host"],
  cuModuleUnload: ["handle"],
  cuModuleGetFunction: ["handle*", "handle", "string"],
  cuModuleGetGlobal_v2: ["u64*", "u64*", "handle", "string"],
  cuModuleGetLoadingMode: ["int*"],

  cuLinkCreate_v2: ["uint", "host", "host", "handle*"],
  cuLinkAddData_v2: ["handle", "int", "host", "u64", "string", "uint", "host", "host"],
  cuLinkComplete: ["handle", "handle*", "u64*"],
  cuLinkDestroy: ["handle"],

  cuLibraryLoadData: ["handle*", "host", "host", "host", "uint", "host", "host", "uint"],
  cuLibraryUnload: ["handle"],
  cuLibraryGetKernel: ["handle*", "handle", "string"],
  cuLibraryGetGlobal: ["u64*", "u64*", "handle", "string"],
  cuKernelGetFunction: ["handle*", "handle"],

  cuFuncGetAttribute: ["int*", "int", "handle"],
  cuFuncSetAttribute: ["handle", "int", "int"],
  cuFuncSetCacheConfig: ["handle", "int"],
  cuFuncGetParamInfo: ["handle", "u64", "u64*", "u64*"],
  cuOccupancyMaxActiveBlocksPerMultiprocessor: ["int*", "handle", "int", "u64"],
  cuOccupancyMaxPotentialBlockSize: ["int*", "int*", "handle", "host", "u64", "int"],
  cuLaunchKernelEx: ["host", "handle", "host", "host"],

  cuMemGetInfo_v2: ["u64*", "u64*"],
  cuMemAlloc_v2: ["u64*", "u64"],
  cuMemFree_v2: ["u64"],
  cuMemGetAddressRange_v2: ["u64*", "u64*", "u64"],
  cuMemPoolCreate: ["handle*", "bytes"],
  cuMemPoolDestroy: ["handle"],
  cuMemPoolGetAttribute: ["handle", "int", "bytes"],
  cuMemPoolSetAttribute: ["handle", "int", "bytes"],
  cuMemPoolSetAccess: ["handle", "bytes", "u64"],
  cuMemPoolTrimTo: ["handle", "u64"],
  cuMemAllocFromPoolAsync: ["u64*", "u64", "handle", "handle"],
  cuMemFreeAsync: ["u64", "handle"],
  cuMemHostRegister_v2: ["host", "u64", "uint"],
  cuMemHostUnregister: ["host"],

  cuMemcpyHtoDAsync_v2: ["u64", "host", "u64", "handle"],
  cuMemcpyDtoHAsync_v2: ["host", "u64", "u64", "handle"],
  cuMemcpyDtoDAsync_v2: ["u64", "u64", "u64", "handle"],
  cuMemcpyPeerAsync: ["u64", "handle", "u64", "handle", "u64", "handle"],
  cuMemcpy2DAsync_v2: ["bytes", "handle"],
  cuMemsetD8Async: ["u64", "u8", "u64", "handle"],
  cuMemsetD16Async: ["u64", "u16", "u64", "handle"],
  cuMemsetD32Async: ["u64", "uint", "u64", "handle"],
  cuMemsetD2D32Async: ["u64", "u64", "uint", "u64", "u64", "handle"],

  cuStreamCreateWithPriority: ["handle*", "uint", "int"],
  cuStreamDestroy_v2: ["handle"],
  cuStreamGetPriority: ["handle", "int*"],
  cuStreamGetCtx: ["handle", "handle*"],
  cuStreamQuery: ["handle"],
  cuStreamWaitEvent: ["handle", "handle", "uint"],
  cuStreamBeginCapture_v2: ["handle", "int"],
  cuStreamEndCapture: ["handle", "handle*"],

  cuEventCreate: ["handle*", "uint"],
  cuEventDestroy_v2: ["handle"],
  cuEventRecord: ["handle", "handle"],
  cuEventQuery: ["handle"],
  cuEventElapsedTime: ["float*", "handle", "handle"],

  cuGraphDestroy: ["handle"],
  cuGraphInstantiateWithFlags: ["handle*", "handle", "u64"],
  cuGraphLaunch: ["handle", "handle"],
  cuGraphExecUpdate_v2: ["handle", "handle", "bytes"],
  cuGraphExecDestroy: ["handle"]
} as const satisfies Record<string, ReadonlyArray<keyof Representation>>

/** A one-element array that the call writes its result into. */
export type Out = [number]

/** How each kind of C parameter is passed. Handles and addresses fit in 53 bits, so they are numbers; 0 is NULL. */
export interface Representation {
  /** `int`, an enumeration or a `CUdevice`. */
  int: number
  uint: number
  u8: number
  u16: number
  /** `size_t`, `unsigned long long` or `CUdeviceptr`. */
  u64: number
  /** An opaque pointer, such as `CUcontext`. */
  handle: number
  /** An address from `Backend.addressOf`. The caller keeps the memory alive while the driver may use it. */
  host: number
  /** Memory that the driver uses only until the call returns. */
  bytes: Uint8Array
  string: string
  "int*": Out
  "uint*": Out
  "u64*": Out
  "float*": Out
  "handle*": Out
}

export type CallName = keyof typeof signatures

type Represent<Kinds extends ReadonlyArray<keyof Representation>> = {
  -readonly [I in keyof Kinds]: Representation[Kinds[I]]
}

export type CallArgs<N extends CallName> = Represent<(typeof signatures)[N]>

/** The driver's calls. One that the loaded driver lacks returns `CALL_REQUIRES_NEWER_DRIVER`. */
export type DriverApi = { readonly [N in CallName]: (...args: CallArgs<N>) => number }

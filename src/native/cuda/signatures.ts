/**
 * Every driver call this package makes, by its exported, versioned name. Each returns a `CUresult`.
 * The table gives the koffi binding, the driver thread and the mock their types.
 */
import type { Api, Arguments, Signatures } from "../ffi/signature.js"

/** The size of `CUipcMemHandle` and of `CUipcEventHandle`. */
export const IPC_HANDLE_BYTES = 64

const ipcHandle = { struct: { reserved: { bytes: IPC_HANDLE_BYTES } } } as const

export const signatures = {
  cuInit: ["uint"],
  cuDriverGetVersion: ["int*"],

  cuDeviceGetCount: ["int*"],
  cuDeviceGet: ["int*", "int"],
  cuDeviceGetName: ["bytes", "int", "int"],
  cuDeviceGetUuid: ["bytes", "int"],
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
  cuFuncGetName: ["handle*", "handle"],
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
  cuMemHostAlloc: ["handle*", "u64", "uint"],
  cuMemFreeHost: ["host"],
  cuMemHostRegister_v2: ["host", "u64", "uint"],
  cuMemHostUnregister: ["host"],
  cuMemHostGetDevicePointer_v2: ["u64*", "host", "uint"],

  cuMemGetAllocationGranularity: ["u64*", "bytes", "int"],
  cuMemAddressReserve: ["u64*", "u64", "u64", "u64", "u64"],
  cuMemAddressFree: ["u64", "u64"],
  cuMemCreate: ["u64*", "u64", "bytes", "u64"],
  cuMemRelease: ["u64"],
  cuMemMap: ["u64", "u64", "u64", "u64", "u64"],
  cuMemUnmap: ["u64", "u64"],
  cuMemSetAccess: ["u64", "u64", "bytes", "u64"],

  cuArray3DCreate_v2: ["handle*", "bytes"],
  cuArrayDestroy: ["handle"],
  cuDeviceGetTexture1DLinearMaxWidth: ["u64*", "int", "uint", "int"],
  cuTexObjectCreate: ["u64*", "bytes", "bytes", "host"],
  cuTexObjectDestroy: ["u64"],
  cuSurfObjectCreate: ["u64*", "bytes"],
  cuSurfObjectDestroy: ["u64"],

  cuMemcpyHtoDAsync_v2: ["u64", "host", "u64", "handle"],
  cuMemcpyDtoHAsync_v2: ["host", "u64", "u64", "handle"],
  cuMemcpyDtoDAsync_v2: ["u64", "u64", "u64", "handle"],
  cuMemcpyPeerAsync: ["u64", "handle", "u64", "handle", "u64", "handle"],
  cuMemcpy2DAsync_v2: ["bytes", "handle"],
  cuMemcpy3DAsync_v2: ["bytes", "handle"],
  cuMemsetD8Async: ["u64", "u8", "u64", "handle"],
  cuMemsetD16Async: ["u64", "u16", "u64", "handle"],
  cuMemsetD32Async: ["u64", "uint", "u64", "handle"],
  cuMemsetD2D32Async: ["u64", "u64", "uint", "u64", "u64", "handle"],

  cuTensorMapEncodeTiled: [
    "host",
    "int",
    "uint",
    "host",
    "bytes",
    "bytes",
    "bytes",
    "bytes",
    "int",
    "int",
    "int",
    "int"
  ],

  cuStreamCreateWithPriority: ["handle*", "uint", "int"],
  cuStreamDestroy_v2: ["handle"],
  cuStreamGetPriority: ["handle", "int*"],
  cuStreamGetCtx: ["handle", "handle*"],
  cuStreamQuery: ["handle"],
  cuStreamSynchronize: ["handle"],
  cuStreamWaitEvent: ["handle", "handle", "uint"],
  cuStreamBeginCapture_v2: ["handle", "int"],
  cuStreamEndCapture: ["handle", "handle*"],
  cuThreadExchangeStreamCaptureMode: ["host"],

  cuDeviceGetDevResource: ["int", "bytes", "int"],
  cuDevSmResourceSplitByCount: ["bytes", "bytes", "bytes", "bytes", "uint", "uint"],
  cuDevResourceGenerateDesc: ["handle*", "bytes", "uint"],
  cuGreenCtxCreate: ["handle*", "handle", "int", "uint"],
  cuGreenCtxDestroy: ["handle"],
  cuGreenCtxGetDevResource: ["handle", "bytes", "int"],
  cuGreenCtxStreamCreate: ["handle*", "handle", "uint", "int"],

  cuEventCreate: ["handle*", "uint"],
  cuEventDestroy_v2: ["handle"],
  cuEventRecord: ["handle", "handle"],
  cuEventQuery: ["handle"],
  cuEventSynchronize: ["handle"],
  cuEventElapsedTime: ["float*", "handle", "handle"],

  cuIpcGetMemHandle: ["bytes", "u64"],
  cuIpcOpenMemHandle_v2: ["u64*", ipcHandle, "uint"],
  cuIpcCloseMemHandle: ["u64"],
  cuIpcGetEventHandle: ["bytes", "handle"],
  cuIpcOpenEventHandle: ["handle*", ipcHandle],

  cuGraphCreate: ["handle*", "uint"],
  cuGraphAddKernelNode_v2: ["handle*", "handle", "bytes", "u64", "bytes"],
  cuGraphKernelNodeSetAttribute: ["handle", "int", "host"],
  cuGraphAddMemcpyNode: ["handle*", "handle", "bytes", "u64", "bytes", "handle"],
  cuGraphAddMemsetNode: ["handle*", "handle", "bytes", "u64", "bytes", "handle"],
  cuGraphAddDependencies_v2: ["handle", "bytes", "bytes", "bytes", "u64"],
  cuGraphDestroy: ["handle"],
  cuGraphInstantiateWithFlags: ["handle*", "handle", "u64"],
  cuGraphLaunch: ["handle", "handle"],
  cuGraphExecUpdate_v2: ["handle", "handle", "bytes"],
  cuGraphExecKernelNodeSetParams_v2: ["handle", "handle", "bytes"],
  cuGraphExecMemcpyNodeSetParams: ["handle", "handle", "bytes", "handle"],
  cuGraphExecMemsetNodeSetParams: ["handle", "handle", "bytes", "handle"],
  cuGraphExecDestroy: ["handle"]
} as const satisfies Signatures

export type CallName = keyof typeof signatures

/**
 * The calls that can take milliseconds, or wait for running kernels. Only the driver thread makes them.
 * `cuStreamSynchronize` and `cuEventSynchronize` are not here, because they are made only on work that is done.
 */
export const slowCalls = [
  "cuInit",
  "cuDevicePrimaryCtxRetain",
  "cuDevicePrimaryCtxRelease_v2",
  "cuDevicePrimaryCtxReset_v2",
  "cuCtxCreate_v2",
  "cuCtxDestroy_v2",
  "cuCtxSynchronize",
  "cuCtxSetLimit",
  "cuCtxSetCacheConfig",
  "cuCtxSetSharedMemConfig",
  "cuCtxEnablePeerAccess",
  "cuCtxDisablePeerAccess",
  "cuModuleLoadDataEx",
  "cuModuleUnload",
  "cuModuleGetFunction",
  "cuModuleGetGlobal_v2",
  "cuLinkCreate_v2",
  "cuLinkAddData_v2",
  "cuLinkComplete",
  "cuLinkDestroy",
  "cuLibraryLoadData",
  "cuLibraryUnload",
  "cuLibraryGetKernel",
  "cuLibraryGetGlobal",
  "cuKernelGetFunction",
  "cuMemAlloc_v2",
  "cuMemFree_v2",
  "cuMemPoolCreate",
  "cuMemPoolDestroy",
  "cuMemPoolSetAccess",
  "cuMemPoolTrimTo",
  "cuMemHostAlloc",
  "cuMemFreeHost",
  "cuMemHostRegister_v2",
  "cuMemHostUnregister",
  "cuMemAddressReserve",
  "cuMemAddressFree",
  "cuMemCreate",
  "cuMemRelease",
  "cuMemMap",
  "cuMemUnmap",
  "cuMemSetAccess",
  "cuArray3DCreate_v2",
  "cuArrayDestroy",
  "cuTexObjectCreate",
  "cuTexObjectDestroy",
  "cuSurfObjectCreate",
  "cuSurfObjectDestroy",
  "cuStreamCreateWithPriority",
  "cuDevResourceGenerateDesc",
  "cuGreenCtxCreate",
  "cuGreenCtxDestroy",
  "cuGreenCtxStreamCreate",
  "cuIpcGetMemHandle",
  "cuIpcOpenMemHandle_v2",
  "cuIpcCloseMemHandle",
  "cuIpcGetEventHandle",
  "cuIpcOpenEventHandle",
  "cuGraphInstantiateWithFlags",
  "cuGraphExecUpdate_v2",
  "cuGraphExecDestroy"
] as const satisfies ReadonlyArray<CallName>

export type SlowCall = (typeof slowCalls)[number]

/** A call that may be made on the thread that runs the event loop. */
export type QuickCall = Exclude<CallName, SlowCall>

/** The quick calls that spoil any global-mode capture in the process, unless their thread is in relaxed mode. */
export const captureSensitiveCalls: ReadonlySet<QuickCall> = new Set([
  "cuStreamQuery",
  "cuStreamSynchronize",
  "cuEventQuery",
  "cuEventSynchronize",
  "cuMemAllocFromPoolAsync",
  "cuMemFreeAsync",
  "cuMemPoolGetAttribute",
  "cuMemPoolSetAttribute"
] as const)

export type CallArgs<N extends CallName> = Arguments<(typeof signatures)[N]>

/** The driver's calls. One that the loaded driver lacks returns `CALL_REQUIRES_NEWER_DRIVER`. */
export type DriverApi = Api<typeof signatures>

export type QuickApi = Omit<DriverApi, SlowCall>

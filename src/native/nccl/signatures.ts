/** Every call that this package makes into NCCL. All but `ncclGetLastError` return an `ncclResult_t`. */
import type { Arguments, Signatures } from "../ffi/signature.js"
import { ID_BYTES } from "./constants.js"

const uniqueId = { struct: { internal: { bytes: ID_BYTES } } } as const

export const signatures = {
  ncclGetVersion: ["int*"],
  ncclGetLastError: ["handle"],
  ncclGetUniqueId: ["bytes"],
  ncclCommInitRankConfig: ["handle*", "int", uniqueId, "int", "bytes"],
  ncclCommGetAsyncError: ["handle", "int*"],
  ncclCommAbort: ["handle"],
  ncclCommDestroy: ["handle"],
  ncclGroupStart: [],
  ncclGroupEnd: [],
  // Each of the rest takes its buffers, a count and a type, then what is particular to it, a communicator and a stream.
  ncclAllReduce: ["handle", "handle", "u64", "int", "int", "handle", "handle"],
  ncclBroadcast: ["handle", "handle", "u64", "int", "int", "handle", "handle"],
  ncclReduce: ["handle", "handle", "u64", "int", "int", "int", "handle", "handle"],
  ncclAllGather: ["handle", "handle", "u64", "int", "handle", "handle"],
  ncclReduceScatter: ["handle", "handle", "u64", "int", "int", "handle", "handle"],
  ncclSend: ["handle", "u64", "int", "int", "handle", "handle"],
  ncclRecv: ["handle", "u64", "int", "int", "handle", "handle"]
} as const satisfies Signatures

export const results = { ncclGetLastError: "string" } as const

export type NcclCall = keyof typeof signatures

export type NcclArgs<N extends NcclCall> = Arguments<(typeof signatures)[N]>

/**
 * Every communicator here is non-blocking: a collective hands its work to a thread of NCCL's, and returns `InProgress`.
 * That leaves the calls that open sockets, or that wait for NCCL's threads to end.
 */
export const slowCalls = ["ncclGetUniqueId", "ncclCommInitRankConfig", "ncclCommAbort", "ncclCommDestroy"] as const

export type SlowNcclCall = (typeof slowCalls)[number]

/** Named as in nccl.h, without the prefix `nccl`. */
export const NcclStatus = {
  Success: 0,
  UnhandledCudaError: 1,
  SystemError: 2,
  InternalError: 3,
  InvalidArgument: 4,
  InvalidUsage: 5,
  RemoteError: 6,
  InProgress: 7
} as const

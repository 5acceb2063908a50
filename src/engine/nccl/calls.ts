/** Checks the arguments of each collective, and makes the call of NCCL that it stands for. */
import { ArgumentError } from "../../errors/thrown.js"
import { integer, knownOptions, mustBe, named } from "../../errors/validate.js"
import type { LoadedNccl } from "../../native/Backend.js"
import { DataType, type NumberType, type Op, ReduceOp } from "../../native/nccl/constants.js"
import type { Call, Kind } from "../../native/nccl/matching.js"
import { bytesPerElement } from "../memory/elements.js"
import { type DeviceRange, deviceRange, overlap } from "../memory/ranges.js"
import type { ElementType } from "../memory/types.js"
import type { Access } from "../stream/Command.js"
import type { Rank } from "./Rank.js"

export interface RankCall extends Call<Rank> {
  readonly type: ElementType
  /** Absent where this rank sends nothing. */
  readonly from?: DeviceRange | undefined
  /** Absent where this rank gets nothing. */
  readonly to?: DeviceRange | undefined
}

export interface Options {
  readonly from?: unknown
  readonly to?: unknown
  readonly op?: unknown
  readonly root?: unknown
  readonly peer?: unknown
}

const isNumberType = (type: string): type is NumberType => Object.hasOwn(DataType, type)

const bufferOf = (caller: Rank, argument: "from" | "to", value: unknown): DeviceRange => {
  const buffer = deviceRange(value, argument)
  buffer.assertLive(argument)
  if (buffer.context.core === caller.context.core) return buffer
  const problem = `is in another context than the communicator of rank ${caller.rank}`
  throw new ArgumentError(argument, `${problem}. Make it inside \`CudaContext.use(communicator.context)\``)
}

const rankIn = ({ size }: Rank, argument: "root" | "peer", value: unknown): number =>
  integer(argument, value, 0, size - 1)

const opFor = (caller: Rank, { type }: DeviceRange, op: unknown): Op => {
  named("op", ReduceOp, op)
  if (!isNumberType(type)) {
    const types = Object.keys(DataType).join(", ")
    throw new ArgumentError("from", `must be a buffer of one of ${types} to be reduced, but got one of ${type}`)
  }
  // For a single rank NCCL takes a mean with a kernel of its own, whose loading would block this thread.
  return op === "mean" && caller.size === 1 ? "sum" : (op as Op)
}

const assertSameType = (from: DeviceRange, to: DeviceRange): void => {
  if (to.type !== from.type)
    throw new ArgumentError("to", `must be a buffer of ${from.type}, but got one of ${to.type}`)
}

/** Checks two buffers of one length, which are either the same memory or apart. */
const assertAlike = (from: DeviceRange, to: DeviceRange): void => {
  assertSameType(from, to)
  if (to.length !== from.length) throw mustBe("to", `${from.length} elements long, like from`, to.length)
  if (to.raw === from.raw || !overlap(from, to)) return
  throw new ArgumentError("to", "must be the same memory as from, or not overlap it")
}

/** Checks a buffer that has a share for each rank, and one that is a single share. */
const assertShareOf = (caller: Rank, call: { from: DeviceRange; to: DeviceRange }, shareName: "from" | "to"): void => {
  const { rank, size } = caller
  const wholeName = shareName === "from" ? "to" : "from"
  const [share, whole] = [call[shareName], call[wholeName]]
  assertSameType(call.from, call.to)
  const length = size * share.length
  if (whole.length !== length) {
    throw mustBe(
      wholeName,
      `${length} elements long: the ${share.length} of ${shareName} for each of ${size} ranks`,
      whole.length
    )
  }
  if (share.raw === whole.raw + rank * share.byteLength || !overlap(share, whole)) return
  const start = rank * share.length
  const ownShare = `elements ${start} to ${start + share.length}`
  throw new ArgumentError(shareName, `must be this rank's own share of ${wholeName} (${ownShare}), or not overlap it`)
}

/** Refuses any option but these. */
const only = (options: Options, ...names: ReadonlyArray<keyof Options>): Options =>
  knownOptions("options", options, Object.fromEntries(names.map((name) => [name, true])) as Record<keyof Options, true>)

const bothBuffers = (caller: Rank, { from, to }: Options) => ({
  from: bufferOf(caller, "from", from),
  to: bufferOf(caller, "to", to)
})

const dataOf = ({ length, type }: DeviceRange) => ({ type, count: length })

type Check = (caller: Rank, options: Options) => Omit<RankCall, "caller" | "kind">

const checks: Readonly<Record<Kind, Check>> = {
  allReduce(caller, options) {
    const { from, to } = bothBuffers(caller, only(options, "from", "to", "op"))
    assertAlike(from, to)
    return { ...dataOf(from), from, to, op: opFor(caller, from, options.op) }
  },
  broadcast(caller, options) {
    const given = only(options, "from", "to", "root")
    const { from, to } = bothBuffers(caller, { from: given.from ?? given.to, to: given.to ?? given.from })
    assertAlike(from, to)
    const root = rankIn(caller, "root", options.root)
    return { ...dataOf(to), from: root === caller.rank ? from : undefined, to, root }
  },
  reduce(caller, options) {
    const given = only(options, "from", "to", "op", "root")
    const root = rankIn(caller, "root", given.root)
    const isRoot = root === caller.rank
    const { from, to } = bothBuffers(caller, { from: given.from, to: isRoot ? given.to : (given.to ?? given.from) })
    assertAlike(from, to)
    return { ...dataOf(from), from, to: isRoot ? to : undefined, op: opFor(caller, from, given.op), root }
  },
  allGather(caller, options) {
    const buffers = bothBuffers(caller, only(options, "from", "to"))
    assertShareOf(caller, buffers, "from")
    return { ...dataOf(buffers.from), ...buffers }
  },
  reduceScatter(caller, options) {
    const buffers = bothBuffers(caller, only(options, "from", "to", "op"))
    assertShareOf(caller, buffers, "to")
    return { ...dataOf(buffers.to), ...buffers, op: opFor(caller, buffers.from, options.op) }
  },
  send(caller, options) {
    const from = bufferOf(caller, "from", only(options, "from", "peer").from)
    return { ...dataOf(from), from, peer: rankIn(caller, "peer", options.peer) }
  },
  receive(caller, options) {
    const to = bufferOf(caller, "to", only(options, "to", "peer").to)
    return { ...dataOf(to), to, peer: rankIn(caller, "peer", options.peer) }
  }
}

export const callOf = (kind: Kind, caller: Rank, options: Options): RankCall => {
  caller.assertUsable()
  return { caller, kind, ...checks[kind](caller, options) }
}

export const accessesOf = ({ from, to }: RankCall): Array<Access> => [
  ...(from === undefined ? [] : [from.access(false, "from")]),
  ...(to === undefined ? [] : [to.overwrite("to")])
]

/** The calls of a group run at the same time, so none can use what another of the same rank writes. */
export const assertIndependent = (calls: ReadonlyArray<RankCall>): void => {
  for (const [index, { to }] of calls.entries()) {
    if (to === undefined) continue
    const uses = (buffer: DeviceRange | undefined) => buffer?.usage === to.usage && overlap(buffer, to)
    const other = calls.findIndex((call, position) => position !== index && (uses(call.from) || uses(call.to)))
    if (other === -1) continue
    const problem = `run at the same time, but call ${other} uses memory that call ${index} writes`
    throw new ArgumentError("calls", `${problem}. Give them buffers of their own, or make them one after the other`)
  }
}

/** Makes the call, inside a group that the caller has started. It gives the call's name and its status. */
export const callNccl = (
  { api }: LoadedNccl,
  call: RankCall,
  stream: number
): readonly [name: string, status: number] => {
  const { caller, op = "sum", peer = 0, root = 0 } = call
  const [from, to] = [call.from?.raw ?? 0, call.to?.raw ?? 0]
  // Types that NCCL lacks are only ever moved, and go as bytes.
  const [type, count] = isNumberType(call.type)
    ? [DataType[call.type], call.count]
    : [DataType.u8, call.count * bytesPerElement(call.type)]
  switch (call.kind) {
    case "allReduce":
      return ["ncclAllReduce", api.ncclAllReduce(from, to, count, type, ReduceOp[op], caller.raw, stream)]
    case "broadcast":
      return ["ncclBroadcast", api.ncclBroadcast(from, to, count, type, root, caller.raw, stream)]
    case "reduce":
      return ["ncclReduce", api.ncclReduce(from, to, count, type, ReduceOp[op], root, caller.raw, stream)]
    case "allGather":
      return ["ncclAllGather", api.ncclAllGather(from, to, count, type, caller.raw, stream)]
    case "reduceScatter":
      return ["ncclReduceScatter", api.ncclReduceScatter(from, to, count, type, ReduceOp[op], caller.raw, stream)]
    case "send":
      return ["ncclSend", api.ncclSend(from, count, type, peer, caller.raw, stream)]
    case "receive":
      return ["ncclRecv", api.ncclRecv(to, count, type, peer, caller.raw, stream)]
  }
}

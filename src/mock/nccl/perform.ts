/** The arithmetic and the copies of collectives, on the CPU. Ranks are combined in order, so a GPU's last bits can differ. */
import { typedArrays } from "../../native/elements.js"
import { decodeHalf, encodeHalf, halfFormats } from "../../native/half.js"
import type { NumberType, Op } from "../../native/nccl/constants.js"
import type { CommCall, Memory } from "./Comm.js"

const read = ({ address, allocation, bytes }: Memory): Uint8Array<ArrayBuffer> => {
  const copy = new Uint8Array(bytes)
  allocation.visit(address, bytes, (part, offset) => copy.set(part, offset))
  return copy
}

const write = ({ address, allocation, bytes }: Memory, data: Uint8Array): void =>
  allocation.visit(address, bytes, (part, offset) => part.set(data.subarray(offset, offset + part.length)))

type Combine<A> = Readonly<Record<Exclude<Op, "mean">, (first: A, second: A) => A>>

const onFloats: Combine<number> = {
  sum: (first, second) => first + second,
  product: (first, second) => first * second,
  // A NaN loses to a number.
  max: (first, second) => (second > first || Number.isNaN(first) ? second : first),
  min: (first, second) => (second < first || Number.isNaN(first) ? second : first)
}

const onSmallIntegers: Combine<number> = { ...onFloats, product: Math.imul }

const onLargeIntegers: Combine<bigint> = {
  sum: (first, second) => first + second,
  product: (first, second) => first * second,
  max: (first, second) => (second > first ? second : first),
  min: (first, second) => (second < first ? second : first)
}

interface Elements<A> {
  [index: number]: A
  readonly length: number
}

/** Combines the rest into the first, whose class wraps or rounds each step. */
const fold = <A>(arrays: ReadonlyArray<Elements<A>>, op: Op, combine: Combine<A>, divide: (sum: A) => A): void => {
  const [result, ...others] = arrays as [Elements<A>, ...Array<Elements<A>>]
  const step = combine[op === "mean" ? "sum" : op]
  for (let index = 0; index < result.length; index++) {
    for (const other of others) result[index] = step(result[index]!, other[index]!)
    if (op === "mean") result[index] = divide(result[index]!)
  }
}

const reduced = (type: NumberType, op: Op, inputs: ReadonlyArray<Uint8Array<ArrayBuffer>>): Uint8Array => {
  const ranks = inputs.length
  const divide = (sum: number) => sum / ranks
  if (type === "i64" || type === "u64") {
    const arrays = inputs.map(({ buffer }) => new typedArrays[type](buffer))
    fold(arrays, op, onLargeIntegers, (sum) => sum / BigInt(ranks))
  } else if (type === "f16" || type === "bf16") {
    const format = halfFormats[type]
    const bits = inputs.map(({ buffer }) => new Uint16Array(buffer))
    const values = bits.map((array) => Float64Array.from(array, (half) => decodeHalf(format, half)))
    fold(values, op, onFloats, divide)
    bits[0]!.set(values[0]!.map((value) => encodeHalf(format, value)))
  } else {
    const arrays = inputs.map(({ buffer }) => new typedArrays[type](buffer))
    fold(arrays, op, type.startsWith("f") ? onFloats : onSmallIntegers, divide)
  }
  return inputs[0]!
}

/** `parts` has one call for each rank, in order. */
const performCollective = (parts: ReadonlyArray<CommCall>): void => {
  const { count, kind, op, type } = parts[0]!
  if (count === 0) return
  const inputs = parts.flatMap(({ from }) => (from === undefined ? [] : [read(from)]))
  const result = op === undefined ? Buffer.concat(inputs) : reduced(type, op, inputs)
  for (const { caller, to } of parts) {
    if (to !== undefined) write(to, kind === "reduceScatter" ? result.subarray(caller.rank * to.bytes) : result)
  }
}

/** Does what the calls of one communicator ask. They are known to match. */
const performInWorld = (calls: ReadonlyArray<CommCall>): void => {
  const collectives = calls.filter(({ peer }) => peer === undefined)
  const ranks = Array.from({ length: calls[0]!.caller.size }, (_, rank) => rank)
  const byRank = ranks.map((rank) => collectives.filter(({ caller }) => caller.rank === rank))
  byRank[0]!.forEach((_, index) => performCollective(byRank.map((own) => own[index]!)))

  const sends = calls.filter(({ kind }) => kind === "send")
  for (const { caller, peer, to } of calls.filter(({ kind }) => kind === "receive")) {
    const position = sends.findIndex((send) => send.caller.rank === peer && send.peer === caller.rank)
    const { from } = sends.splice(position, 1)[0]!
    if (from !== undefined && to !== undefined) write(to, read(from))
  }
}

export const perform = (calls: ReadonlyArray<CommCall>): void => {
  for (const world of new Set(calls.map(({ caller }) => caller.world))) {
    performInWorld(calls.filter(({ caller }) => caller.world === world))
  }
}

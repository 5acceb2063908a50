/** Logic, shifts and bit fields. */
import type { Emitter, Handler, Handlers } from "../codegen/emitter.js"
import { b32, pred, type Type, u32, unsupported } from "../codegen/modifiers.js"
import type { Operand } from "../syntax/ast.js"
import { BITS, fromBigInt, itemsOf, toBigInt } from "./values.js"

const LOGIC = /^(pred|b16|b32|b64)$/
const WIDE_BITS = /^b(32|64)$/

export const countOnes = (word: number): number => {
  const pairs = word - ((word >>> 1) & 0x55555555)
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333)
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24
}

const reverse = (word: number): number => {
  let reversed = 0
  for (let bit = 0; bit < 32; bit++) reversed = (reversed << 1) | ((word >>> bit) & 1)
  return reversed
}

const lowOnes = (count: number): number => (count >= 32 ? -1 : ~(-1 << count))

const extract32 = (word: number, start: number, length: number, signed: boolean): number => {
  if (length === 0) return 0
  const kept = Math.min(length, Math.max(0, 32 - start))
  const sign = signed ? -((word >>> Math.min(start + length - 1, 31)) & 1) : 0
  return ((word >>> start) & lowOnes(kept)) | (sign & ~lowOnes(kept))
}

const extract64 = (value: bigint, start: number, length: number, signed: boolean): bigint =>
  signed ? BigInt.asIntN(length, value >> BigInt(start)) : BigInt.asUintN(length, value >> BigInt(start))

const insert32 = (field: number, word: number, start: number, length: number): number => {
  const mask = start > 31 ? 0 : lowOnes(length) << start
  return (word & ~mask) | ((field << start) & mask)
}

const insert64 = (field: bigint, value: bigint, start: number, length: number): bigint => {
  const mask = ((1n << BigInt(length)) - 1n) << BigInt(start)
  return (value & ~mask) | ((field << BigInt(start)) & mask)
}

const findNthSet = (mask: number, base: number, offset: number): number => {
  if (offset === 0) return ((mask >>> base) & 1) === 1 ? base : -1
  let left = Math.abs(offset)
  for (let at = base; at >= 0 && at < 32; at += Math.sign(offset))
    if (((mask >>> at) & 1) === 1 && --left === 0) return at
  return -1
}

const permute = (a: number, b: number, selectors: number): number => {
  let result = 0
  for (let at = 0; at < 4; at++) {
    const selector = selectors >> (4 * at)
    const byte = ((selector & 4) === 0 ? a : b) >> (8 * (selector & 3))
    result |= (((selector & 8) === 0 ? byte : (byte << 24) >> 31) & 255) << (8 * at)
  }
  return result
}

/** The selectors that each mode of `prmt` stands for, by the low two bits of its third operand. */
const permuteModes = {
  f4e: [0x3210, 0x4321, 0x5432, 0x6543],
  b4e: [0x5670, 0x6701, 0x7012, 0x0123],
  rc8: [0x0000, 0x1111, 0x2222, 0x3333],
  ecl: [0x3210, 0x3211, 0x3222, 0x3333],
  ecr: [0x0000, 0x1110, 0x2210, 0x3210],
  rc16: [0x1010, 0x3232, 0x1010, 0x3232]
}

const logic =
  (operator: "&" | "|" | "^"): Handler =>
  (e, m, d, a, b) => {
    const type = m.type(LOGIC)
    const right = e.read(b, type)
    e.write(d, type, ...e.read(a, type).map((word, at) => `${word}${operator}${right[at]}`))
  }

const leadingZeros = ([low, high]: ReadonlyArray<string>): string =>
  high === undefined ? `Math.clz32(${low})` : `(${high}===0?32+Math.clz32(${low}):Math.clz32(${high}))`

/** A field's position or length is meant to be below 256. Past that, a GPU wraps for 32 bits and clamps for 64. */
const fieldBound = (e: Emitter, operand: Operand | undefined, { bits }: Type): string =>
  bits === 32 ? `${e.int(operand, u32)}&255` : `Math.min(${e.int(operand, u32)}>>>0,255)`

const shiftRight = (type: Type) => (type.kind === "s" ? ">>" : ">>>")

export const bits: Handlers = {
  and: logic("&"),
  or: logic("|"),
  xor: logic("^"),
  not: (e, m, d, a) => {
    const type = m.type(LOGIC)
    e.write(d, type, ...e.read(a, type).map((word) => `~${word}`))
  },
  cnot: (e, m, d, a) => {
    const type = m.type(BITS)
    const words = e.read(a, type)
    e.write(d, type, ...words.map((_, at) => (at === 0 ? `(${words.join("|")})===0?1:0` : "0")))
  },
  lop3: (e, m, d, a, b, c, table, q) => {
    const combine = m.from({ or: "|", and: "&" })
    m.type(/^b32$/)
    if (table?.kind !== "integer") return unsupported()
    const inputs = [a, b, c].map((operand) => e.int(operand, b32))
    const terms = [0, 1, 2, 3, 4, 5, 6, 7]
      .filter((row) => ((table.value >> BigInt(row)) & 1n) === 1n)
      .map((row) => inputs.map((input, at) => (((row << at) & 4) === 0 ? `~${input}` : input)).join("&"))
    const result = e.let(["0", ...terms].join("|"))
    const [value, flag] = itemsOf(d, "pair")
    if (combine !== undefined) e.write(flag, pred, `(${result}===0?0:1)${combine}${e.test(q)}`)
    e.write(value, b32, result)
  },
  shl: (e, m, d, a, b) => {
    const type = m.type(BITS)
    const [low, high] = e.read(a, type)
    const n = e.let(`${e.int(b, u32)}>>>0`)
    const shifted = `${n}>31?0:${low}<<${n}`
    if (high === undefined) return e.write(d, type, shifted)
    e.write(d, type, shifted, `${n}>63?0:${n}>31?${low}<<${n}:${high}<<${n}|${low}>>>1>>>31-${n}`)
  },
  shr: (e, m, d, a, b) => {
    const type = m.type(/^[bsu](16|32|64)$/)
    const words = e.read(a, type)
    const top = words.at(-1)
    const n = e.let(`${e.int(b, u32)}>>>0`)
    const fill = type.kind === "s" ? `${top}>>31` : "0"
    const shifted = `${top}${shiftRight(type)}${n}`
    const upper = `${n}>31?${fill}:${shifted}`
    if (words.length === 1) return e.write(d, type, upper)
    e.write(d, type, `${n}>63?${fill}:${n}>31?${shifted}:${words[0]}>>>${n}|${top}<<1<<31-${n}`, upper)
  },
  shf: (e, m, d, a, b, c) => {
    const left = m.from({ l: true, r: false }) ?? unsupported()
    const clamps = m.from({ clamp: true, wrap: false }) ?? unsupported()
    const type = m.type(/^b32$/)
    const [low, high] = [e.int(a, type), e.int(b, type)]
    const n = e.let(clamps ? `Math.min(${e.int(c, u32)}>>>0,32)` : `${e.int(c, u32)}&31`)
    const shifted = left ? `${high}<<${n}|${low}>>>1>>>31-${n}` : `${low}>>>${n}|${high}<<1<<31-${n}`
    e.write(d, type, `${n}===32?${left ? low : high}:${shifted}`)
  },
  popc: (e, m, d, a) =>
    e.write(
      d,
      u32,
      e
        .read(a, m.type(WIDE_BITS))
        .map((word) => e.call(countOnes, word))
        .join("+")
    ),
  clz: (e, m, d, a) => e.write(d, u32, leadingZeros(e.read(a, m.type(WIDE_BITS)))),
  brev: (e, m, d, a) => {
    const type = m.type(WIDE_BITS)
    e.write(
      d,
      type,
      ...e
        .read(a, type)
        .map((word) => e.call(reverse, word))
        .toReversed()
    )
  },
  bfind: (e, m, d, a) => {
    const type = m.type(/^[su](32|64)$/)
    const words = e.read(a, type)
    const zeros = e.let(leadingZeros(type.kind === "s" ? words.map((word) => `(${word}^${words.at(-1)}>>31)`) : words))
    e.write(d, u32, `${zeros}===${type.bits}?-1:${m.has("shiftamt") ? zeros : `${type.bits - 1}-${zeros}`}`)
  },
  fns: (e, m, d, ...sources) =>
    e.write(d, m.type(/^b32$/), e.call(findNthSet, ...sources.map((source) => e.int(source, b32)))),
  bfe: (e, m, d, a, b, c) => {
    const type = m.type(/^[su](32|64)$/)
    const rest = [fieldBound(e, b, type), fieldBound(e, c, type), `${type.kind === "s"}`]
    if (type.bits === 32) return e.write(d, type, e.call(extract32, e.int(a, type), ...rest))
    e.write(d, type, ...fromBigInt(e, e.call(extract64, toBigInt(e, e.read(a, type), type), ...rest), type))
  },
  bfi: (e, m, d, a, b, start, length) => {
    const type = m.type(WIDE_BITS)
    const rest = [fieldBound(e, start, type), fieldBound(e, length, type)]
    if (type.bits === 32) return e.write(d, type, e.call(insert32, e.int(a, type), e.int(b, type), ...rest))
    const values = [a, b].map((operand) => toBigInt(e, e.read(operand, type), type))
    e.write(d, type, ...fromBigInt(e, e.call(insert64, ...values, ...rest), type))
  },
  bmsk: (e, m, d, ...sources) => {
    const limit = m.from({ clamp: ">>>0", wrap: "&31" }) ?? unsupported()
    e.write(d, m.type(/^b32$/), e.call(insert32, "-1", "0", ...sources.map((source) => e.int(source, u32) + limit)))
  },
  szext: (e, m, d, a, b) => {
    const limit = m.from({ clamp: ">>>0", wrap: "&31" }) ?? unsupported()
    const type = m.type(/^[su]32$/)
    e.write(d, type, e.call(extract32, e.int(a, type), "0", e.int(b, u32) + limit, `${type.kind === "s"}`))
  },
  prmt: (e, m, d, a, b, c) => {
    const mode = m.from(permuteModes)
    const selectors = mode === undefined ? e.int(c, b32) : `${e.bind(mode)}[${e.int(c, b32)}&3]`
    e.write(d, m.type(/^b32$/), e.call(permute, e.int(a, b32), e.int(b, b32), selectors))
  }
}

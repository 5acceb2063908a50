/** Moves, and conversions between types. */
import { type Emitter, type Handlers, literal, narrow, wordCount, type Words } from "../codegen/emitter.js"
import { b32, type Modifiers, s32, type Type, typeNamed, unsupported } from "../codegen/modifiers.js"
import { sumToOdd } from "../numeric/exact.js"
import { type Rounding, roundToInteger } from "../numeric/formats.js"
import type { Operand } from "../syntax/ast.js"
import { finish, sum } from "./float.js"
import { valueOf } from "./integer.js"
import { fromBigInt, itemsOf, toBigInt, toNumber } from "./values.js"

const CONVERTIBLE = /^([su](8|16|32|64)|f32|f64|tf32|b?f16(x2)?|e\dm\dx2)$/
const toIntegral = { rni: "rn", rzi: "rz", rmi: "rm", rpi: "rp" } as const

/** Joins values of one type into words, the first lowest. */
export const pack = (values: ReadonlyArray<Words>, { bits }: Type): Words => {
  if (bits >= 32) return values.flat()
  const perWord = 32 / bits
  return Array.from({ length: wordCount(values.length * bits) }, (_, word) => {
    const parts = values.slice(word * perWord, (word + 1) * perWord)
    return `(${parts.map(([value], at) => `(${value}&${2 ** bits - 1})<<${at * bits}`).join("|")})`
  })
}

/** The words of one value among several that are packed. Bits above a narrow value are left for `write` to drop. */
export const unpack = (words: Words, { bits }: Type, index: number): Words => {
  const first = (index * bits) >> 5
  return bits >= 32 ? words.slice(first, first + bits / 32) : [`(${words[first]}>>${(index * bits) & 31})`]
}

const rangeOf = ({ bits, kind }: Pick<Type, "bits" | "kind">): readonly [bigint, bigint] =>
  kind === "s" ? [-(1n << BigInt(bits - 1)), (1n << BigInt(bits - 1)) - 1n] : [0n, (1n << BigInt(bits)) - 1n]

export const clamp = (value: string, type: Pick<Type, "bits" | "kind">): string => {
  const [min, max] = rangeOf(type)
  return `Math.max(${min},Math.min(${max},${value}))`
}

const clampBig = (value: bigint, min: bigint, max: bigint) => (value < min ? min : value > max ? max : value)

const clampedWords = (e: Emitter, big: string, to: Type): Words =>
  fromBigInt(e, e.call(clampBig, big, ...rangeOf(to).map((bound) => `${bound}n`)), to)

const integerToInteger = (e: Emitter, m: Modifiers, words: Words, from: Type, to: Type): Words => {
  if (m.has("sat")) {
    return from.bits <= 32 && to.bits <= 32
      ? [clamp(valueOf(words[0], from), to)]
      : clampedWords(e, toBigInt(e, words, from), to)
  }
  return [words[0]!, words[1] ?? (from.kind === "s" ? `${words[0]}>>31` : "0")].slice(0, wordCount(to.bits))
}

const floatToInteger = (e: Emitter, m: Modifiers, words: Words, from: Type, to: Type): Words => {
  const rounding = m.from<Rounding>(toIntegral) ?? unsupported()
  const ftz = m.has("ftz")
  m.has("sat")
  const x = e.let(e.call(roundToInteger, toNumber(e, words, from, ftz && from.name === "f32"), e.bind(rounding)))
  if (to.bits <= 32) return [`${x}===${x}?${clamp(x, to)}:${from.bits === 64 ? literal(1 << (to.bits - 1)) : 0}`]
  const [low, high] = clampedWords(e, `BigInt(${x}===${x}?Math.max(-1e20,Math.min(1e20,${x})):0)`, to)
  return [low!, `${x}===${x}?${high}:-2147483648`]
}

const toFloat = (e: Emitter, m: Modifiers, sources: ReadonlyArray<Words>, from: Type, to: Type): Words => {
  const integral = m.from<Rounding>(toIntegral)
  const rounding = m.oneOf("rn", "rna", "rz", "rm", "rp") ?? "rn"
  const ftz = m.has("ftz")
  const type = to.half ?? to
  const how = {
    type,
    rounding,
    ftz: ftz && type.name === "f32",
    sat: m.has("sat"),
    relu: m.has("relu"),
    satfinite: m.has("satfinite")
  }
  const number = ([low, high]: Words): string => {
    if (from.kind === "f") {
      const x = toNumber(e, [low!, high!], from, ftz && from.name === "f32")
      return integral === undefined ? x : e.call(roundToInteger, x, e.bind(integral))
    }
    if (high === undefined) return valueOf(low, from)
    const parts = [`${valueOf(high, from)}*4294967296`, `(${low}>>>0)`]
    return type.bits === 64 ? `(${sum(e, how, ...parts)})||0` : e.call(sumToOdd, ...parts)
  }
  return pack(
    sources.map((words) => finish(e, number(words), how)),
    type
  )
}

/** `cvt.pack` saturates two integers into narrow fields, below what it shifts in from a third. */
const packSaturated = (e: Emitter, m: Modifiers, [d, a, b, c]: ReadonlyArray<Operand>): void => {
  const name = m.oneOf("u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16") ?? unsupported()
  const field = { kind: name.startsWith("s") ? "s" : "u", bits: Number(name.slice(1)) } as const
  m.ignore(/^(sat|s32|b32)$/)
  const [high, low] = [a, b].map((operand) => `(${clamp(e.int(operand, s32), field)}&${2 ** field.bits - 1})`)
  e.write(d, b32, `${low}|${high}<<${field.bits}${field.bits === 16 ? "" : `|${e.int(c, b32)}<<${2 * field.bits}`}`)
}

export const convert: Handlers = {
  cvt: (e, m, ...operands) => {
    if (m.has("pack")) return packSaturated(e, m, operands)
    const [d, ...rest] = operands
    const [to, from] = [m.type(CONVERTIBLE), m.type(CONVERTIBLE)]
    // Of two sources, the first goes in the upper half.
    let sources = rest.map((source) => e.read(source, from)).toReversed()
    const { half } = from
    if (half !== undefined)
      sources = [0, 1].map((at) => unpack(sources[0]!, half, at).map((word) => narrow(word, half)))
    if (sources.length !== (to.half === undefined ? 1 : 2)) unsupported()
    if (to.kind === "f") return e.write(d, to, ...toFloat(e, m, sources, half ?? from, to))
    e.write(d, to, ...(from.kind === "f" ? floatToInteger : integerToInteger)(e, m, sources[0]!, from, to))
  },
  mov: (e, m, d, a) => {
    const lanes = m.from({ v2: 2, v4: 4 })
    const type = m.type()
    const [targets, sources] = [itemsOf(d, "vector"), itemsOf(a, "vector")]
    if (lanes === undefined && targets.length === 1 && sources.length === 1) {
      return e.write(targets[0], type, ...e.read(sources[0], type))
    }
    const partOf = ({ length }: ReadonlyArray<Operand>) => {
      if (lanes === undefined) return typeNamed(`b${type.bits / length}`)
      return length === lanes && type.bits >= 8 ? type : unsupported()
    }
    const words = pack(
      sources.map((source) => e.read(source, partOf(sources))),
      partOf(sources)
    ).map((word) => e.let(word))
    targets.forEach((target, at) => e.write(target, partOf(targets), ...unpack(words, partOf(targets), at)))
  }
}

/** Comparison and selection. */
import type { Emitter, Handlers, Words } from "../codegen/emitter.js"
import { type Modifiers, pred, type Type, unsupported } from "../codegen/modifiers.js"
import { lessThan, select } from "./integer.js"
import { byLane, fromNumber, itemsOf, toNumber } from "./values.js"

const COMPARABLE = /^([bsuf](16|32|64)|bf16|b?f16x2)$/
const SELECTABLE = /^([bsu](16|32|64)|f32|f64)$/

const onFloats: Readonly<Record<string, (a: string, b: string) => string>> = {
  eq: (a, b) => `${a}===${b}`,
  ne: (a, b) => `${a}<${b}||${a}>${b}`,
  lt: (a, b) => `${a}<${b}`,
  le: (a, b) => `${a}<=${b}`,
  gt: (a, b) => `${a}>${b}`,
  ge: (a, b) => `${a}>=${b}`,
  equ: (a, b) => `!(${a}<${b}||${a}>${b})`,
  neu: (a, b) => `${a}!==${b}`,
  ltu: (a, b) => `!(${a}>=${b})`,
  leu: (a, b) => `!(${a}>${b})`,
  gtu: (a, b) => `!(${a}<=${b})`,
  geu: (a, b) => `!(${a}<${b})`,
  num: (a, b) => `${a}===${a}&&${b}===${b}`,
  nan: (a, b) => `${a}!==${a}||${b}!==${b}`
}

type Comparison = (a: Words, b: Words, type: Type) => string

export const equal = (a: Words, b: Words): string => `(${a.map((word, at) => `${word}===${b[at]}`).join("&&")})`
const greater: Comparison = (a, b, type) => lessThan(b, a, type)
const atMost: Comparison = (a, b, type) => `!${lessThan(b, a, type)}`
const atLeast: Comparison = (a, b, type) => `!${lessThan(a, b, type)}`

const onSigned = {
  eq: equal,
  ne: (a: Words, b: Words) => `!${equal(a, b)}`,
  lt: lessThan,
  le: atMost,
  gt: greater,
  ge: atLeast
}
const onUnsigned = { ...onSigned, lo: lessThan, ls: atMost, hi: greater, hs: atLeast }

/** The comparison that the modifiers name. Its expression gives 0 or 1. */
const comparison = (e: Emitter, m: Modifiers, { kind }: Type): Comparison => {
  if (kind !== "f") {
    const compare = m.from<Comparison>(kind === "s" ? onSigned : onUnsigned) ?? unsupported()
    return (a, b, type) => e.let(`${compare(a, b, type)}?1:0`)
  }
  const compare = m.from(onFloats) ?? unsupported()
  const ftz = m.has("ftz")
  return (a, b, type) => e.let(`${compare(e.let(toNumber(e, a, type, ftz)), e.let(toNumber(e, b, type, ftz)))}?1:0`)
}

const combination = (m: Modifiers, other: () => string): string => {
  const operator = m.from({ and: "&", or: "|", xor: "^" })
  return operator === undefined ? "" : operator + other()
}

export const compare: Handlers = {
  setp: (e, m, d, a, b, c) => {
    const type = m.type(COMPARABLE)
    const test = comparison(e, m, type)
    const combine = combination(m, () => e.let(e.test(c)))
    const [result] = byLane(type, [e.read(a, type), e.read(b, type)], ([x, y], lane) => [test(x!, y!, lane)])
    const [p, q] = itemsOf(d, "pair")
    e.write(p, pred, `${result}${combine}`)
    if (q !== undefined) e.write(q, pred, `(${result}${type.half === undefined ? "^1" : ">>16"})${combine}`)
  },
  set: (e, m, d, a, b, c) => {
    const to = m.type(/^([su](16|32)|f32|b?f16(x2)?)$/)
    const type = m.type(COMPARABLE)
    if (type.half === undefined ? to.half !== undefined : to.bits !== 32 || to.name === "f32") unsupported()
    const test = comparison(e, m, type)
    const combine = combination(m, () => e.test(c))
    const result = byLane(type, [e.read(a, type), e.read(b, type)], ([x, y], lane) => {
      const holds = `(${test(x!, y!, lane)}${combine})`
      return to.kind === "f" ? fromNumber(e, holds, to.half ?? to) : [`-${holds}`]
    })
    e.write(d, to, ...result)
  },
  selp: (e, m, d, a, b, c) => {
    const type = m.type(SELECTABLE)
    e.write(d, type, ...select(e, e.test(c), e.read(a, type), e.read(b, type)))
  },
  slct: (e, m, d, a, b, c) => {
    const type = m.type(SELECTABLE)
    const by = m.type(/^[sf]32$/)
    const value = by.kind === "f" ? toNumber(e, e.read(c, by), by, m.has("ftz")) : e.int(c, by)
    e.write(d, type, ...select(e, `${value}>=0`, e.read(a, type), e.read(b, type)))
  }
}

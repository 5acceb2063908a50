/** Integer arithmetic. */
import { type Emitter, type Handler, type Handlers, narrow, type Words } from "../codegen/emitter.js"
import { b32, type Modifiers, type Type, typeNamed, unsupported } from "../codegen/modifiers.js"
import { byLane, fromBigInt, INTEGER, toBigInt } from "./values.js"

const INTEGER_OR_PAIR = /^[su](16|32|64|16x2)$/

/** A word as the number that the type makes of it. */
export const valueOf = (word: string | undefined, type: Type): string =>
  type.kind === "s" || type.bits < 32 ? `${word}` : `(${word}>>>0)`

export const lessThan = ([a, aHigh]: Words, [b, bHigh]: Words, type: Type): string => {
  if (type.bits <= 32) return `(${valueOf(a, type)}<${valueOf(b, type)})`
  return `(${aHigh}===${bHigh}?${a}>>>0<${b}>>>0:${valueOf(aHigh, type)}<${valueOf(bHigh, type)})`
}

export const select = (e: Emitter, condition: string, a: Words, b: Words): Words => {
  const chosen = e.let(condition)
  return a.map((word, at) => `(${chosen}?${word}:${b[at]})`)
}

export const add = (e: Emitter, [a, aHigh]: Words, [b, bHigh]: Words): Words => {
  if (aHigh === undefined) return [`(${a}+${b}|0)`]
  const low = e.let(`${a}+${b}|0`)
  return [low, `(${aHigh}+${bHigh}+((${a}&${b}|(${a}|${b})&~${low})>>>31)|0)`]
}

export const subtract = (e: Emitter, [a, aHigh]: Words, [b, bHigh]: Words): Words => {
  if (aHigh === undefined) return [`(${a}-${b}|0)`]
  const low = e.let(`${a}-${b}|0`)
  return [low, `(${aHigh}-${bHigh}-((~${a}&${b}|(~${a}|${b})&${low})>>>31)|0)`]
}

const negate = (e: Emitter, a: Words): Words =>
  subtract(
    e,
    a.map(() => "0"),
    a
  )

const clamp32 = (value: string): Words => [`Math.max(-2147483648,Math.min(2147483647,${value}))`]

/** As in the hardware, a subtraction adds the complement, so the flag that it leaves means "no borrow". */
const addWithCarry = (e: Emitter, a: Words, b: Words, carryIn: string, setsCarry: boolean): Words => {
  let carry = carryIn
  const sum = a.map((word, at) => {
    const wide = e.let(`(${word}>>>0)+(${b[at]}>>>0)+${carry}`)
    carry = `(${wide}>4294967295?1:0)`
    return wide
  })
  if (setsCarry) e.line(`t.carry=${carry}`)
  return sum
}

const addOrSubtract =
  (subtracts: boolean, usesCarry: boolean): Handler =>
  (e, m, d, ...sources) => {
    const setsCarry = m.has("cc")
    const saturates = m.has("sat")
    const type = m.type(saturates ? /^s32$/ : setsCarry || usesCarry ? /^[su](32|64)$/ : INTEGER_OR_PAIR)
    const result = byLane(
      type,
      sources.map((source) => e.read(source, type)),
      ([a, b]) => {
        if (saturates) return clamp32(`${a![0]}${subtracts ? "-" : "+"}${b![0]}`)
        if (!setsCarry && !usesCarry) return (subtracts ? subtract : add)(e, a!, b!)
        const addend = subtracts ? b!.map((word) => `(~${word})`) : b!
        return addWithCarry(e, a!, addend, usesCarry ? "t.carry" : subtracts ? "1" : "0", setsCarry)
      }
    )
    e.write(d, type, ...result)
  }

/** The double product is within 2^11 of the true one, so taking away the exact low word and rounding is enough. */
const highWord = (a: string, b: string, low: string): string =>
  `(Math.floor((${a}*${b}-(${low}>>>0))/4294967296+0.5)|0)`

const smallPowerOfTwo = (word: string): number | undefined => {
  const shift = Math.log2(Number(word))
  return Number.isInteger(shift) && shift > 0 && shift < 31 ? shift : undefined
}

const multiplyWide = (e: Emitter, a: string, b: string, type: Type): Words => {
  const shift = smallPowerOfTwo(b)
  if (shift !== undefined) return [`(${a}<<${shift})`, `(${a}${type.kind === "s" ? ">>" : ">>>"}${32 - shift})`]
  const low = e.let(`Math.imul(${a},${b})`)
  return [low, highWord(valueOf(a, type), valueOf(b, type), low)]
}

const multiply = (e: Emitter, m: Modifiers, type: Type, a: Words, b: Words): readonly [Words, Type] => {
  const part = m.oneOf("lo", "hi", "wide") ?? unsupported()
  const [x, y] = [a[0]!, b[0]!]
  const result = part === "wide" ? typeNamed(`${type.kind}${2 * type.bits}`) : type
  if (type.bits === 16) return [[`(Math.imul(${x},${y})>>${part === "hi" ? 16 : 0})`], result]
  if (type.bits === 32) {
    if (part === "lo") return [[`Math.imul(${x},${y})`], result]
    return [multiplyWide(e, x, y, type).slice(part === "hi" ? 1 : 0), result]
  }
  if (part === "hi") return [fromBigInt(e, `${toBigInt(e, a, type)}*${toBigInt(e, b, type)}>>64n`, type), result]
  const [low, high] = multiplyWide(e, x, y, b32)
  return [[low!, `(${high}+Math.imul(${x},${b[1]})+Math.imul(${a[1]},${y})|0)`], result]
}

const multiply24 = (e: Emitter, m: Modifiers, type: Type, a: Words, b: Words): readonly [Words, Type] => {
  const [x, y] = [a, b].map(([word]) => narrow(word!, { ...type, bits: 24 }))
  const part = m.oneOf("lo", "hi") ?? unsupported()
  return [[e.let(part === "lo" ? `Math.imul(${x},${y})` : `Math.floor(${x}*${y}/65536)|0`)], type]
}

const product =
  (compute: typeof multiply, allowed: RegExp, usesCarry = false): Handler =>
  (e, m, d, a, b, c) => {
    const saturates = c !== undefined && m.has("sat")
    const setsCarry = c !== undefined && m.has("cc")
    const type = m.type(saturates ? /^s32$/ : setsCarry ? /^[su](32|64)$/ : allowed)
    const [words, result] = compute(e, m, type, e.read(a, type), e.read(b, type))
    if (c === undefined) return e.write(d, result, ...words)
    const [left, right] = [words.map((word) => e.let(word)), e.read(c, result)]
    if (saturates) return e.write(d, result, ...clamp32(`${left[0]}+${right[0]}`))
    if (!setsCarry && !usesCarry) return e.write(d, result, ...add(e, left, right))
    e.write(d, result, ...addWithCarry(e, left, right, usesCarry ? "t.carry" : "0", setsCarry))
  }

/** PTX leaves division by zero open. A GPU gives all ones. */
const divide =
  (operator: "/" | "%"): Handler =>
  (e, m, d, a, b) => {
    const type = m.type(INTEGER)
    const [x, y] = [e.read(a, type), e.read(b, type)]
    if (type.bits <= 32)
      return e.write(d, type, `${y[0]}===0?-1:${valueOf(x[0], type)}${operator}${valueOf(y[0], type)}`)
    const quotient = `(${y.join("|")})===0?-1n:${toBigInt(e, x, type)}${operator}${toBigInt(e, y, type)}`
    e.write(d, type, ...fromBigInt(e, quotient, type))
  }

export const extreme = (e: Emitter, which: "min" | "max", a: Words, b: Words, type: Type): Words =>
  select(e, which === "min" ? lessThan(a, b, type) : lessThan(b, a, type), a, b)

const minOrMax =
  (which: "min" | "max"): Handler =>
  (e, m, d, ...sources) => {
    const relu = m.has("relu")
    const type = m.type(relu ? /^s(32|16x2)$/ : INTEGER_OR_PAIR)
    if (sources.length !== 2) unsupported()
    const result = byLane(
      type,
      sources.map((source) => e.read(source, type)),
      ([a, b], lane) => {
        const words = extreme(e, which, a!, b!, lane)
        return relu ? [`Math.max(0,${words[0]})`] : words
      }
    )
    e.write(d, type, ...result)
  }

const dotProduct =
  (count: 2 | 4): Handler =>
  (e, m, d, a, b, c) => {
    const first = count === 4 ? 0 : (m.from({ lo: 0, hi: 2 }) ?? unsupported())
    const [aType, bType] = [m.type(/^[su]32$/), m.type(/^[su]32$/)]
    const field = (word: string, type: Type, bits: number, at: number) =>
      narrow(`(${word}>>${bits * at})`, { ...type, bits })
    const terms = Array.from(
      { length: count },
      (_, at) => `${field(e.int(a, b32), aType, 32 / count, at)}*${field(e.int(b, b32), bType, 8, first + at)}`
    )
    e.write(d, b32, `${e.int(c, b32)}+${terms.join("+")}`)
  }

export const integer: Handlers = {
  add: addOrSubtract(false, false),
  addc: addOrSubtract(false, true),
  sub: addOrSubtract(true, false),
  subc: addOrSubtract(true, true),
  mul: product(multiply, INTEGER),
  mad: product(multiply, INTEGER),
  madc: product(multiply, /^[su](32|64)$/, true),
  mul24: product(multiply24, /^[su]32$/),
  mad24: product(multiply24, /^[su]32$/),
  div: divide("/"),
  rem: divide("%"),
  min: minOrMax("min"),
  max: minOrMax("max"),
  dp2a: dotProduct(2),
  dp4a: dotProduct(4),
  neg: (e, m, d, a) => {
    const type = m.type(/^s(16|32|64)$/)
    e.write(d, type, ...negate(e, e.read(a, type)))
  },
  abs: (e, m, d, a) => {
    const type = m.type(/^s(16|32|64)$/)
    const x = e.read(a, type)
    e.write(d, type, ...select(e, `${x.at(-1)}<0`, negate(e, x), x))
  },
  sad: (e, m, d, a, b, c) => {
    const type = m.type(INTEGER)
    const [x, y] = [e.read(a, type), e.read(b, type)]
    const distance = select(e, lessThan(x, y, type), subtract(e, y, x), subtract(e, x, y))
    e.write(
      d,
      type,
      ...add(
        e,
        distance.map((word) => e.let(word)),
        e.read(c, type)
      )
    )
  }
}

/** Literals and constant expressions. */
import type { Constant } from "./ast.js"
import { type Lexer, quote } from "./lexer.js"

const scratch = new DataView(new ArrayBuffer(8))
const integer = (value: bigint | boolean): Constant => ({ kind: "integer", value: BigInt.asIntN(64, BigInt(value)) })

const fromBits = (bits: bigint, width: 32 | 64): Constant => {
  scratch.setBigUint64(0, bits)
  return { kind: "float", value: width === 32 ? scratch.getFloat32(4) : scratch.getFloat64(0), width, bits }
}

/** The constant's bits as a floating-point number of this width. */
export const floatBits = (constant: Constant, width: 32 | 64): bigint => {
  if (constant.kind === "float" && constant.width === width && constant.bits !== undefined) return constant.bits
  if (width === 32) scratch.setFloat32(0, Number(constant.value))
  else scratch.setFloat64(0, Number(constant.value))
  return scratch.getBigUint64(0) >> BigInt(64 - width)
}

const literal = (lexer: Lexer): Constant => {
  const text = lexer.text.endsWith("U") ? lexer.text.slice(0, -1) : lexer.text
  let value: Constant
  if (/^(?:0|[1-9]\d{0,19}|0x[\da-f]{1,32}|0b[01]{1,64})$/i.test(text)) value = integer(BigInt(text))
  else if (/^0[0-7]{1,22}$/.test(text)) value = integer(BigInt(`0o${text}`))
  else if (/^0f[\da-f]{8}$/i.test(text)) value = fromBits(BigInt(`0x${text.slice(2)}`), 32)
  else if (/^0d[\da-f]{16}$/i.test(text)) value = fromBits(BigInt(`0x${text.slice(2)}`), 64)
  else if (/^\d*[.e]/i.test(text)) value = { kind: "float", value: Number(text) }
  else return lexer.fail(`${quote(text)} is not a valid number`)
  lexer.next()
  return value
}

type Operator = readonly [precedence: number, apply: (a: bigint, b: bigint) => bigint | boolean]

const operators = new Map<string, Operator>([
  ["||", [1, (a, b) => a !== 0n || b !== 0n]],
  ["&&", [2, (a, b) => a !== 0n && b !== 0n]],
  ["|", [3, (a, b) => a | b]],
  ["^", [4, (a, b) => a ^ b]],
  ["&", [5, (a, b) => a & b]],
  ["==", [6, (a, b) => a === b]],
  ["!=", [6, (a, b) => a !== b]],
  ["<", [7, (a, b) => a < b]],
  [">", [7, (a, b) => a > b]],
  ["<=", [7, (a, b) => a <= b]],
  [">=", [7, (a, b) => a >= b]],
  ["<<", [8, (a, b) => a << (b & 63n)]],
  [">>", [8, (a, b) => a >> (b & 63n)]],
  ["+", [9, (a, b) => a + b]],
  ["-", [9, (a, b) => a - b]],
  ["*", [10, (a, b) => a * b]],
  ["/", [10, (a, b) => a / b]],
  ["%", [10, (a, b) => BigInt.asUintN(64, a) % BigInt.asUintN(64, b)]]
])

const floatOperators = new Map<string, (a: number, b: number) => number>([
  ["+", (a, b) => a + b],
  ["-", (a, b) => a - b],
  ["*", (a, b) => a * b],
  ["/", (a, b) => a / b]
])

const integerOf = (lexer: Lexer, constant: Constant): bigint =>
  constant.kind === "integer" ? constant.value : lexer.fail("Expected an integer")

const negate = (constant: Constant): Constant => {
  if (constant.kind === "integer") return integer(-constant.value)
  const { bits, width } = constant
  if (bits === undefined || width === undefined) return { kind: "float", value: -constant.value }
  return fromBits(bits ^ (1n << BigInt(width - 1)), width)
}

const unary = (lexer: Lexer): Constant => {
  if (lexer.at("number")) return literal(lexer)
  if (lexer.accept("WARP_SZ")) return integer(32n)
  return lexer.nested(() => {
    if (lexer.accept("-")) return negate(unary(lexer))
    if (lexer.accept("+")) return unary(lexer)
    if (lexer.accept("~")) return integer(~integerOf(lexer, unary(lexer)))
    if (lexer.accept("!")) return integer(integerOf(lexer, unary(lexer)) === 0n)
    if (!lexer.accept("(")) return lexer.unexpected("a value")
    const value = parseConstant(lexer)
    lexer.expect(")")
    return value
  })
}

const binary = (lexer: Lexer, above: number): Constant => {
  let left = unary(lexer)
  for (;;) {
    const operator = operators.get(lexer.text)
    if (operator === undefined || operator[0] <= above) return left
    const name = lexer.next()
    const right = binary(lexer, operator[0])
    const onFloats = floatOperators.get(name)
    if (onFloats !== undefined && (left.kind === "float" || right.kind === "float")) {
      left = { kind: "float", value: onFloats(Number(left.value), Number(right.value)) }
    } else {
      if ((name === "/" || name === "%") && right.value === 0n) lexer.fail("A constant is divided by zero")
      left = integer(operator[1](integerOf(lexer, left), integerOf(lexer, right)))
    }
  }
}

export const parseConstant = (lexer: Lexer): Constant => {
  const value = binary(lexer, 0)
  if (!lexer.accept("?")) return value
  return lexer.nested(() => {
    const whenTrue = parseConstant(lexer)
    lexer.expect(":")
    const whenFalse = parseConstant(lexer)
    return integerOf(lexer, value) === 0n ? whenFalse : whenTrue
  })
}

export const parseInteger = (lexer: Lexer): number => Number(integerOf(lexer, parseConstant(lexer)))

/** The "+ 8" or "- 8" that may follow a name. */
export const parseOffset = (lexer: Lexer): number => (lexer.is("+") || lexer.is("-") ? parseInteger(lexer) : 0)

/** A bare number that is not negative. */
export const parseCount = (lexer: Lexer): number => {
  const value = lexer.at("number") ? Number(integerOf(lexer, literal(lexer))) : lexer.unexpected("a number")
  return value < 0 ? lexer.fail("A number is too large") : value
}

/** Correctly rounded arithmetic that JavaScript lacks: fused multiply-add, and directed rounding of doubles. */
import { doubles, overflowsToInfinity, powerOfTwo, type Rounding, words } from "./formats.js"

const sumError = (a: number, b: number, sum: number): number => {
  const fromB = sum - a
  return a - (sum - fromB) + (b - fromB)
}

/** The neighbouring double, one step further from zero (1) or nearer to it (-1). */
const neighbour = (x: number, step: 1 | -1): number => {
  doubles[0] = x
  const low = (words[0]! >>> 0) + step
  words[0] = low
  words[1]! += Math.floor(low / 2 ** 32)
  return doubles[0]
}

/**
 * a + b, with the last bit set if the sum is inexact. Rounding this to a narrower format gives what rounding the
 * exact sum would.
 */
export const sumToOdd = (a: number, b: number, rounding: Rounding = "rn"): number => {
  const sum = a + b
  if (sum === 0) return rounding === "rm" ? -(-a - b) : sum
  const error = sumError(a, b, sum)
  doubles[0] = sum
  if (error === 0 || Number.isNaN(error) || (words[0]! & 1) === 1) return sum
  return neighbour(sum, error > 0 === sum > 0 ? 1 : -1)
}

/** A finite double as integer * 2 ** exponent. */
export const split = (x: number): readonly [integer: bigint, exponent: number] => {
  doubles[0] = x
  const exponent = Math.max((words[1]! >>> 20) & 0x7ff, 1) - 1075
  return [BigInt(x / powerOfTwo(exponent)), exponent]
}

const roundExact = (integer: bigint, exponent: number, rounding: Rounding): number => {
  const negative = integer < 0n
  const magnitude = negative ? -integer : integer
  const unit = Math.max(exponent + magnitude.toString(2).length - 53, -1074)
  const dropped = BigInt(unit - exponent)
  let kept = magnitude >> dropped
  const rest = dropped > 0n ? magnitude - (kept << dropped) : 0n
  if (rest !== 0n) {
    const half = 1n << (dropped - 1n)
    const nearestIsAbove = rest > half || (rest === half && (kept & 1n) === 1n)
    if (rounding === "rn" ? nearestIsAbove : overflowsToInfinity(rounding, negative)) kept++
  }
  let result = unit > 1023 ? Infinity : Number(kept) * powerOfTwo(unit)
  if (result === Infinity && !overflowsToInfinity(rounding, negative)) result = Number.MAX_VALUE
  return negative ? -result : result
}

const fmaByIntegers = (a: number, b: number, c: number, rounding: Rounding): number => {
  if (!Number.isFinite(a) || !Number.isFinite(b)) return a * b + c
  if (!Number.isFinite(c)) return c
  if (a === 0 || b === 0) return sumToOdd(a * b, c, rounding)
  const [[x, xExponent], [y, yExponent], [z, zExponent]] = [split(a), split(b), split(c)]
  const exponent = Math.min(xExponent + yExponent, zExponent)
  const sum = ((x * y) << BigInt(xExponent + yExponent - exponent)) + (z << BigInt(zExponent - exponent))
  if (sum === 0n) return rounding === "rm" ? -0 : 0
  return roundExact(sum, exponent, rounding)
}

const upperHalf = (x: number): number => {
  const scaled = 134_217_729 * x
  return scaled - (scaled - x)
}

const isModerate = (x: number): boolean => Math.abs(x) > 1e-120 && Math.abs(x) < 1e120

/** Where nothing can overflow or underflow, the product's error is itself a double, and no integers are needed. */
export const fma64 = (a: number, b: number, c: number, rounding: Rounding): number => {
  if (rounding !== "rn" || !isModerate(a) || !isModerate(b) || !(Math.abs(c) < 1e300)) {
    return fmaByIntegers(a, b, c, rounding)
  }
  const product = a * b
  const aHigh = upperHalf(a)
  const bHigh = upperHalf(b)
  const aLow = a - aHigh
  const bLow = b - bHigh
  const productError = aHigh * bHigh - product + aHigh * bLow + aLow * bHigh + aLow * bLow
  const sum = product + c
  return sum + sumToOdd(sumError(product, c, sum), productError)
}

export const multiply64 = (a: number, b: number, rounding: Rounding): number =>
  a === 0 || b === 0 ? a * b : fmaByIntegers(a, b, 0, rounding)

export const divide64 = (a: number, b: number, rounding: Rounding): number => {
  if (a === 0 || b === 0 || !Number.isFinite(a) || !Number.isFinite(b)) return a / b
  const [[x, xExponent], [y, yExponent]] = [split(a), split(b)]
  const quotient = (x << 128n) / y
  const inexact = (x << 128n) % y === 0n ? 0n : 1n
  return roundExact(2n * quotient + (quotient < 0n ? -inexact : inexact), xExponent - yExponent - 129, rounding)
}

export const sqrt64 = (a: number, rounding: Rounding): number => {
  const root = Math.sqrt(a)
  if (rounding === "rn" || !(root > 0 && root < Infinity)) return root
  if (rounding === "rp") return fmaByIntegers(root, root, -a, "rm") < 0 ? neighbour(root, 1) : root
  return fmaByIntegers(root, root, -a, "rp") > 0 ? neighbour(root, -1) : root
}

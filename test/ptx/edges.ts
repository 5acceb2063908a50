/** The inputs that each instruction is tried on: edge values, their combinations, and seeded random ones. */
import { generator } from "./random.js"

const widths = {
  pred: 32,
  count: 32,
  b16: 16,
  b32: 32,
  b64: 64,
  f16: 16,
  bf16: 16,
  f16x2: 32,
  bf16x2: 32,
  f32: 32,
  f64: 64
}

/** `count` is a shift or a bit position. */
export type Kind = keyof typeof widths

export const widthOf = (kind: Kind): number => widths[kind]

const fractions: Partial<Record<Kind, number>> = { f16: 10, bf16: 7, f32: 23, f64: 52 }
const halves: Partial<Record<Kind, Kind>> = { f16x2: "f16", bf16x2: "bf16" }

const bit = (n: number) => 1n << BigInt(n)

const layoutOf = (kind: Kind, fraction: number) => {
  const bias = 2 ** (widths[kind] - fraction - 2) - 1
  /** The bits of 2 ** exponent, or of the nearest power of two that is normal. */
  const power = (exponent: number) => BigInt(Math.max(1, Math.min(2 * bias, bias + exponent))) << BigInt(fraction)
  return { power, infinity: BigInt(2 * bias + 1) << BigInt(fraction), sign: bit(widths[kind] - 1) }
}

const floatEdges = (kind: Kind, fraction: number, many: boolean): Array<bigint> => {
  const { infinity, power, sign } = layoutOf(kind, fraction)
  const one = power(0)
  const sizes = [
    0n,
    1n,
    bit(fraction) - 1n,
    bit(fraction),
    one - 1n,
    one,
    one + 1n,
    power(-fraction - 1),
    infinity - 1n,
    infinity
  ]
  if (many) {
    const around = (bits: bigint) => [bits - 1n, bits, bits + 1n]
    const exponents = [
      -150, -149, -134, -127, -126, -25, -24, -15, -14, -10, -1, 7, 8, 9, 15, 16, 24, 31, 32, 63, 64, 127, 128
    ]
    sizes.push(...exponents.flatMap((exponent) => around(power(exponent))))
    // Ties for every narrower format, and for rounding to an integer.
    for (const place of [1, 2, 3, 4, 8, 11, 24].filter((place) => place < fraction)) {
      const half = bit(fraction - place)
      sizes.push(...around(one + half), power(1) + half, one + 3n * half, power(16) - half, power(-126) - half)
    }
  }
  return [...sizes, ...sizes.map((bits) => bits | sign), infinity + 1n, 2n * sign - 1n]
}

const integerEdges = (width: number, many: boolean): Array<bigint> => {
  const places = (many ? [7, 8, 11, 15, 16, 24, 25, 31, 32, 53, 54, 63] : [width / 2 - 1, width / 2, width - 1]).filter(
    (n) => n < width
  )
  const sizes = [0n, 1n, 2n, 7n, ...places.flatMap((n) => [bit(n) - 1n, bit(n), bit(n) + 1n])]
  if (many && width === 64) sizes.push(bit(60) + bit(36), bit(60) + bit(36) + 1n)
  return [...new Set([...sizes, ...sizes.map((size) => BigInt.asUintN(width, -size))])]
}

const edgesOf = (kind: Kind, many: boolean): Array<bigint> => {
  if (kind === "pred") return [0n, 1n]
  if (kind === "count") return [0, 1, 7, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 260, 2 ** 32 - 1].map(BigInt)
  const [half, fraction] = [halves[kind], fractions[kind]]
  if (half !== undefined)
    return edgesOf(half, many).map((low, at, all) => low | (all[(7 * at + 3) % all.length]! << 16n))
  return fraction === undefined ? integerEdges(widths[kind], many) : floatEdges(kind, fraction, many)
}

/** Most floats are of similar size, and some have few digits, so that sums cancel and round to ties. */
const randomOf = (kind: Kind, next: () => number): bigint => {
  const [half, fraction] = [halves[kind], fractions[kind]]
  if (half !== undefined) return randomOf(half, next) | (randomOf(half, next) << 16n)
  if (kind === "pred" || kind === "count") return BigInt(next() % (kind === "pred" ? 2 : 40))
  const bits = BigInt.asUintN(widths[kind], (BigInt(next()) << 32n) | BigInt(next()))
  if (next() % 4 === 0) return bits
  if (fraction === undefined)
    return BigInt.asUintN(widths[kind], BigInt.asIntN(widths[kind], bits) >> BigInt(next() % widths[kind]))
  const { power, sign } = layoutOf(kind, fraction)
  const dropped = BigInt(next() % 2 === 0 ? 0 : next() % fraction)
  return (bits & sign) | power((next() % 7) - 3) | (((bits % bit(fraction)) >> dropped) << dropped)
}

/** Products within a hair of half a unit of the addend, which rounding twice gets wrong. */
const nearTies = (kind: Kind, fraction: number): Array<Array<bigint>> => {
  const { power, sign } = layoutOf(kind, fraction)
  return [0n, 1n, 2n, 3n].flatMap((last) =>
    [0n, sign].flatMap((negative) => [
      [power(0) + 1n, (power(-fraction - 1) - 2n) | negative, power(0) + last],
      [power(0) + 1n, (power(0) - 2n) | negative, power(fraction + 1) + last],
      [power(0) + last, (power(0) + 1n) | negative, (power(0) + last + 1n) | (sign - negative)],
      [power(-1) - last, 1n | negative, bit(fraction) - last]
    ])
  )
}

const cache = new Map<string, ReadonlyArray<ReadonlyArray<bigint>>>()

/** One row of operands for each thread. */
export const inputsFor = (kinds: ReadonlyArray<Kind>): ReadonlyArray<ReadonlyArray<bigint>> => {
  const key = kinds.join()
  const known = cache.get(key)
  if (known !== undefined) return known
  const next = generator(key)
  const edges = kinds.map((kind) => edgesOf(kind, kinds.length === 1))
  const rows =
    kinds.length <= 2
      ? edges.reduce<Array<Array<bigint>>>(
          (rows, values) => rows.flatMap((row) => values.map((value) => [...row, value])),
          [[]]
        )
      : Array.from({ length: 500 }, () => edges.map((values) => values[next() % values.length]!))
  const fraction = fractions[kinds[0]!]
  if (kinds.length === 3 && fraction !== undefined && new Set(kinds).size === 1)
    rows.push(...nearTies(kinds[0]!, fraction))
  for (let count = 0; count < 96; count++) rows.push(kinds.map((kind) => randomOf(kind, next)))
  cache.set(key, rows)
  return rows
}

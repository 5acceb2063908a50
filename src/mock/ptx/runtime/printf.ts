/** C's `printf` formatting. Decimal digits are exact, with ties to even. */
import { isNegative } from "../numeric/formats.js"
import { split } from "../numeric/exact.js"

export interface Arguments {
  next(bytes: 4 | 8): DataView
  string(address: number, limit: number | undefined): string
}

const MAX_WIDTH = 4096

const roundedQuotient = (numerator: bigint, denominator: bigint): bigint => {
  const quotient = numerator / denominator
  const twiceRest = 2n * (numerator % denominator)
  return twiceRest > denominator || (twiceRest === denominator && quotient % 2n === 1n) ? quotient + 1n : quotient
}

/** The digits of x * 10 ** power, rounded to an integer. */
const scaled = (x: number, power: number): string => {
  const [integer, exponent] = split(x)
  const factor = (twos: number, tens: number) => (10n ** BigInt(Math.max(tens, 0))) << BigInt(Math.max(twos, 0))
  return roundedQuotient(integer * factor(exponent, power), factor(-exponent, -power)).toString()
}

const withPoint = (digits: string, decimals: number, alternate: boolean): string => {
  const padded = digits.padStart(decimals + 1, "0")
  const point = padded.length - decimals
  return padded.slice(0, point) + (decimals > 0 || alternate ? "." : "") + padded.slice(point)
}

const decimalExponent = (x: number, decimals: number): number => {
  const exponent = Number(x.toExponential(20).split("e")[1])
  return scaled(x, decimals - exponent).length > decimals + 1 ? exponent + 1 : exponent
}

const signed = (exponent: number, digits: number) =>
  (exponent < 0 ? "-" : "+") + `${Math.abs(exponent)}`.padStart(digits, "0")

const hexadecimal = (x: number, precision: number | undefined, alternate: boolean): string => {
  const [integer, exponent] = split(x)
  const decimals = precision ?? 13
  const digits = roundedQuotient(integer << BigInt(4 * decimals), 1n << 52n).toString(16)
  const text = withPoint(digits, decimals, alternate)
  return `${precision === undefined ? text.replace(/\.?0{0,13}$/, "") : text}p${signed(x === 0 ? 0 : exponent + 52, 1)}`
}

const decimal = (x: number, conversion: string, precision: number, alternate: boolean): string => {
  const fixed = (decimals: number) => withPoint(scaled(x, decimals), decimals, alternate)
  if (conversion === "f") return fixed(precision)
  const decimals = conversion === "e" ? precision : Math.max(precision, 1) - 1
  const exponent = decimalExponent(x, decimals)
  const trim = (text: string) =>
    conversion === "g" && !alternate && text.includes(".") ? text.replace(/\.?0*$/, "") : text
  if (conversion === "g" && exponent >= -4 && exponent <= decimals) return trim(fixed(decimals - exponent))
  return `${trim(withPoint(scaled(x, decimals - exponent), decimals, alternate))}e${signed(exponent, 2)}`
}

interface Specification {
  readonly flags: string
  readonly precision: number | undefined
  readonly size: string
  /** In lower case. */
  readonly conversion: string
}

/** Zeros that pad a number go between its prefix and its body. */
type Field = readonly [prefix: string, body: string, padsWithZeros: boolean]

const signOf = (negative: boolean, flags: string) =>
  negative ? "-" : flags.includes("+") ? "+" : flags.includes(" ") ? " " : ""

const floatField = (x: number, { conversion, flags, precision }: Specification): Field => {
  const sign = signOf(isNegative(x), flags)
  if (!Number.isFinite(x)) return [sign, Number.isNaN(x) ? "nan" : "inf", false]
  if (conversion === "a") return [`${sign}0x`, hexadecimal(Math.abs(x), precision, flags.includes("#")), true]
  return [sign, decimal(Math.abs(x), conversion, precision ?? 6, flags.includes("#")), true]
}

const integerField = (args: Arguments, { conversion, flags, precision, size }: Specification): Field => {
  const bits = size === "" ? 32 : size === "h" ? 16 : size === "hh" ? 8 : 64
  const raw = bits === 64 ? args.next(8).getBigInt64(0, true) : BigInt(args.next(4).getInt32(0, true))
  const isSigned = conversion === "d" || conversion === "i"
  const value = isSigned ? BigInt.asIntN(bits, raw) : BigInt.asUintN(bits, raw)
  const radix = conversion === "x" ? 16 : conversion === "o" ? 8 : 10
  const digits = (value === 0n ? "" : (value < 0n ? -value : value).toString(radix)).padStart(precision ?? 1, "0")
  const marker = radix === 16 && value !== 0n ? "0x" : radix === 8 && !digits.startsWith("0") ? "0" : ""
  return [isSigned ? signOf(value < 0n, flags) : flags.includes("#") ? marker : "", digits, precision === undefined]
}

const field = (args: Arguments, specification: Specification): Field => {
  const { conversion, precision } = specification
  if ("diuox".includes(conversion)) return integerField(args, specification)
  if ("fega".includes(conversion)) return floatField(args.next(8).getFloat64(0, true), specification)
  if (conversion === "c") return ["", String.fromCharCode(args.next(4).getUint8(0)), false]
  const address = args.next(8).getBigUint64(0, true)
  if (conversion === "p") return ["", address === 0n ? "(nil)" : `0x${address.toString(16)}`, false]
  return ["", address === 0n ? "(null)" : args.string(Number(address), precision), false]
}

const pattern = /%(?:%|([-+ #0]{0,8})(\*|\d{1,9})?(?:\.(\*|\d{0,9}))?(hh?|ll?|[zjt])?([diuoxXfFeEgGaAcsp]))/g

export const format = (template: string, args: Arguments): string =>
  template.replace(pattern, (whole, flags: string, ...parts: Array<string | undefined>) => {
    if (whole === "%%") return "%"
    const [width = 0, precision] = parts.slice(0, 2).map((part) => {
      if (part === undefined) return undefined
      return Math.max(-MAX_WIDTH, Math.min(MAX_WIDTH, part === "*" ? args.next(4).getInt32(0, true) : Number(part)))
    })
    const [size = "", letter = ""] = parts.slice(2)
    const conversion = letter.toLowerCase()
    const [prefix, body, padsWithZeros] = field(args, {
      flags,
      precision: precision === undefined || precision < 0 ? undefined : precision,
      size,
      conversion
    })
    let text: string
    if (flags.includes("-") || width < 0) text = (prefix + body).padEnd(Math.abs(width))
    else if (flags.includes("0") && padsWithZeros) text = prefix + body.padStart(width - prefix.length, "0")
    else text = (prefix + body).padStart(width)
    return letter === conversion ? text : text.toUpperCase()
  })

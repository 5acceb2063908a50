/**
 * Converts between numbers and the bits that buffers of 16-bit floats hold.
 *
 * ```ts
 * const buffer = yield* DeviceBuffer.from(Half.encode("bf16", [0.5, 1.5]), "bf16")
 * const numbers = Half.decode("bf16", yield* DeviceBuffer.download(buffer))
 * ```
 *
 * @module
 */
import { decodeHalf, encodeHalf, type HalfFormat, halfFormats } from "../native/half.js"
import { toTagged } from "../errors/tagged.js"
import { mustBe } from "../errors/validate.js"

/** `f16` has about three digits, and reaches 65,504. `bf16` has about two, and nearly the range of `f32`. */
export type HalfType = "f16" | "bf16"

const formatOf = (type: HalfType): HalfFormat => {
  if (type === "f16" || type === "bf16") return halfFormats[type]
  throw toTagged(mustBe("type", "f16 or bf16", type))
}

/** Checks what would otherwise be a `TypeError`, or quietly an empty result. */
const lengthOf = (argument: string, array: ArrayLike<number>): number => {
  const length: unknown = typeof array === "object" ? array?.length : undefined
  if (typeof length === "number" && Number.isSafeInteger(length) && length >= 0) return length
  throw toTagged(mustBe(argument, "an array or a typed array", array))
}

/** A hole, or an element that arithmetic can convert, counts as that number. */
const numberAt = (argument: string, array: ArrayLike<unknown>, index: number): number => {
  const value = array[index]
  if (typeof value === "number") return value
  if (value === undefined || value === null || typeof value === "string" || typeof value === "boolean")
    return Number(value)
  throw toTagged(mustBe(`${argument}[${index}]`, "a number", value))
}

/**
 * Rounds each number to the nearest value of the type, ties to even. One that is too large becomes infinite. Like
 * `decode`, it throws `InvalidArgument` for arguments of the wrong type.
 *
 * ```ts
 * Half.encode("f16", [1, 2]) // Uint16Array [0x3c00, 0x4000]
 * ```
 */
export const encode = (type: HalfType, values: ArrayLike<number>): Uint16Array<ArrayBuffer> => {
  const format = formatOf(type)
  const bits = new Uint16Array(lengthOf("values", values))
  for (let index = 0; index < bits.length; index++) bits[index] = encodeHalf(format, numberAt("values", values, index))
  return bits
}

/**
 * The numbers that the bits stand for. Every one is exact.
 *
 * ```ts
 * Half.decode("f16", Uint16Array.of(0x3c00, 0x4000)) // Float32Array [1, 2]
 * ```
 */
export const decode = (type: HalfType, bits: Uint16Array): Float32Array<ArrayBuffer> => {
  const format = formatOf(type)
  const values = new Float32Array(lengthOf("bits", bits))
  for (let index = 0; index < bits.length; index++) values[index] = decodeHalf(format, numberAt("bits", bits, index))
  return values
}

/** Converts between numbers and the bits that `f16` and `bf16` buffers hold. */
import { decodeHalf, encodeHalf, type HalfFormat, halfFormats } from "../engine/memory/half.js"
import { toTagged } from "../errors/tagged.js"
import { mustBe } from "../errors/validate.js"

export type HalfType = "f16" | "bf16"

const formatOf = (type: HalfType): HalfFormat => {
  if (type === "f16" || type === "bf16") return halfFormats[type]
  throw toTagged(mustBe("type", "f16 or bf16", type))
}

/** Rounds each number to the nearest value of the type, ties to even. One that is too large becomes infinite. */
export const encode = (type: HalfType, values: ArrayLike<number>): Uint16Array<ArrayBuffer> => {
  const format = formatOf(type)
  const bits = new Uint16Array(values.length)
  for (let index = 0; index < bits.length; index++) bits[index] = encodeHalf(format, values[index] as number)
  return bits
}

/** The numbers that the bits stand for. Every one is exact. */
export const decode = (type: HalfType, bits: Uint16Array): Float32Array<ArrayBuffer> => {
  const format = formatOf(type)
  const values = new Float32Array(bits.length)
  for (let index = 0; index < bits.length; index++) values[index] = decodeHalf(format, bits[index] as number)
  return values
}

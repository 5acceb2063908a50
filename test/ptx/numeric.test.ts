import { expect, it } from "vitest"
import { fma64 } from "../../src/mock/ptx/numeric/exact.js"
import { decode, encode, formats, powerOfTwo } from "../../src/mock/ptx/numeric/formats.js"
import { generator } from "./random.js"

it("fuses doubles alike with floating-point and with integer arithmetic", () => {
  const next = generator("fma")
  const number = () => (next() - 2 ** 31 + (next() % 3 === 0 ? 0 : next() / 2 ** 32)) * powerOfTwo((next() % 60) - 60)
  // Scaling is exact, and takes the operands out of the range of the floating-point path.
  const scale = powerOfTwo(-600)
  const disagreements = Array.from({ length: 20_000 }, (_, at) => {
    const [a, b] = [number(), number()]
    return [a, b, at % 2 === 0 ? number() : -a * b * (1 + (next() % 4) * Number.EPSILON)] as const
  }).filter(([a, b, c]) => fma64(a, b, c, "rn") !== fma64(a * scale, b, c * scale, "rn") / scale)
  expect(disagreements).toEqual([])
})

it.each(["f16", "bf16", "e4m3", "e5m2"] as const)("encodes every %s number as it was decoded", (name) => {
  const format = formats[name]
  const numbers = Array.from({ length: 2 ** format.bits }, (_, bits) => bits).filter(
    (bits) => !Number.isNaN(decode(format, bits))
  )
  expect(numbers.length).toBeGreaterThan(0.95 * 2 ** format.bits)
  expect(numbers.filter((bits) => encode(format, decode(format, bits)) !== bits)).toEqual([])
})

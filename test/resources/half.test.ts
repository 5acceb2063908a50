import { describe, expect, it } from "@effect/vitest"
import { Half } from "effect-cuda"

describe.each([
  { type: "f16", infinity: 0x7c00, one: 0x3c00, largest: 65504, smallest: 2 ** -24 },
  { type: "bf16", infinity: 0x7f80, one: 0x3f80, largest: 2 ** 127 * (2 - 2 ** -7), smallest: 2 ** -133 }
] as const)("Half, for $type", ({ infinity, largest, one, smallest, type }) => {
  const bits = Uint16Array.from({ length: infinity + 1 }, (_, index) => index)
  const values = Half.decode(type, bits)

  it("decodes the landmarks", () => {
    expect([0, 1, one, infinity - 1, infinity].map((index) => values[index])).toEqual([
      0,
      smallest,
      1,
      largest,
      Infinity
    ])
    expect([...Half.decode(type, Uint16Array.of(0x8000, one | 0x8000, infinity + 1))]).toEqual([-0, -1, NaN])
  })

  it("encodes every value back to its bits", () => {
    expect(Half.encode(type, values)).toEqual(bits)
    expect(
      Half.encode(
        type,
        values.map((value) => -value)
      )
    ).toEqual(bits.map((pattern) => pattern | 0x8000))
    expect([...Half.decode(type, Half.encode(type, [NaN, 1e300, -1e-300]))]).toEqual([NaN, Infinity, -0])
  })

  it("rounds every midpoint to even, and a hair either side of it to the nearer", () => {
    const below = bits.subarray(0, infinity)
    const next = (index: number) =>
      index + 1 === infinity ? 2 * values[index]! - values[index - 1]! : values[index + 1]!
    const midpoints = (scale: number) => Array.from(below, (index) => ((values[index]! + next(index)) / 2) * scale)
    expect(Half.encode(type, midpoints(1))).toEqual(below.map((index) => index + (index & 1)))
    expect(Half.encode(type, midpoints(1 - 2 ** -40))).toEqual(below)
    expect(Half.encode(type, midpoints(1 + 2 ** -40))).toEqual(below.map((index) => index + 1))
  })
})

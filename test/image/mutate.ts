import { expect } from "vitest"
import { explainLoadFailure, ImageError, inspectImage, prepareImage } from "../../src/compiler/image/index.js"

/** A seeded source of integers below a bound. */
const generator = (seed: number) => (bound: number) => {
  seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0
  return Math.floor((seed / 2 ** 32) * bound)
}

const extremes = [0, 1, 0x7f, 0x80, 0xff]

const mutate = (original: Buffer, below: (bound: number) => number): Buffer => {
  let bytes = Buffer.from(original)
  for (let edits = 1 + below(4); edits > 0 && bytes.length > 0; edits--) {
    // Headers and tables are at the two ends.
    const near = below(Math.min(bytes.length, 400))
    const at = [near, bytes.length - 1 - near, below(bytes.length)][below(3)]!
    const kind = below(8)
    if (kind === 0) bytes = bytes.subarray(0, at)
    else if (kind === 1) bytes = Buffer.concat([bytes.subarray(0, at), bytes.subarray(at + 1 + below(8))])
    else if (kind < 5) bytes.fill(extremes[below(extremes.length)]!, at, Math.min(bytes.length, at + (1 << below(4))))
    else bytes[at] = below(256)
  }
  return bytes
}

/** Every mutant is either refused with an `ImageError`, or accepted as an image that lies within its bytes. */
export const checkMutants = async (original: Buffer, seed: number, rounds: number): Promise<void> => {
  const below = generator(seed)
  let accepted = 0
  for (let round = 0; round < rounds; round++) {
    const bytes = mutate(original, below)
    const image = await prepareImage(bytes).catch((error: unknown) => {
      if (!(error instanceof ImageError)) throw new Error(`round ${round} of seed ${seed}`, { cause: error })
    })
    if (image === undefined) continue
    accepted++
    const { byteLength, kernels } = inspectImage(image.bytes)
    expect(byteLength).toBe(image.bytes.length - (image.kind === "ptx" ? 1 : 0))
    expect(byteLength).toBeLessThanOrEqual(bytes.length)
    expect(image.kernelNames()).toEqual(kernels.map(({ name }) => name))
    const facts = { status: 209, log: "", computeCapability: { major: 9, minor: 0 }, driverVersion: 13000 }
    expect(explainLoadFailure(image, facts)).not.toContain("undefined")
  }
  expect(accepted).toBeGreaterThan(0)
  expect(accepted).toBeLessThan(rounds)
}

/** Seeded inputs, the same on every machine. */

/** Gives unsigned 32-bit words, from a Weyl sequence and an integer hash. */
export const generator = (seed: string): (() => number) => {
  let state = Buffer.from(seed).reduce((hash, byte) => (Math.imul(hash, 31) + byte) | 0, 1)
  return () => {
    state = (state + 0x9e3779b9) | 0
    let word = Math.imul(state ^ (state >>> 16), 0x21f0aaad)
    word = Math.imul(word ^ (word >>> 15), 0x735a2d97)
    return (word ^ (word >>> 15)) >>> 0
  }
}

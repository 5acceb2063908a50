/** Expands one LZ4 block to exactly `size` bytes, or gives `undefined` if it is not such a block. */
export const expandLz4 = (block: Uint8Array, size: number): Uint8Array | undefined => {
  // One input byte adds at most 255 to a length.
  if (size > block.length * 255) return undefined
  const output = new Uint8Array(size)
  let from = 0
  let to = 0
  const length = (nibble: number): number => {
    let total = nibble
    for (let more = nibble === 15; more && from < block.length; from++) {
      total += block[from]!
      more = block[from] === 255
    }
    return total
  }

  while (from < block.length) {
    const token = block[from++]!
    const literals = length(token >> 4)
    if (from + literals > block.length || to + literals > size) return undefined
    output.set(block.subarray(from, from + literals), to)
    from += literals
    to += literals
    if (from + 2 > block.length) break

    const distance = block[from]! | (block[from + 1]! << 8)
    from += 2
    const end = to + length(token & 15) + 4
    if (distance === 0 || distance > to || end > size) return undefined
    // A match may overlap its own output, so it is copied a byte at a time.
    for (; to < end; to++) output[to] = output[to - distance]!
  }
  return to === size ? output : undefined
}

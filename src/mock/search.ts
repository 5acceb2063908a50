/** The last of `ranges`, which are sorted by `base`, that starts at or below the address. */
export const rangeAt = <Range extends { readonly base: number }>(
  ranges: ReadonlyArray<Range>,
  address: number
): Range | undefined => {
  let low = 0
  let high = ranges.length
  while (low < high) {
    const middle = (low + high) >>> 1
    if (ranges[middle]!.base <= address) low = middle + 1
    else high = middle
  }
  return low === 0 ? undefined : ranges[low - 1]
}

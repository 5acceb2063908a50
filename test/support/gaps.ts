/** The names that are excused from running on a GPU, listed under the reason why. */
export type Excuses = Readonly<Record<string, ReadonlyArray<string>>>

/** `missing` is neither covered nor excused. `stale` is excused, though it is covered or no longer exists. */
export const gaps = (names: ReadonlyArray<string>, covered: ReadonlySet<string>, excuses: Excuses) => {
  const uncovered = names.filter((name) => !covered.has(name))
  const excused = Object.values(excuses).flat()
  return {
    missing: uncovered.filter((name) => !excused.includes(name)),
    stale: excused.filter((name) => !uncovered.includes(name))
  }
}

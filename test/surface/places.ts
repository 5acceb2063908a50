/** The places in a list of arguments where a value can go wrong. */

export interface Place {
  /** Such as `[1].reads[0]`. */
  readonly path: string
  readonly value: unknown
  /** The arguments, with another value in this place. */
  readonly with: (replacement: unknown) => ReadonlyArray<unknown>
}

const isPlain = (value: unknown): value is object =>
  Array.isArray(value) ||
  (typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype)

function* placesWithin(parent: Place): Generator<Place> {
  const container = parent.value
  if (!isPlain(container)) return
  for (const [key, value] of Object.entries(container)) {
    const copy = () => (Array.isArray(container) ? Array.from(container) : { ...container })
    const place: Place = {
      path: parent.path + (Array.isArray(container) ? `[${key}]` : `.${key}`),
      value,
      with: (replacement) => parent.with(Object.assign(copy(), { [key]: replacement }))
    }
    yield place
    yield* placesWithin(place)
  }
}

/** Each argument, and each field and element of those that are plain objects and arrays, to any depth. */
export const placesIn = (args: ReadonlyArray<unknown>): Array<Place> =>
  Array.from(placesWithin({ path: "", value: args, with: (all) => all as ReadonlyArray<unknown> }))

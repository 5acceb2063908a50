/**
 * Two copies of this package in one process have classes of their own, so neither can use the other's objects. A mark
 * on each class tells those objects from values that are simply of the wrong type.
 */

/** Every copy has this key, and gives it a value of its own. */
const mark = Symbol.for("effect-cuda/copy")

const thisCopy = {}

export const markClass = (type: { readonly prototype: object }): void => {
  Object.defineProperty(type.prototype, mark, { value: thisCopy })
}

/** Whether some copy of this package made the value. */
export const isMarked = (value: unknown): boolean => typeof value === "object" && value !== null && mark in value

export const isFromAnotherCopy = (value: object): boolean => mark in value && value[mark] !== thisCopy

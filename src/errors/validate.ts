/** Checks on public input. koffi wraps integers silently and the driver trusts pointers, so these come first. */
import { isFromAnotherCopy, isMarked } from "./copies.js"
import { nearestName } from "./nearestName.js"
import { ArgumentError } from "./thrown.js"

const MAX_SHOWN = 60

const ONE_COPY = "Import everything from one copy: `npm ls effect-cuda` lists them"

/** A short, safe description of a value for an error message. */
export const show = (value: unknown): string => {
  switch (typeof value) {
    case "string":
      return JSON.stringify(value.length > MAX_SHOWN ? `${value.slice(0, MAX_SHOWN)}...` : value)
    case "bigint":
      return `${value}n`
    case "function":
      return "a function"
    case "object": {
      if (value === null) return "null"
      if (Array.isArray(value)) return `an array of ${value.length}`
      const tag = "_tag" in value ? value._tag : Symbol.toStringTag in value ? value[Symbol.toStringTag] : undefined
      const kind = typeof tag === "string" ? `${/^[AEIO]/.test(tag) ? "an" : "a"} ${tag}` : "an object"
      return isFromAnotherCopy(value) ? `${kind} from another copy of effect-cuda. ${ONE_COPY}` : kind
    }
    default:
      return String(value)
  }
}

export const mustBe = (argument: string, expected: string, value: unknown): ArgumentError => {
  const shown = show(value)
  // Version 0.1.0 marks nothing, so its objects cannot be told from clones.
  const isLookalike = /^a [A-Z]\w+$/.test(shown) && new RegExp(`${shown}\\b`).test(expected) && !isMarked(value)
  const got = isLookalike ? `a clone of ${shown}, or one from another copy of effect-cuda. ${ONE_COPY}` : shown
  return new ArgumentError(argument, `must be ${expected}, but got ${got}`)
}

export const INT_MAX = 2 ** 31 - 1

export const integer = (argument: string, value: unknown, min = 0, max = Number.MAX_SAFE_INTEGER): number => {
  if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) return value
  throw mustBe(argument, `an integer from ${min} to ${max}`, value)
}

/** An optional boolean. */
export const flag = (argument: string, value: unknown, fallback = false): boolean => {
  if (value === undefined) return fallback
  if (typeof value === "boolean") return value
  throw mustBe(argument, "true or false", value)
}

/** The value that `table` has under a name. */
export const named = <A>(argument: string, table: Readonly<Record<string, A>>, name: unknown): A => {
  if (typeof name === "string" && Object.hasOwn(table, name)) return table[name] as A
  const names = Object.keys(table)
  throw mustBe(argument, `one of ${names.slice(0, 16).join(", ")}${names.length > 16 ? " and so on" : ""}`, name)
}

/** The name that `table` has for a value from the driver. */
export const nameOf = <K extends string>(table: Readonly<Record<K, number>>, value: number, fallback: NoInfer<K>): K =>
  (Object.keys(table) as Array<K>).find((name) => table[name] === value) ?? fallback

const MAX_NAME_LENGTH = 65_536

/** The name of a kernel or variable. C would cut it short at a NUL and find another symbol. */
export const symbolName = (argument: string, value: unknown): string => {
  if (typeof value === "string" && value !== "" && value.length <= MAX_NAME_LENGTH && !value.includes("\0"))
    return value
  throw mustBe(argument, `a string of 1 to ${MAX_NAME_LENGTH} characters with no NUL`, value)
}

/** A raw handle or address from other native code. */
export const address = (argument: string, value: unknown, min = 1n): number => {
  if (typeof value === "bigint" && value >= min && value <= BigInt(Number.MAX_SAFE_INTEGER)) return Number(value)
  throw mustBe(argument, `a bigint from ${min} to 2^53 - 1`, value)
}

export const instance = <A>(
  argument: string,
  type: abstract new (...args: never) => A,
  expected: string,
  value: unknown
): A => {
  if (value instanceof type) return value
  throw mustBe(argument, expected, value)
}

export const record = <A>(argument: string, value: A): A => {
  if (typeof value === "object" && value !== null) return value
  throw mustBe(argument, "an object", value)
}

export const callback = <A>(argument: string, value: A): A => {
  if (typeof value === "function") return value
  throw mustBe(argument, "a function", value)
}

export const list = <A>(argument: string, value: ReadonlyArray<A>): ReadonlyArray<A> => {
  if (Array.isArray(value)) return value as ReadonlyArray<A>
  throw mustBe(argument, "an array", value)
}

/** Refuses an option that is not known. Every function does, but those that `internal/ignoredOptions.ts` lists. */
export const knownOptions = <A extends object>(argument: string, options: A, known: Record<keyof A, true>): A => {
  const unknown = Object.keys(record(argument, options)).find((name) => !Object.hasOwn(known, name))
  if (unknown === undefined) return options
  const names = Object.keys(known)
  const problem = `is not one of the ${argument}, which are ${names.join(", ")}`
  throw new ArgumentError(unknown, `${problem}. The nearest is ${nearestName(unknown, names)}`)
}

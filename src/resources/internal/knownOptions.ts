import { ArgumentError } from "../../errors/thrown.js"
import { record } from "../../errors/validate.js"

/** For options where a misspelt name, if it were ignored, would quietly give other code or another decision. */
export const knownOptions = <A extends object>(argument: string, options: A, known: Record<keyof A, true>): A => {
  const unknown = Object.keys(record(argument, options)).find((name) => !Object.hasOwn(known, name))
  if (unknown === undefined) return options
  throw new ArgumentError(unknown, `is not one of the ${argument}, which are ${Object.keys(known).join(", ")}`)
}

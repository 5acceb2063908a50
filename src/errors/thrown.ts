/** What the layers that know nothing of Effect throw. `toTagged` turns each into a `CudaError` at the boundary. */
import type { FieldsByTag, Tag } from "./details.js"

/** Stands for the `CudaError` with this tag and these fields. */
export class PlainError<T extends Tag = Tag> extends Error {
  constructor(
    readonly tag: T,
    readonly fields: FieldsByTag[T]
  ) {
    super(fields.message)
  }
}

/** A driver call returned something other than success. */
export class CallError extends Error {
  constructor(
    readonly call: string,
    readonly status: number,
    /** More than the status says, where the driver knows more. */
    readonly detail?: string
  ) {
    super(`${call} returned ${status}`)
  }
}

/** An argument failed a check before it reached the driver. `problem` continues a sentence that starts with its name. */
export class ArgumentError extends Error {
  constructor(
    readonly argument: string,
    readonly problem: string
  ) {
    super(`${argument} ${problem}`)
  }
}

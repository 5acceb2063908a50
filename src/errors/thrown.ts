/** What the plain TypeScript layers throw. `classify` turns these into tagged errors at the Effect boundary. */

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

/** Lends page-locked memory for one effect. */
import * as Effect from "effect/Effect"
import { type Loan, type LoanRequest, startLoan } from "../../engine/memory/Loan.js"
import type { InvalidArgument, ResourceError } from "../../errors/CudaError.js"
import type { Caller } from "./adapter/index.js"
import { bracket } from "./bracket.js"
import { returnedEffect } from "./userEffect.js"

/** Runs the user's callback, named `argument`, which sees the memory. */
type Lend = <A, E, R>(argument: string, call: () => Effect.Effect<A, E, R>) => Effect.Effect<A, E | InvalidArgument, R>

const lendFrom =
  (loan: Loan): Lend =>
  (argument, call) => {
    loan.mayHaveNativeIo = true
    return Effect.map(returnedEffect(argument, call()), (value) => {
      loan.mayHaveNativeIo = false
      return value
    })
  }

/** `check` validates the arguments, and says what to lend. */
export const withLoan = <A, E, R>(
  check: (caller: Caller) => LoanRequest,
  use: (loan: Loan, lend: Lend) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | ResourceError, R> =>
  bracket(
    (caller) => startLoan(check(caller)),
    (loan: Loan) => use(loan, lendFrom(loan))
  )

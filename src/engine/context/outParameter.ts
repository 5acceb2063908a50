/** Lets a call that has one out parameter be written with its inputs alone, and give its result. */
import { type CallArgs, type CallName, signatures } from "../../native/cuda/signatures.js"
import { isOut } from "../../native/ffi/bindCalls.js"
import type { Out } from "../../native/ffi/signature.js"

type Keeping<Args, Wanted> = Args extends [infer First, ...infer Rest]
  ? First extends Wanted
    ? [First, ...Keeping<Rest, Wanted>]
    : Keeping<Rest, Wanted>
  : []

/** The calls that have exactly one out parameter. */
export type ReadingCall = { [N in CallName]: Keeping<CallArgs<N>, Out> extends [Out] ? N : never }[CallName]

/** A call's arguments without its out parameter. */
export type Inputs<N extends CallName> = Keeping<CallArgs<N>, number | string | Uint8Array>

/** The call's whole arguments: `out` is put in its place among the inputs. */
export const withOut = <N extends ReadingCall>(name: N, inputs: Inputs<N>, out: Out): CallArgs<N> => {
  const position = signatures[name].findIndex(isOut)
  return (inputs as Array<unknown>).toSpliced(position, 0, out) as CallArgs<N>
}

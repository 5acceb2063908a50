/** The two ways for a user to get a stream. */
import { ArgumentError } from "../../errors/thrown.js"
import { address, integer, record } from "../../errors/validate.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { LAST_IMPLICIT_HANDLE, StreamImpl } from "./Stream.js"

export const priorityRangeOf = (core: Core): { readonly least: number; readonly greatest: number } => {
  const [least, greatest]: [Out, Out] = [[0], [0]]
  core.calls.callInContext("cuCtxGetStreamPriorityRange", least, greatest)
  return { least: least[0], greatest: greatest[0] }
}

export function* createStream(
  context: ContextImpl,
  options: { readonly priority?: number | undefined }
): Task<StreamImpl> {
  const { priority } = record("options", options)
  yield* context.ready()
  if (priority !== undefined) {
    const { greatest, least } = priorityRangeOf(context.core)
    integer("priority", priority, greatest, least)
  }
  return yield* StreamImpl.create(context.core, context, priority ?? 0)
}

export function* borrowStream(context: ContextImpl, handle: bigint): Task<StreamImpl> {
  const { core } = context
  const raw = address("handle", handle, 0n)
  // That handle names another stream on each thread, and slow calls are made on another thread.
  if (raw === LAST_IMPLICIT_HANDLE) throw new ArgumentError("handle", "must not be the per-thread default stream")
  yield* context.ready()
  if (core.calls.readInContext("cuStreamGetCtx", raw) !== core.raw) {
    throw new ArgumentError("handle", "must be a stream of the context in use")
  }
  // The owner's kernels may print.
  core.completion.expectPrinting()
  return new StreamImpl(core, context, raw, core.calls.readInContext("cuStreamGetPriority", raw), true)
}

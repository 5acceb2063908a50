import type { Task } from "../scheduling/task.js"
import type { Point } from "../stream/Usage.js"
import type { Core } from "./Core.js"

/** Waits for everything queued in the context so far, other native code's work included. The driver may be called. */
export function* synchronizeContext({ calls, events, raw, session, streams }: Core): Task<void> {
  const points = Array.from(streams, (stream): Point => [stream, stream.progress.submitted])
  if (!session.library.has("cuCtxRecordEvent")) {
    // `cuCtxSynchronize` keeps every other call waiting until the device is idle, so our own work is waited for first.
    for (const [stream, sequence] of points) yield* stream.waits.reach(sequence)
    return yield* calls.slow("cuCtxSynchronize")
  }
  const event = events.take()
  try {
    calls.call("cuCtxRecordEvent", raw, event)
    if (!events.isDone(event)) yield* events.waitForTaken(event)
  } finally {
    events.giveBack(event)
  }
  for (const [stream, sequence] of points) stream.progress.advance(sequence)
}

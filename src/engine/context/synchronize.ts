import type { Task } from "../scheduling/task.js"
import { Prerequisites } from "../stream/Prerequisites.js"
import type { Point } from "../stream/Usage.js"
import type { Core } from "./Core.js"

/** Waits until a call that concerns every stream of the context may be made. */
export function* readyForWholeContext({ health, openCaptures }: Core): Task<void> {
  do {
    yield* openCaptures.settled()
    yield* health.ready()
  } while (openCaptures.size > 0)
}

/** Waits for everything queued in the context so far, other native code's work included. The driver may be called. */
export function* synchronizeContext(core: Core): Task<void> {
  const { calls, completion, events, raw, session, streams } = core
  const points = Array.from(streams, (stream): Point => [stream, stream.progress.submitted])
  for (const stream of Array.from(streams)) yield* stream.prerequisites.confirmOnce()
  yield* core.hostResults.addPrerequisitesTo(new Prerequisites()).confirm()
  yield* readyForWholeContext(core)
  if (!session.library.has("cuCtxRecordEvent")) {
    // `cuCtxSynchronize` keeps every other call waiting until the device is idle, so our own work is waited for first.
    for (const [stream, sequence] of points) yield* stream.waits.reach(sequence)
    return yield* calls.slow("cuCtxSynchronize")
  }
  // The pool learns that a free has run only from an event on the free's own stream.
  for (const { frees, progress } of streams) if (frees.areWorthShowing) progress.markFor(frees.latest)
  const event = events.take()
  try {
    calls.call("cuCtxRecordEvent", raw, event)
    // Other native code's kernels may have printed, so this always synchronizes.
    if (!completion.isDone("event", event, true)) yield* events.waitForTaken(event)
  } finally {
    events.giveBack(event)
  }
  for (const [{ progress }, sequence] of points) {
    progress.pollPast(progress.lastMarked)
    progress.advance(sequence)
  }
}

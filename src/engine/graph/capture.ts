/**
 * A graph is built from commands that were recorded in JavaScript. The driver's own capture lasts only while they are
 * replayed into a private stream, with every other task kept out, so no fiber can enter or spoil it.
 */
import { CaptureMode } from "../../native/cuda/constants.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import type { Task } from "../scheduling/task.js"
import { assertUsable, type Command } from "../stream/Command.js"
import { StreamImpl } from "../stream/Stream.js"

function* replayInto(stream: StreamImpl, commands: ReadonlyArray<Command>): Task<number> {
  const { core } = stream
  const graph: Out = [0]
  core.calls.call("cuStreamBeginCapture_v2", stream.raw, CaptureMode.relaxed)
  try {
    for (const command of commands) {
      yield* core.pacer.yieldIfOverdue()
      core.health.assertHealthy()
      assertUsable(command)
      command.issue(stream)
    }
  } catch (error) {
    if (core.health.exists()) core.calls.status("cuStreamEndCapture", [stream.raw, graph])
    if (graph[0] !== 0) core.calls.status("cuGraphDestroy", [graph[0]])
    throw error
  }
  core.calls.call("cuStreamEndCapture", stream.raw, graph)
  return graph[0]
}

/** Makes the driver's graph of the commands, and destroys it after `use`. */
export function* withGraph<A>(
  context: ContextImpl,
  commands: ReadonlyArray<Command>,
  use: (graph: number) => Task<A>
): Task<A> {
  const { core } = context
  yield* context.ready()
  const stream = StreamImpl.create(core, undefined, 0)
  let graph: number
  try {
    graph = yield* core.pacer.exclusively(replayInto(stream, commands))
  } finally {
    // Captured work was numbered but never ran, so the release has nothing to wait for.
    stream.progress.advance(stream.progress.submitted)
    const job = stream.release()
    if (job !== undefined) core.jobs.add(job)
  }
  try {
    return yield* use(graph)
  } finally {
    if (yield* core.health.stillExists()) yield* core.calls.slowStatus("cuGraphDestroy", [graph])
  }
}

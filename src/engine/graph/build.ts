/**
 * Makes the driver's graph of commands that were recorded in JavaScript. It is built node by node, which nothing on
 * another thread can spoil. Only other native code's work needs the driver's own capture.
 */
import { CaptureMode } from "../../native/cuda/constants.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { cleanUp, logIfFails } from "../failedReleases.js"
import type { Task } from "../scheduling/task.js"
import { assertUsable, type Command } from "../stream/Command.js"
import { StreamImpl } from "../stream/Stream.js"
import { GraphBuilder } from "./GraphBuilder.js"

/** The checks that take a call are made once for this many commands. */
const BATCH = 64

function* addNodes(core: Core, graph: number, commands: ReadonlyArray<Command>): Task<void> {
  const builder = new GraphBuilder(core, graph)
  for (let start = 0; start < commands.length; start += BATCH) {
    yield* core.health.ready()
    core.session.contextStack.runOwn(core.raw, () => {
      for (const command of commands.slice(start, start + BATCH)) {
        assertUsable(command)
        command.addTo?.(builder)
      }
    })
  }
}

function* replayInto(stream: StreamImpl, graph: Out, commands: ReadonlyArray<Command>): Task<void> {
  const { core } = stream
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
    throw error
  }
  core.calls.call("cuStreamEndCapture", stream.raw, graph)
}

/** Captures on a private stream, with every other task kept out, so that no fiber can enter or spoil the capture. */
function* capture(core: Core, graph: Out, commands: ReadonlyArray<Command>): Task<void> {
  const stream = (yield* StreamImpl.create(core, undefined, 0)).handOut()
  try {
    yield* core.pacer.exclusively(replayInto(stream, graph, commands))
  } finally {
    // Captured work was numbered but never ran, so the release has nothing to wait for.
    stream.progress.advance(Infinity)
    const job = stream.release()
    logIfFails(core.backend, stream.kind, job && core.jobs.add(job))
  }
}

function* destroy({ calls, health }: Core, graph: number): Task<void> {
  if (yield* health.stillExists()) yield* calls.slow("cuGraphDestroy", graph)
}

/** Makes the driver's graph of the commands, and destroys it after `use`. */
export function* withGraph<A>(
  context: ContextImpl,
  commands: ReadonlyArray<Command>,
  use: (graph: number) => Task<A>
): Task<A> {
  const { core } = context
  yield* context.ready()
  const graph: Out = [0]
  try {
    if (commands.every((command) => command.addTo !== undefined)) {
      core.calls.callInContext("cuGraphCreate", graph, 0)
      yield* addNodes(core, graph[0], commands)
    } else {
      yield* capture(core, graph, commands)
    }
    return yield* use(graph[0])
  } finally {
    if (graph[0] !== 0) yield* cleanUp(core.backend, "graph", destroy(core, graph[0]))
  }
}

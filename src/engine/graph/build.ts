/**
 * Makes the driver's graph of commands that were recorded in JavaScript. It is built node by node, which nothing on
 * another thread can spoil. Only other native code's work, collectives included, and a graph for a partition, need the
 * driver's own capture.
 */
import { CaptureMode, LaunchAttribute } from "../../native/cuda/constants.js"
import type { Out } from "../../native/ffi/signature.js"
import { PreparedImpl } from "../code/PreparedLaunch.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { cleanUp, logIfFails } from "../failedReleases.js"
import { GraphLease } from "../nccl/GraphLease.js"
import { CollectiveStep, collectivesIn } from "../nccl/inGraphs.js"
import { callersOf } from "../nccl/Party.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { assertUsable, type Command } from "../stream/Command.js"
import { StreamImpl } from "../stream/Stream.js"
import type { Node, Plan } from "./nodes.js"
import { NodeWriter, type Parent } from "./NodeWriter.js"
import type { Step } from "./Recording.js"

/** A graph in the driver, which its holder must destroy. */
export interface DriverGraph {
  readonly raw: number
  /** The handle of each node, unless the graph was captured. */
  readonly nodeHandles: ReadonlyArray<number>
  /** Whether some launch has a priority of its own. */
  readonly hasPriorities: boolean
  /** For a graph that holds collectives. */
  readonly lease: GraphLease | undefined
}

/** The checks that take a call are made once for this many nodes. */
const BATCH = 64

function* addNodes(core: Core, graph: number, nodes: ReadonlyArray<Node>): Task<Array<number>> {
  const writer = new NodeWriter(core)
  const added: Array<Parent> = []
  for (let start = 0; start < nodes.length; start += BATCH) {
    yield* core.health.ready()
    core.session.contextStack.runOwn(core.raw, () => {
      for (const { command, parents, work } of nodes.slice(start, start + BATCH)) {
        assertUsable(command)
        const addedParents = parents.map((parent) => added[parent] as Parent)
        added.push({ handle: writer.add(graph, work, addedParents), work })
      }
    })
  }
  return added.map(({ handle }) => handle)
}

/** `pause` is what to wait for before each step, and after the last. */
function* replayInto(
  stream: StreamImpl,
  graph: Out,
  commands: ReadonlyArray<Command>,
  pause: () => Task<void>
): Task<void> {
  const { core } = stream
  core.calls.call("cuStreamBeginCapture_v2", stream.raw, CaptureMode.relaxed)
  try {
    for (const command of commands) {
      yield* pause()
      core.health.assertHealthy()
      assertUsable(command)
      if (command instanceof CollectiveStep) yield* command.captureOn(stream)
      else command.issue(stream)
    }
    yield* pause()
  } catch (error) {
    yield* pause()
    if (core.health.exists()) core.calls.status("cuStreamEndCapture", [stream.raw, graph])
    throw error
  }
  core.calls.call("cuStreamEndCapture", stream.raw, graph)
}

/** Captures on a private stream. */
function* capture(core: Core, graph: Out, { partition, steps }: Plan, hasCollectives: boolean): Task<void> {
  const { openCaptures, pacer } = core
  const commands = steps.map(({ command }) => command)
  const stream = yield* StreamImpl.create(core, undefined, 0, partition)
  // Other native code may remember the handle, so the stream is then destroyed and not reused.
  if (commands.some((command) => command.toNodes === undefined)) stream.handOut()
  // Captured work is numbered but never runs. So nothing queries the stream, and its release has nothing to wait for.
  stream.progress.advance(Infinity)
  try {
    // Other tasks are kept out, so that none can spoil the capture, unless it has to wait for other ranks.
    if (!hasCollectives) yield* pacer.exclusively(replayInto(stream, graph, commands, () => pacer.yieldIfOverdue()))
    else yield* openCaptures.add(new Job(replayInto(stream, graph, commands, () => pacer.ready()))).join()
  } finally {
    const job = stream.release()
    logIfFails(core.backend, stream.kind, job && core.jobs.add(job))
  }
}

export function* destroyGraph({ calls, health }: Core, { lease, raw }: Pick<DriverGraph, "lease" | "raw">): Task<void> {
  try {
    if (raw !== 0 && (yield* health.stillExists())) yield* calls.slow("cuGraphDestroy", raw)
  } finally {
    lease?.end()
  }
}

const hasPriority = ({ command }: Step): boolean =>
  command instanceof PreparedImpl && command.block.has(LaunchAttribute.priority)

/** Makes the driver's graph of a plan. */
export function* buildGraph(context: ContextImpl, plan: Plan): Task<DriverGraph> {
  const { core } = context
  const hasPriorities = plan.steps.some(hasPriority)
  yield* context.ready()
  const ranks = callersOf(collectivesIn(plan.steps))
  for (const rank of ranks) rank.assertUsable()
  const lessors = ranks.map(({ graphs }) => graphs)
  const lease = ranks.length === 0 ? undefined : new GraphLease(core.backend, lessors)
  const graph: Out = [0]
  try {
    if (plan.nodes === undefined) {
      yield* capture(core, graph, plan, ranks.length > 0)
      return { raw: graph[0], nodeHandles: [], hasPriorities, lease }
    }
    core.calls.callInContext("cuGraphCreate", graph, 0)
    return { raw: graph[0], nodeHandles: yield* addNodes(core, graph[0], plan.nodes), hasPriorities, lease }
  } catch (error) {
    yield* cleanUp(core.backend, "graph", destroyGraph(core, { raw: graph[0], lease }))
    throw error
  }
}

/**
 * A graph is built from commands that were recorded in JavaScript. The driver's own capture lasts only while they are
 * replayed into a private stream, with every other task kept out, so no fiber can enter or spoil it.
 */
import { CaptureMode } from "../../native/cuda/constants.js"
import type { Out } from "../../native/cuda/signatures.js"
import { Struct } from "../../native/cuda/structs.js"
import { Status } from "../../errors/status.js"
import { type Access, assertUsable, type Command } from "../stream/Command.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { ContextResource, type Ending, Presentable, type Releasable, type Resource } from "../Resource.js"
import { StreamImpl } from "../stream/Stream.js"
import type { Job, Task } from "../scheduling/task.js"

function* replayInto(stream: StreamImpl, commands: ReadonlyArray<Command>): Task<number> {
  const { core } = stream
  const graph: Out = [0]
  core.call("cuStreamBeginCapture_v2", stream.raw, CaptureMode.relaxed)
  try {
    for (const command of commands) {
      yield* core.pacer.breathe()
      core.assertHealthy()
      assertUsable(command)
      command.issue(stream)
    }
  } catch (error) {
    if (core.exists()) core.status("cuStreamEndCapture", [stream.raw, graph])
    if (graph[0] !== 0) core.status("cuGraphDestroy", [graph[0]])
    throw error
  }
  core.call("cuStreamEndCapture", stream.raw, graph)
  return graph[0]
}

/** Makes the driver's graph of the commands, and destroys it after `use`. */
function* withGraph<A>(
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
    // Nothing that was captured is running.
    stream.submitted = 0
    const job = stream.release()
    if (job !== undefined) core.jobs.add(job)
  }
  try {
    return yield* use(graph)
  } finally {
    if (yield* core.stillExists()) yield* core.slowStatus("cuGraphDestroy", [graph])
  }
}

/** One access for each resource, which is a write if any command writes it. */
const mergeAccesses = (commands: ReadonlyArray<Command>): Array<Access> => {
  const merged = new Map<Resource, Access>()
  for (const access of commands.flatMap((command) => command.accesses)) {
    const earlier = merged.get(access.resource)
    merged.set(access.resource, { ...earlier, ...access, writes: access.writes || earlier?.writes === true })
  }
  return Array.from(merged.values())
}

/** The driver's executable graph. An update that cannot be made in place retires one for another. */
class Executable extends ContextResource {
  constructor(
    context: ContextImpl,
    readonly raw: number
  ) {
    super("graph", context.core, context)
  }

  static *instantiate(context: ContextImpl, graph: number): Task<Executable> {
    const out: Out = [0]
    yield* context.core.slow("cuGraphInstantiateWithFlags", out, graph, 0)
    return new Executable(context, out[0])
  }

  toJSON() {
    return { _id: "Executable" }
  }

  protected free(): Task<void> {
    return this.core.slow("cuGraphExecDestroy", this.raw)
  }
}

export class GraphImpl extends Presentable implements Command, Releasable {
  readonly _tag = "CudaGraph"
  readonly kind = "graph"
  readonly core: Core
  accesses: ReadonlyArray<Access> = []
  commands: ReadonlyArray<Command> = []

  constructor(
    readonly context: ContextImpl,
    public executable: Executable,
    commands: ReadonlyArray<Command>
  ) {
    super()
    this.core = context.core
    this.adopt(commands)
  }

  static *build(context: ContextImpl, commands: ReadonlyArray<Command>): Task<GraphImpl> {
    const executable = yield* withGraph(context, commands, (graph) => Executable.instantiate(context, graph))
    return new GraphImpl(context, executable, commands)
  }

  get size(): number {
    return this.commands.length
  }

  get ended(): Ending | undefined {
    return this.executable.ended
  }

  get wouldWait(): boolean {
    return this.executable.wouldWait
  }

  release(ending?: Ending): Job<void> | undefined {
    return this.executable.release(ending)
  }

  /** Replays that are already queued run as they were. On failure the graph is unchanged. */
  update(commands: ReadonlyArray<Command>): Task<void> {
    this.executable.assertLive()
    return withGraph(this.context, commands, (graph) => this.replace(graph, commands))
  }

  issue(stream: StreamImpl): void {
    stream.enqueue("cuGraphLaunch", this.executable.raw, stream.raw)
  }

  toJSON() {
    return { _id: this._tag, size: this.size, released: this.executable.ended !== undefined }
  }

  private *replace(graph: number, commands: ReadonlyArray<Command>): Task<void> {
    this.executable.assertLive()
    const result = new Uint8Array(Struct.CUgraphExecUpdateResultInfo.size)
    const status = yield* this.core.slowStatus("cuGraphExecUpdate_v2", [this.executable.raw, graph, result])
    if (status === Status.GRAPH_EXEC_UPDATE_FAILURE) {
      const fresh = yield* Executable.instantiate(this.context, graph)
      const retired = this.executable
      if (retired.ended !== undefined) fresh.release()
      retired.assertLive()
      this.executable = fresh
      retired.release()
    } else {
      this.core.check("cuGraphExecUpdate_v2", status)
    }
    this.adopt(commands)
  }

  private adopt(commands: ReadonlyArray<Command>): void {
    this.commands = commands
    this.accesses = [{ resource: this.executable, writes: false, context: this.context }, ...mergeAccesses(commands)]
  }
}

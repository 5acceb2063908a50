/** A graph that is ready to replay. It is itself a command, which uses all that its recorded commands use. */
import { Status } from "../../errors/status.js"
import { Struct } from "../../native/cuda/structs.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { PublicObject } from "../PublicObject.js"
import { ContextResource, type Ending, type Releasable, type Resource } from "../Resource.js"
import type { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import type { Access, Command } from "../stream/Command.js"
import type { StreamImpl } from "../stream/Stream.js"
import { withGraph } from "./capture.js"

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
    return new Executable(context, yield* context.core.calls.readSlow("cuGraphInstantiateWithFlags", graph, 0))
  }

  protected free(): Task<void> {
    return this.core.calls.slow("cuGraphExecDestroy", this.raw)
  }
}

export class GraphImpl extends PublicObject implements Command, Releasable {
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
    this.setCommands(commands)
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

  releasesInBackground(): boolean {
    return this.executable.releasesInBackground()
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
    const status = yield* this.core.calls.slowStatus("cuGraphExecUpdate_v2", [this.executable.raw, graph, result])
    if (status === Status.GRAPH_EXEC_UPDATE_FAILURE) {
      const fresh = yield* Executable.instantiate(this.context, graph)
      const retired = this.executable
      if (retired.ended !== undefined) fresh.release()
      retired.assertLive()
      this.executable = fresh
      retired.release()
    } else {
      this.core.calls.check("cuGraphExecUpdate_v2", status)
    }
    this.setCommands(commands)
  }

  private setCommands(commands: ReadonlyArray<Command>): void {
    this.commands = commands
    this.accesses = [{ resource: this.executable, writes: false, context: this.context }, ...mergeAccesses(commands)]
  }
}

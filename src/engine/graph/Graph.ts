/** A graph that is ready to replay. It is itself a command, which uses all that its recorded commands use. */
import { Status } from "../../errors/status.js"
import { Struct } from "../../native/cuda/structs.js"
import { PreparedImpl } from "../code/PreparedLaunch.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { logIfFails } from "../failedReleases.js"
import { PublicObject } from "../PublicObject.js"
import { ContextResource, type Ending, type Releasable, type Resource } from "../Resource.js"
import type { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import type { Access, Command } from "../stream/Command.js"
import type { StreamImpl } from "../stream/Stream.js"
import { withGraph } from "./build.js"
import { replayWeight, uploadWeight } from "./weights.js"

/** One access for each resource, which is a write if any command writes it. */
const mergeAccesses = (commands: ReadonlyArray<Command>): Array<Access> => {
  const merged = new Map<Resource, Access>()
  for (const access of commands.flatMap((command) => command.accesses)) {
    const first = merged.get(access.resource) ?? access
    const checkPeerAccess = first.checkPeerAccess ?? access.checkPeerAccess
    merged.set(access.resource, { ...first, checkPeerAccess, writes: first.writes || access.writes })
  }
  return Array.from(merged.values())
}

/**
 * Whether the driver can be trusted to update one command to another. It reports success but keeps the old cluster
 * size, which a launch, its kernel or other native code may have chosen.
 */
const canUpdate = (old: Command | undefined, next: Command): boolean => {
  if (old instanceof PreparedImpl) return next instanceof PreparedImpl && old.hasSameClusters(next)
  return old?.addTo !== undefined && next.addTo !== undefined && !(next instanceof PreparedImpl)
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
  private replayWeight = 1
  /** What the next launch takes besides, to send the graph or its changes to the device. */
  private uploadWeight = 0

  constructor(
    readonly context: ContextImpl,
    public executable: Executable,
    commands: ReadonlyArray<Command>
  ) {
    super()
    this.core = context.core
    this.uploadWeight = uploadWeight(commands, "new")
    this.setCommands(commands)
  }

  static *build(context: ContextImpl, commands: ReadonlyArray<Command>): Task<GraphImpl> {
    const executable = yield* withGraph(context, commands, (graph) => Executable.instantiate(context, graph))
    return new GraphImpl(context, executable, commands)
  }

  get size(): number {
    return this.commands.length
  }

  get weight(): number {
    return this.replayWeight + this.uploadWeight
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
    this.core.calls.check("cuGraphLaunch", stream.status("cuGraphLaunch", [this.executable.raw, stream.raw]))
    stream.progress.count(this.weight)
    this.uploadWeight = 0
  }

  *issueSlowly(stream: StreamImpl): Task<void> {
    yield* this.core.calls.slow("cuGraphLaunch", this.executable.raw, stream.raw)
    this.uploadWeight = 0
  }

  toJSON() {
    return { _id: this._tag, size: this.size, released: this.executable.ended !== undefined }
  }

  private *replace(graph: number, commands: ReadonlyArray<Command>): Task<void> {
    // Another update may replace the executable during this wait.
    yield* this.core.health.ready()
    this.executable.assertLive()
    if (yield* this.updateInPlace(graph, commands)) {
      this.uploadWeight = Math.max(this.uploadWeight, uploadWeight(commands, "updated"))
    } else {
      const fresh = yield* Executable.instantiate(this.context, graph)
      const retired = this.executable
      if (retired.ended !== undefined) logIfFails(this.core.backend, this.kind, fresh.release())
      retired.assertLive()
      this.executable = fresh
      this.uploadWeight = uploadWeight(commands, "new")
      logIfFails(this.core.backend, this.kind, retired.release())
    }
    this.setCommands(commands)
  }

  /** Says whether it could. */
  private *updateInPlace(graph: number, commands: ReadonlyArray<Command>): Task<boolean> {
    if (commands.length !== this.commands.length) return false
    if (!commands.every((command, index) => canUpdate(this.commands[index], command))) return false
    const result = new Uint8Array(Struct.CUgraphExecUpdateResultInfo.size)
    const status = yield* this.core.calls.slowStatus("cuGraphExecUpdate_v2", [this.executable.raw, graph, result])
    if (status === Status.GRAPH_EXEC_UPDATE_FAILURE) return false
    this.core.calls.check("cuGraphExecUpdate_v2", status)
    return true
  }

  private setCommands(commands: ReadonlyArray<Command>): void {
    const { executable } = this
    this.commands = commands
    this.replayWeight = replayWeight(commands)
    this.accesses = [
      { resource: executable, writes: false, check: () => executable.assertLive() },
      ...mergeAccesses(commands)
    ]
  }
}

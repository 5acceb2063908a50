/** A graph that is ready to replay. It is itself a command, which uses all that its recorded commands use. */
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { cleanUp, logIfFails } from "../failedReleases.js"
import type { RankCall } from "../nccl/calls.js"
import { collectivesIn } from "../nccl/inGraphs.js"
import { PublicObject } from "../PublicObject.js"
import type { Ending, Releasable, Resource } from "../Resource.js"
import type { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { type Access, assertUsable, type Command } from "../stream/Command.js"
import type { PartitionImpl } from "../stream/Partition.js"
import type { Route } from "../stream/Route.js"
import type { StreamImpl } from "../stream/Stream.js"
import { buildGraph, destroyGraph, type DriverGraph } from "./build.js"
import { changedNodes } from "./compare.js"
import { Executable } from "./Executable.js"
import { GraphScratch } from "./GraphScratch.js"
import { haveSameAccesses, type Plan, planOf } from "./nodes.js"
import { PartitionBuilds } from "./PartitionBuilds.js"
import { Step } from "./Recording.js"
import { replayWeight, uploadWeight } from "./weights.js"

/** Patches are made in one step, so that no launch sees half of them. More than this would stall the event loop. */
const MAX_PATCHED_NODES = 2048

/** One access for each resource, which is a write if any command writes it. */
const mergeAccesses = (steps: ReadonlyArray<Step>): ReadonlyArray<Access> => {
  const merged = new Map<Resource, Access>()
  for (const { command } of steps) {
    for (const access of command.accesses) {
      const first = merged.get(access.resource)
      if (first === undefined) {
        merged.set(access.resource, access)
        continue
      }
      const checkPeerAccess = first.checkPeerAccess ?? access.checkPeerAccess
      const writes = first.writes || access.writes
      if (writes === first.writes && checkPeerAccess === first.checkPeerAccess) continue
      merged.set(access.resource, { ...first, checkPeerAccess, writes })
    }
  }
  return Array.from(merged.values())
}

interface Update {
  /** The steps as they were recorded, with no scratch memory. */
  readonly recorded: ReadonlyArray<Step>
  readonly plan: Plan
  readonly version: number
}

export class GraphImpl extends PublicObject implements Command, Releasable {
  readonly _tag = "CudaGraph"
  readonly kind = "graph"
  readonly core: Core
  accesses: ReadonlyArray<Access> = []
  /** If there are any, `replayWithCollectives` launches it. */
  collectives: ReadonlyArray<RankCall> = []
  /** All of `accesses` but the executable. */
  private stepAccesses: ReadonlyArray<Access> = []
  /** The number of the update that the executable has, and that of the latest one started. */
  private version = 0
  private latestVersion = 0
  private replayWeight = 1
  /** What the next launch takes besides, to send the graph or its changes to the device. */
  private uploadWeight = 0
  private readonly partitionBuilds = new PartitionBuilds()

  constructor(
    readonly context: ContextImpl,
    public executable: Executable,
    private recorded: ReadonlyArray<Step>,
    private plan: Plan,
    private readonly scratchMemory: GraphScratch,
    private readonly isParallel: boolean
  ) {
    super()
    this.core = context.core
    this.adopt({ recorded, plan, version: 0 }, "new")
  }

  static *build(
    context: ContextImpl,
    route: Route | undefined,
    steps: ReadonlyArray<Step>,
    isParallel: boolean
  ): Task<GraphImpl> {
    const scratch = new GraphScratch(context, isParallel)
    try {
      const plan = yield* planOf(context.core.pacer, yield* scratch.provide(steps, route), isParallel)
      const executable = yield* Executable.instantiate(context.core, context, yield* buildGraph(context, plan))
      return new GraphImpl(context, executable, steps, plan, scratch, isParallel)
    } catch (error) {
      scratch.release()
      throw error
    }
  }

  get steps(): ReadonlyArray<Step> {
    return this.plan.steps
  }

  get size(): number {
    return this.steps.length
  }

  get weight(): number {
    return this.replayWeight + this.uploadWeight
  }

  get ended(): Ending | undefined {
    return this.executable.ended
  }

  assertLive(): void {
    // An abort releases the graph, and is the better explanation.
    for (const { caller } of this.collectives) caller.team.assertNotAborted()
    this.executable.assertLive()
  }

  /** Its steps, for a capture that launches it. They keep the order that they have here. */
  stepsToRecord(): ReadonlyArray<Step> {
    if (this.isParallel && this.plan.nodes !== undefined) return this.recorded
    const sequence = {}
    return this.recorded.map(({ command }) => new Step(command, sequence))
  }

  /** Queues a replay in a partition. Its build there uses this graph's scratch memory. */
  launchIn(partition: PartitionImpl, route: Route | undefined): Task<void> {
    return this.partitionBuilds.launch(partition, route, () => this.buildFor(partition))
  }

  releasesInBackground(): boolean {
    return this.executable.releasesInBackground()
  }

  release(ending?: Ending): Job<void> | undefined {
    this.partitionBuilds.retireAll()
    this.scratchMemory.release(ending)
    return this.executable.release(ending)
  }

  /** Replays that are already queued run as they were. On failure the graph is unchanged. */
  *update(route: Route | undefined, steps: ReadonlyArray<Step>): Task<void> {
    this.executable.assertLive()
    const version = ++this.latestVersion
    const plan = yield* planOf(
      this.core.pacer,
      yield* this.scratchMemory.provide(steps, route),
      this.isParallel,
      this.plan
    )
    yield* this.context.ready()
    const update = { recorded: steps, plan, version }
    if (this.isOvertaken(update) || this.tryPatch(update)) return
    yield* this.replace(update, yield* buildGraph(this.context, plan))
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

  private *buildFor(partition: PartitionImpl): Task<GraphImpl> {
    const { context, core, steps } = this
    const plan = { steps, nodes: undefined, partition }
    const executable = yield* Executable.instantiate(core, partition, yield* buildGraph(context, plan))
    executable.isKeptByContext = true
    return new GraphImpl(context, executable, steps, plan, new GraphScratch(context, false), false)
  }

  /** The nodes that differ from the executable's, unless it cannot be changed in place to this plan. */
  private changesFor({ nodes }: Plan): Array<number> | undefined {
    const old = this.plan.nodes
    this.executable.assertLive()
    return old === undefined || nodes === undefined || this.executable.isDamaged ? undefined : changedNodes(old, nodes)
  }

  /** Whether a later update has finished first. A slow one, even if interrupted, goes on, and must not undo that. */
  private isOvertaken({ version }: Update): boolean {
    return version < this.version
  }

  /** Changes just the nodes that differ, and says whether it could. The caller has seen the pacer unlocked. */
  private tryPatch(update: Update): boolean {
    const { plan } = update
    const changes = this.changesFor(plan)
    if (changes === undefined || changes.length > MAX_PATCHED_NODES) return false
    const accesses = haveSameAccesses(this.steps, plan.steps) ? this.stepAccesses : mergeAccesses(plan.steps)
    assertUsable({ context: this.context, accesses })
    if (!this.executable.patch(changes, this.plan.nodes ?? [], plan.nodes ?? [])) return false
    this.adopt(update, "updated", accesses)
    return true
  }

  /** Changes the executable to the whole of another graph, or else makes a new one. It takes over the graph. */
  private *replace(update: Update, graph: DriverGraph): Task<void> {
    const { backend, health } = this.core
    let isKept = false
    try {
      // Another update may replace the executable during this wait.
      yield* health.ready()
      if (this.isOvertaken(update)) return
      if (this.changesFor(update.plan) !== undefined && (yield* this.executable.updateFrom(graph))) {
        return this.adopt(update, "updated")
      }
      isKept = true
    } finally {
      if (!isKept) yield* cleanUp(backend, this.kind, destroyGraph(this.core, graph))
    }
    const fresh = yield* Executable.instantiate(this.core, this.context, graph)
    const retired = this.executable
    if (retired.ended !== undefined || this.isOvertaken(update)) {
      logIfFails(backend, this.kind, fresh.release())
      return retired.assertLive()
    }
    this.executable = fresh
    this.adopt(update, "new")
    logIfFails(backend, this.kind, retired.release())
  }

  /** Notes that the executable now does what the plan says. */
  private adopt(
    { plan, recorded, version }: Update,
    state: "new" | "updated",
    stepAccesses = mergeAccesses(plan.steps)
  ): void {
    const { executable } = this
    this.partitionBuilds.retireAll()
    this.recorded = recorded
    this.plan = plan
    this.collectives = plan.nodes === undefined ? collectivesIn(plan.steps) : []
    this.version = version
    this.stepAccesses = stepAccesses
    this.replayWeight = replayWeight(plan)
    this.uploadWeight = Math.max(state === "new" ? 0 : this.uploadWeight, uploadWeight(plan, state))
    // The executable comes last, so that a released buffer is reported before any damage that it led to.
    this.accesses = [
      ...stepAccesses,
      { resource: executable, writes: false, check: () => executable.assertLaunchable() }
    ]
  }
}

/** The driver's executable graph. An update that cannot be made in place retires one for another. */
import { Status } from "../../errors/status.js"
import { PlainError } from "../../errors/thrown.js"
import { InstantiateFlag } from "../../native/cuda/constants.js"
import { Struct } from "../../native/cuda/structs.js"
import type { Core } from "../context/Core.js"
import { cleanUp } from "../failedReleases.js"
import { ContextResource, type Owner } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import { destroyGraph, type DriverGraph } from "./build.js"
import type { Node } from "./nodes.js"
import { NodeWriter } from "./NodeWriter.js"

export class Executable extends ContextResource {
  /** Whether a failed patch could not be undone, so that its nodes are a mixture of two plans. */
  isDamaged = false
  private readonly writer: NodeWriter

  private constructor(
    core: Core,
    owner: Owner,
    readonly raw: number,
    /** The driver knows an executable's nodes by their handles in this graph, so it is kept. */
    private readonly source: DriverGraph
  ) {
    super("graph", core, owner)
    this.writer = new NodeWriter(core)
  }

  /** It takes over the graph, and destroys it even on failure. */
  static *instantiate(core: Core, owner: Owner, graph: DriverGraph): Task<Executable> {
    const flags = graph.hasPriorities ? InstantiateFlag.useNodePriority : 0
    try {
      const raw = yield* core.calls.readSlow("cuGraphInstantiateWithFlags", graph.raw, flags)
      const executable = new Executable(core, owner, raw, graph)
      graph.lease?.heldBy(executable)
      return executable
    } catch (error) {
      yield* cleanUp(core.backend, "graph", destroyGraph(core, graph))
      throw error
    }
  }

  assertLaunchable(): void {
    this.assertLive()
    if (!this.isDamaged) return
    throw new PlainError("DriverRuntimeFailure", {
      message: "The driver failed in the middle of an update of this graph. Run `CudaGraph.update` again."
    })
  }

  /** Changes the nodes at these indexes, all or none, and says whether it could. The caller has seen the pacer unlocked. */
  patch(indexes: ReadonlyArray<number>, old: ReadonlyArray<Node>, next: ReadonlyArray<Node>): boolean {
    const change = (nodes: ReadonlyArray<Node>, index: number): boolean =>
      this.writer.change(this.raw, this.source.nodeHandles[index] as number, (nodes[index] as Node).work) ===
      Status.SUCCESS
    const patchAll = () => {
      const refused = indexes.findIndex((index) => !change(next, index))
      if (refused === -1) return true
      // A node cannot be put back if its old memory is gone, but then the graph could not be launched as it was either.
      this.isDamaged = !indexes.slice(0, refused).every((index) => change(old, index))
      return false
    }
    // If the thread's binding cannot be put back, the update fails though its patch was made.
    const markDamaged = (isPatched: boolean) => void (this.isDamaged ||= isPatched)
    // With no context current, the driver crashes here.
    return this.core.session.contextStack.runOwn(this.core.raw, patchAll, markDamaged)
  }

  /** Has the driver compare every node with those of another graph of the same shape. Says whether it could. */
  *updateFrom(graph: DriverGraph): Task<boolean> {
    const { calls } = this.core
    const result = new Uint8Array(Struct.CUgraphExecUpdateResultInfo.size)
    const status = yield* calls.slowStatus("cuGraphExecUpdate_v2", [this.raw, graph.raw, result])
    if (status === Status.GRAPH_EXEC_UPDATE_FAILURE) return false
    calls.check("cuGraphExecUpdate_v2", status)
    return true
  }

  /** A graph that went with its context was never freed here, and its lease must end all the same. */
  protected override *dispose(): Task<void> {
    try {
      yield* this.freeWhenUnused()
    } finally {
      this.source.lease?.end()
    }
  }

  protected *free(): Task<void> {
    try {
      yield* this.core.calls.slow("cuGraphExecDestroy", this.raw)
    } finally {
      yield* cleanUp(this.core.backend, "graph", destroyGraph(this.core, this.source))
    }
  }
}

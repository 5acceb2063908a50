/** Looks inside a graph. */
import type { CudaGraph } from "effect-cuda"
import type { Plan } from "../../src/engine/graph/nodes.js"

/** It stays the same for as long as updates are made in place. */
export const executableOf = (graph: CudaGraph.CudaGraph): unknown => Reflect.get(graph, "executable")

/** For each node, the nodes that it follows. */
export const parentsIn = (graph: CudaGraph.CudaGraph) =>
  (Reflect.get(graph, "plan") as Plan).nodes?.map(({ parents }) => parents)

/** Graphs that are built node by node. */
import { Status } from "../../errors/status.js"
import { LaunchAttribute } from "../../native/cuda/constants.js"
import { readU64, Struct } from "../../native/cuda/structs.js"
import type { Out } from "../../native/ffi/signature.js"
import { type Machine, viewOf } from "../Machine.js"
import { type Func, type Graph, refuse, type Work } from "../model.js"
import { type Calls, demand } from "./Calls.js"
import { copyNodeWork, fillNodeWork } from "./copies.js"
import { type Config, dimAt, kernelWork } from "./launch.js"

/** The kernel node that was added last, which is the only one whose attributes the mock can still change. */
interface OpenKernelNode {
  readonly handle: number
  readonly graph: Graph
  readonly func: Func
  readonly table: number
  config: Config
}

const openNodes = new WeakMap<Machine, OpenKernelNode>()

const add = (machine: Machine, handle: Out, graph: Graph, parentList: Uint8Array, count: number, work: Work): void => {
  demand(parentList.length >= 8 * count)
  const parents = Array.from({ length: count }, (_, index) =>
    graph.handles.lastIndexOf(readU64(viewOf(parentList), 8 * index))
  )
  demand(!parents.includes(-1), "a dependency is not a node of the graph")
  handle[0] = machine.handles.reserve()
  graph.handles.push(handle[0])
  graph.nodes.push({ work, parents })
  openNodes.delete(machine)
}

export const nodeCalls = {
  cuGraphCreate(machine, handle, flags) {
    demand(flags === 0)
    handle[0] = machine.handles.add({ kind: "graph", context: machine.working(), nodes: [], handles: [] })
  },
  cuGraphAddKernelNode_v2(machine, handle, graphHandle, parents, count, parameters) {
    const graph = machine.get("graph", graphHandle)
    const { at, size } = Struct.CUDA_KERNEL_NODE_PARAMS_v2
    demand(parameters.length >= size)
    const view = viewOf(parameters)
    const func = machine.get("function", readU64(view, at.func))
    if (func.context !== machine.working()) refuse(Status.INVALID_HANDLE, "the kernel is not of the current context")
    const table = readU64(view, at.kernelParams)
    const config = {
      grid: dimAt(view, at.gridDimX),
      block: dimAt(view, at.blockDimX),
      dynamicSharedBytes: view.getUint32(at.sharedMemBytes, true),
      cooperative: false,
      cluster: undefined
    }
    add(machine, handle, graph, parents, count, kernelWork(machine, func, config, table))
    openNodes.set(machine, { handle: handle[0], graph, func, table, config })
  },
  cuGraphKernelNodeSetAttribute(machine, handle, id, address) {
    const node = openNodes.get(machine)
    if (node?.handle !== handle) return refuse(Status.NOT_SUPPORTED, "the mock driver changes only the latest node")
    const value = machine.hostView(address, 12)
    if (id === LaunchAttribute.cooperative) node.config = { ...node.config, cooperative: value.getInt32(0, true) !== 0 }
    else if (id === LaunchAttribute.clusterDimension) node.config = { ...node.config, cluster: dimAt(value, 0) }
    else refuse(Status.NOT_SUPPORTED, `the mock driver does not model launch attribute ${id}`)
    const work = kernelWork(machine, node.func, node.config, node.table)
    node.graph.nodes.push({ ...node.graph.nodes.pop()!, work })
  },
  cuGraphAddMemcpyNode(machine, handle, graph, parents, count, parameters, context) {
    const work = copyNodeWork(machine, parameters, machine.working(context))
    add(machine, handle, machine.get("graph", graph), parents, count, work)
  },
  cuGraphAddMemsetNode(machine, handle, graph, parents, count, parameters, context) {
    machine.working(context)
    add(machine, handle, machine.get("graph", graph), parents, count, fillNodeWork(machine, parameters))
  }
} satisfies Partial<Calls>

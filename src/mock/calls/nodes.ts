/** Graphs that are built node by node. */
import { Status } from "../../errors/status.js"
import { LaunchAttribute } from "../../native/cuda/constants.js"
import { readU64, Struct } from "../../native/cuda/structs.js"
import type { Out } from "../../native/ffi/signature.js"
import { type Machine, viewOf } from "../Machine.js"
import { type Func, type Graph, type Node, refuse, type Work } from "../model.js"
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

const readKernel = (machine: Machine, parameters: Uint8Array): Pick<OpenKernelNode, "config" | "func" | "table"> => {
  const { at, size } = Struct.CUDA_KERNEL_NODE_PARAMS_v2
  demand(parameters.length >= size)
  const view = viewOf(parameters)
  const func = machine.get("function", readU64(view, at.func))
  if (func.context !== machine.working()) refuse(Status.INVALID_HANDLE, "the kernel is not of the current context")
  const config = {
    grid: dimAt(view, at.gridDimX),
    block: dimAt(view, at.blockDimX),
    dynamicSharedBytes: view.getUint32(at.sharedMemBytes, true),
    cooperative: false,
    cluster: undefined
  }
  return { config, func, table: readU64(view, at.kernelParams) }
}

/** Gives a node of an executable other work of the same kind. Replays that are queued keep the old. */
const change = (machine: Machine, execHandle: number, nodeHandle: number, workFor: (node: Node) => Work): void => {
  const exec = machine.get("executable graph", execHandle)
  if (machine.thread.stack.length === 0) {
    machine.reject("invalid argument", Status.INVALID_CONTEXT, "crashes the process when no context is current")
  }
  const index = machine.get("graph", exec.source).handles.indexOf(nodeHandle)
  const node = exec.nodes[index] ?? refuse(Status.INVALID_VALUE, "the node is not of the executable's graph")
  const work = workFor(node)
  demand(work.kind === node.work.kind)
  exec.nodes = exec.nodes.with(index, { ...node, work })
}

export const nodeCalls = {
  cuGraphCreate(machine, handle, flags) {
    demand(flags === 0)
    handle[0] = machine.handles.add({ kind: "graph", context: machine.working(), nodes: [], handles: [] })
  },
  cuGraphAddKernelNode_v2(machine, handle, graphHandle, parents, count, parameters) {
    const graph = machine.get("graph", graphHandle)
    const { config, func, table } = readKernel(machine, parameters)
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
    const { cluster, cooperative } = node.config
    const work = kernelWork(machine, node.func, node.config, node.table)
    node.graph.nodes.push({ ...node.graph.nodes.pop()!, work, attributes: { cooperative, cluster } })
  },
  cuGraphAddMemcpyNode(machine, handle, graph, parents, count, parameters, context) {
    const work = copyNodeWork(machine, parameters, machine.working(context))
    add(machine, handle, machine.get("graph", graph), parents, count, work)
  },
  cuGraphAddMemsetNode(machine, handle, graph, parents, count, parameters, context) {
    machine.working(context)
    add(machine, handle, machine.get("graph", graph), parents, count, fillNodeWork(machine, parameters))
  },
  cuGraphExecKernelNodeSetParams_v2(machine, exec, node, parameters) {
    change(machine, exec, node, ({ attributes }) => {
      const { config, func, table } = readKernel(machine, parameters)
      return kernelWork(machine, func, { ...config, ...attributes }, table)
    })
  },
  cuGraphExecMemcpyNodeSetParams(machine, exec, node, parameters, context) {
    change(machine, exec, node, () => copyNodeWork(machine, parameters, machine.working(context)))
  },
  cuGraphExecMemsetNodeSetParams(machine, exec, node, parameters, context) {
    machine.working(context)
    change(machine, exec, node, () => fillNodeWork(machine, parameters))
  }
} satisfies Partial<Calls>

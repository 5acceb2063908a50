/** The driver calls that add a node to a graph, or change one in an executable. The graph's context must be current. */
import { Struct, writeU64 } from "../../native/cuda/structs.js"
import type { Out } from "../../native/ffi/signature.js"
import type { PreparedImpl } from "../code/PreparedLaunch.js"
import type { Core } from "../context/Core.js"
import { packCopyNode, packFillNode } from "../memory/shapes.js"
import type { NodeWork } from "./nodes.js"

const packHandles = (handles: ReadonlyArray<number>): Uint8Array => {
  const view = new DataView(new ArrayBuffer(8 * Math.max(1, handles.length)))
  handles.forEach((handle, index) => writeU64(view, 8 * index, handle))
  return new Uint8Array(view.buffer)
}

export class NodeWriter {
  private readonly kernelParameters = new Uint8Array(new ArrayBuffer(Struct.CUDA_KERNEL_NODE_PARAMS_v2.size))
  private readonly kernelView = new DataView(this.kernelParameters.buffer)

  constructor(private readonly core: Core) {}

  /** Adds a node after the nodes with these handles, and gives its own. */
  add(graph: number, work: NodeWork, parents: ReadonlyArray<number>): number {
    const { calls, raw } = this.core
    const node: Out = [0]
    const place = [node, graph, packHandles(parents), parents.length] as const
    if (work.kind === "copy") calls.call("cuGraphAddMemcpyNode", ...place, packCopyNode(work.shape), raw)
    else if (work.kind === "fill") calls.call("cuGraphAddMemsetNode", ...place, packFillNode(work.shape), raw)
    else {
      const { block, kernel } = work
      const status = calls.status("cuGraphAddKernelNode_v2", [...place, this.packKernel(work)])
      kernel.checkLaunch("cuGraphAddKernelNode_v2", block, status)
      for (const [id, value] of block.attributes()) calls.call("cuGraphKernelNodeSetAttribute", node[0], id, value)
    }
    return node[0]
  }

  /** Changes what a node of an executable does in later launches, and gives the status. A kernel keeps its attributes. */
  change(executable: number, node: number, work: NodeWork): number {
    const { raw, session } = this.core
    const { api } = session
    if (work.kind === "copy") return api.cuGraphExecMemcpyNodeSetParams(executable, node, packCopyNode(work.shape), raw)
    if (work.kind === "fill") return api.cuGraphExecMemsetNodeSetParams(executable, node, packFillNode(work.shape), raw)
    return api.cuGraphExecKernelNodeSetParams_v2(executable, node, this.packKernel(work))
  }

  private packKernel({ block, kernel }: PreparedImpl): Uint8Array {
    block.writeNode(this.kernelView, kernel.raw)
    return this.kernelParameters
  }
}

/** Adds nodes to a driver graph, each after the one before. The graph's context must be current. */
import { Struct, writeU64 } from "../../native/cuda/structs.js"
import type { Out } from "../../native/ffi/signature.js"
import type { KernelImpl } from "../code/Kernel.js"
import type { LaunchBlock } from "../code/LaunchBlock.js"
import type { Core } from "../context/Core.js"
import { type CopyShape, type FillShape, packCopyNode, packFillNode } from "../memory/shapes.js"

export class GraphBuilder {
  /** The latest node, or 0, and the same as the driver's list of the nodes that the next one follows. */
  private readonly node: Out = [0]
  private readonly parents = new Uint8Array(new ArrayBuffer(8))
  private readonly parentsView = new DataView(this.parents.buffer)
  private readonly kernelParameters = new Uint8Array(new ArrayBuffer(Struct.CUDA_KERNEL_NODE_PARAMS_v2.size))
  private readonly kernelView = new DataView(this.kernelParameters.buffer)

  constructor(
    private readonly core: Core,
    private readonly graph: number
  ) {}

  addKernel(kernel: KernelImpl, block: LaunchBlock): void {
    const { calls } = this.core
    block.writeNode(this.kernelView, kernel.raw)
    const status = calls.status("cuGraphAddKernelNode_v2", [...this.nextPlace(), this.kernelParameters])
    kernel.checkLaunch("cuGraphAddKernelNode_v2", block, status)
    for (const [id, value] of block.attributes()) calls.call("cuGraphKernelNodeSetAttribute", this.node[0], id, value)
  }

  addCopy(shape: CopyShape): void {
    this.core.calls.call("cuGraphAddMemcpyNode", ...this.nextPlace(), packCopyNode(shape), this.core.raw)
  }

  addFill(shape: FillShape): void {
    this.core.calls.call("cuGraphAddMemsetNode", ...this.nextPlace(), packFillNode(shape), this.core.raw)
  }

  /** The arguments that put a new node after the latest. */
  private nextPlace(): [node: Out, graph: number, parents: Uint8Array, parentCount: number] {
    const [latest] = this.node
    writeU64(this.parentsView, 0, latest)
    return [this.node, this.graph, this.parents, latest === 0 ? 0 : 1]
  }
}

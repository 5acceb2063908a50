import type { ContextImpl } from "../context/Context.js"
import type { NodeWork } from "../graph/nodes.js"
import { PublicObject } from "../PublicObject.js"
import type { Access, Command } from "../stream/Command.js"
import type { StreamImpl } from "../stream/Stream.js"
import type { KernelImpl } from "./Kernel.js"
import type { LaunchBlock } from "./LaunchBlock.js"

/** A launch whose arguments are checked and packed, in a block of its own. */
export class PreparedImpl extends PublicObject implements Command {
  readonly _tag = "PreparedLaunch"
  readonly kind = "kernel"
  readonly context: ContextImpl
  readonly weight: number
  private readonly settingsVersion: number

  constructor(
    readonly kernel: KernelImpl,
    readonly block: LaunchBlock,
    readonly accesses: ReadonlyArray<Access>
  ) {
    super()
    this.context = kernel.context
    this.weight = kernel.weight
    this.settingsVersion = kernel.owner.settingsVersion
  }

  issue(stream: StreamImpl): void {
    this.kernel.enqueue(stream, this.block)
  }

  /** A graph's launch gets the kernel's attributes as they are now, not as they were when it was prepared. */
  forGraph(): PreparedImpl {
    const isCurrent = this.settingsVersion === this.kernel.owner.settingsVersion
    return isCurrent ? this : new PreparedImpl(this.kernel, this.block, this.accesses)
  }

  toNodes(): ReadonlyArray<NodeWork> {
    return [this]
  }

  /** Whether the two are sure to group their blocks in the same way. A kernel can have a cluster size of its own. */
  hasSameClusters({ block, kernel, settingsVersion }: PreparedImpl): boolean {
    const sameKernel = kernel.owner === this.kernel.owner && kernel.raw === this.kernel.raw
    return sameKernel && settingsVersion === this.settingsVersion && this.block.hasSameAttributes(block)
  }

  toJSON() {
    return { _id: this._tag, kernel: this.kernel.name }
  }
}

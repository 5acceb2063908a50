import type { ContextImpl } from "../context/Context.js"
import { PublicObject } from "../PublicObject.js"
import type { Access, Command } from "../stream/Command.js"
import type { StreamImpl } from "../stream/Stream.js"
import type { KernelImpl } from "./Kernel.js"
import type { LaunchBlock } from "./LaunchBlock.js"

/** A launch whose arguments are checked and packed, in a block of its own. */
export class PreparedImpl extends PublicObject implements Command {
  readonly _tag = "PreparedLaunch"
  readonly context: ContextImpl

  constructor(
    readonly kernel: KernelImpl,
    private readonly block: LaunchBlock,
    readonly accesses: ReadonlyArray<Access>
  ) {
    super()
    this.context = kernel.context
  }

  issue(stream: StreamImpl): void {
    this.kernel.enqueue(stream, this.block)
  }

  toJSON() {
    return { _id: this._tag, kernel: this.kernel.name }
  }
}

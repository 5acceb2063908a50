/** Page-locked host memory that users see, and the typed ranges of it. */
import { ArgumentError } from "../../errors/thrown.js"
import { instance } from "../../errors/validate.js"
import type { ContextImpl } from "../context/Context.js"
import { ContextResource } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import type { Access } from "../stream/Command.js"
import { arrayClasses } from "./elements.js"
import { allocateOnHost, HostBlock } from "./HostBlock.js"
import { Range } from "./ranges.js"
import type { ElementType, HostArray } from "./types.js"

export class PinnedMemory extends ContextResource {
  constructor(
    readonly context: ContextImpl,
    readonly block: HostBlock
  ) {
    super("pinned buffer", context.core, context)
  }

  static *allocate(context: ContextImpl, bytes: number): Task<PinnedMemory> {
    yield* context.ready()
    return new PinnedMemory(context, yield* HostBlock.register(context.core, bytes, true))
  }

  /** The block must be let go even if its context is gone, which the inherited `dispose` would skip. */
  protected override *dispose(): Task<void> {
    yield* this.untilUnused()
    yield* this.free()
  }

  protected free(): Task<void> {
    return this.block.unregister()
  }
}

export class PinnedRange extends Range {
  readonly _tag = "PinnedBuffer"
  readonly array: HostArray

  constructor(
    private readonly memory: PinnedMemory,
    raw: number,
    type: ElementType,
    length: number
  ) {
    super(memory.context, memory, raw, type, length)
    const { address, buffer, offset } = memory.block
    this.array = allocateOnHost(this.byteLength, () => new arrayClasses[type](buffer, offset + raw - address, length))
  }

  override assertLive(): void {
    super.assertLive()
    if (this.memory.block.buffer.byteLength > 0) return
    throw new ArgumentError(
      "buffer",
      "is a PinnedBuffer whose array was detached. Copy the array instead of transferring it"
    )
  }

  override access(writes: boolean): Access {
    return { ...super.access(writes), check: () => this.assertLive() }
  }

  slice(start: unknown, end: unknown): PinnedRange {
    const [raw, length] = this.narrow(start, end)
    return new PinnedRange(this.memory, raw, this.type, length)
  }
}

export const pinnedRange = (buffer: unknown, argument = "buffer"): PinnedRange =>
  instance(argument, PinnedRange, "a PinnedBuffer", buffer)

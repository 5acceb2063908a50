/** Typed ranges of device memory and of page-locked host memory. */
import { ArgumentError } from "../../errors/thrown.js"
import type { DeviceBuffer } from "../../resources/DeviceBuffer.js"
import type { ElementType, HostArray } from "../../resources/Element.js"
import type { Access } from "../stream/Command.js"
import type { ContextImpl } from "../context/Context.js"
import { arrayClasses, bytesPerElement } from "./elements.js"
import { allocateOnHost, type HostBlock } from "./HostBlock.js"
import { ContextResource, Presentable, type Resource } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import type { Usage } from "../stream/Usage.js"
import { instance, integer, mustBe } from "../../errors/validate.js"

export abstract class Range extends Presentable {
  abstract readonly _tag: string
  readonly byteLength: number
  readonly usage: Usage

  constructor(
    readonly context: ContextImpl,
    /** What keeps the memory alive: an allocation, or for a variable its module. */
    readonly resource: Resource,
    readonly raw: number,
    readonly type: ElementType,
    readonly length: number
  ) {
    super()
    this.usage = resource.usage
    this.byteLength = length * arrayClasses[type].BYTES_PER_ELEMENT
  }

  assertLive(): void {
    this.resource.assertLive()
    this.context.assertLive()
  }

  access(writes: boolean): Access {
    return { resource: this.resource, writes, context: this.context }
  }

  /** Checks the bounds of a slice, and gives its address and length. */
  protected narrow(start: unknown, end: unknown): readonly [raw: number, length: number] {
    this.assertLive()
    const from = integer("start", start, 0, this.length)
    const to = end === undefined ? this.length : integer("end", end, from, this.length)
    return [this.raw + from * arrayClasses[this.type].BYTES_PER_ELEMENT, to - from]
  }

  toJSON() {
    const released = this.resource.ended !== undefined || this.context.ended !== undefined
    return { _id: this._tag, type: this.type, length: this.length, released }
  }
}

export class DeviceRange extends Range {
  readonly _tag = "DeviceBuffer"

  /** Any kernel of a module may write its variables unannounced, so even a read of one waits for them all. */
  get isVariable(): boolean {
    return this.resource.kind !== "device buffer"
  }

  override access(writes: boolean): Access {
    return super.access(writes || this.isVariable)
  }

  slice(start: unknown, end: unknown): DeviceRange {
    const [raw, length] = this.narrow(start, end)
    return new DeviceRange(this.context, this.resource, raw, this.type, length)
  }

  /** The same bytes as another type. */
  as(type: ElementType): DeviceRange {
    this.assertLive()
    const size = bytesPerElement(type)
    if (this.byteLength % size !== 0 || this.raw % size !== 0) {
      throw new ArgumentError(
        "type",
        `must divide the ${this.byteLength} bytes and their address, which ${type} does not`
      )
    }
    return new DeviceRange(this.context, this.resource, this.raw, type, this.byteLength / size)
  }
}

export class PinnedMemory extends ContextResource {
  constructor(
    readonly context: ContextImpl,
    readonly block: HostBlock
  ) {
    super("pinned buffer", context.core, context)
  }

  toJSON() {
    return { _id: "PinnedMemory" }
  }

  protected override *dispose(): Task<void> {
    yield* this.unused()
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

/** Puts the element type, which is checked at run time, into the static type. */
export const publish = <T extends ElementType>(range: DeviceRange): DeviceBuffer<T> =>
  range as DeviceRange & { type: T }

export const deviceRange = (buffer: unknown, argument = "buffer"): DeviceRange =>
  instance(argument, DeviceRange, "a DeviceBuffer", buffer)

export const pinnedRange = (buffer: unknown, argument = "buffer"): PinnedRange =>
  instance(argument, PinnedRange, "a PinnedBuffer", buffer)

/** The size of `length` elements, both checked. */
export const byteLengthOf = (type: unknown, length: unknown): number => {
  const size = bytesPerElement(type)
  return size * integer("length", length, 0, Math.floor(Number.MAX_SAFE_INTEGER / size))
}

export const assertSameLength = (argument: string, actual: number, expected: number): void => {
  if (actual !== expected) throw mustBe(argument, `${expected} elements long (take a slice to copy a part)`, actual)
}

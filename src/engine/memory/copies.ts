/** Commands that fill memory and copy it between device and page-locked buffers. */
import { ArgumentError } from "../../errors/thrown.js"
import { instance, INT_MAX, integer, mustBe, record } from "../../errors/validate.js"
import { MemoryType } from "../../native/cuda/constants.js"
import { Struct, writeU64 } from "../../native/cuda/structs.js"
import { pack, type Pointers, scalarLayouts, within } from "../code/packing.js"
import type { Command } from "../stream/Command.js"
import { arrayClasses } from "./elements.js"
import { assertSameLength, DeviceRange, Range } from "./ranges.js"

const noPointers: Pointers = { addressOf: () => 0 }

export const fillCommand = (buffer: DeviceRange, value: unknown): Command => {
  const layout = scalarLayouts[buffer.type]
  const view = new DataView(new ArrayBuffer(8))
  try {
    pack(view, 0, layout, value, noPointers)
  } catch (error) {
    throw within("value", error)
  }
  const [low, high] = [view.getUint32(0, true), view.getUint32(4, true)]
  const { length, raw } = buffer
  return {
    context: buffer.context,
    accesses: [buffer.access(true)],
    issue(stream) {
      if (length === 0) return
      if (layout.size === 1) return stream.enqueue("cuMemsetD8Async", raw, low, length, stream.raw)
      if (layout.size === 2) return stream.enqueue("cuMemsetD16Async", raw, low, length, stream.raw)
      stream.enqueue("cuMemsetD32Async", raw, low, buffer.byteLength / 4, stream.raw)
      // There is no 64-bit fill, so the high words are set as one column of a two-column table.
      if (layout.size === 8 && high !== low)
        stream.enqueue("cuMemsetD2D32Async", raw + 4, 8, high, 1, length, stream.raw)
    }
  }
}

export interface CopyOptions {
  readonly from: unknown
  readonly to: unknown
}

/** Sizes are in elements. */
export interface Copy2DOptions extends CopyOptions {
  readonly width: number
  readonly height: number
  readonly fromPitch?: number | undefined
  readonly toPitch?: number | undefined
}

interface Ends {
  readonly from: Range
  readonly to: Range
  /** The device end whose stream takes the copy. */
  readonly device: DeviceRange
}

const endsOf = (options: CopyOptions): Ends => {
  const from = instance("from", Range, "a DeviceBuffer or a PinnedBuffer", record("options", options).from)
  const to = instance("to", Range, "a DeviceBuffer or a PinnedBuffer", options.to)
  from.assertLive()
  to.assertLive()
  if (to.type !== from.type) throw mustBe("to", `a buffer of ${from.type}`, to.type)
  if (to.context.session !== from.context.session) throw new ArgumentError("to", "must be on the same driver as `from`")
  const device = to instanceof DeviceRange ? to : from
  if (device instanceof DeviceRange) return { from, to, device }
  throw new ArgumentError("to", "must be a DeviceBuffer when `from` is not. Copy between pinned arrays with `set`")
}

const overlapError = () => new ArgumentError("to", "must not overlap `from`. Copy through a temporary buffer")

const command = ({ device, from, to }: Ends, issue: Command["issue"]): Command => ({
  context: device.context,
  accesses: [from.access(false), to.access(true)],
  issue(stream) {
    // The stream has checked its own context only.
    for (const { core } of [from.context, to.context]) if (core !== stream.core) core.health.assertHealthy()
    issue(stream)
  }
})

export const copyCommand = (options: CopyOptions): Command => {
  const ends = endsOf(options)
  const { from, to } = ends
  assertSameLength("to", to.length, from.length)
  const bytes = from.byteLength
  if (from.resource === to.resource && Math.abs(from.raw - to.raw) < bytes) throw overlapError()
  const [source, target] = [from.context.core, to.context.core]
  return command(ends, (stream) => {
    if (bytes === 0) return
    if (!(from instanceof DeviceRange)) stream.enqueue("cuMemcpyHtoDAsync_v2", to.raw, from.raw, bytes, stream.raw)
    else if (!(to instanceof DeviceRange)) stream.enqueue("cuMemcpyDtoHAsync_v2", to.raw, from.raw, bytes, stream.raw)
    else if (source === target) stream.enqueue("cuMemcpyDtoDAsync_v2", to.raw, from.raw, bytes, stream.raw)
    else stream.enqueue("cuMemcpyPeerAsync", to.raw, target.raw, from.raw, source.raw, bytes, stream.raw)
  })
}

export const copy2DCommand = (options: Copy2DOptions): Command => {
  const ends = endsOf(options)
  const { from, to } = ends
  if (from instanceof DeviceRange && to instanceof DeviceRange && from.context.core !== to.context.core) {
    throw new ArgumentError("to", "must be in the same context as `from`. Use `DeviceBuffer.copy` between contexts")
  }
  const size = arrayClasses[from.type].BYTES_PER_ELEMENT
  const maxPitch = Math.floor(INT_MAX / size)
  const width = integer("width", options.width, 0, maxPitch)
  const height = integer("height", options.height)
  const side = (name: "from" | "to", range: Range, given: number | undefined) => {
    const pitch = integer(`${name}Pitch`, given ?? width, width, maxPitch)
    const span = width === 0 || height === 0 ? 0 : (height - 1) * pitch + width
    if (span > range.length) throw mustBe(name, `at least ${span} elements long for this rectangle`, range.length)
    return { pitch: pitch * size, start: range.raw, end: range.raw + span * size, device: range instanceof DeviceRange }
  }
  const source = side("from", from, options.fromPitch)
  const target = side("to", to, options.toPitch)
  if (from.resource === to.resource && source.start < target.end && target.start < source.end) {
    // Rectangles side by side in one matrix interleave without touching.
    const shift = Math.abs(source.start - target.start) % source.pitch
    if (source.pitch !== target.pitch || Math.min(shift, source.pitch - shift) < width * size) throw overlapError()
  }

  const { at, size: structSize } = Struct.CUDA_MEMCPY2D
  const view = new DataView(new ArrayBuffer(structSize))
  view.setUint32(at.srcMemoryType, source.device ? MemoryType.device : MemoryType.host, true)
  writeU64(view, source.device ? at.srcDevice : at.srcHost, source.start)
  writeU64(view, at.srcPitch, source.pitch)
  view.setUint32(at.dstMemoryType, target.device ? MemoryType.device : MemoryType.host, true)
  writeU64(view, target.device ? at.dstDevice : at.dstHost, target.start)
  writeU64(view, at.dstPitch, target.pitch)
  writeU64(view, at.WidthInBytes, width * size)
  writeU64(view, at.Height, height)
  return command(ends, (stream) => {
    if (source.end > source.start) stream.enqueue("cuMemcpy2DAsync_v2", new Uint8Array(view.buffer), stream.raw)
  })
}

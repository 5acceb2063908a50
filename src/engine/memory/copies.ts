/** Commands that copy between device and page-locked buffers. */
import { ArgumentError, PlainError } from "../../errors/thrown.js"
import { instance, INT_MAX, integer, mustBe, record } from "../../errors/validate.js"
import type { Command } from "../stream/Command.js"
import type { StreamImpl } from "../stream/Stream.js"
import { arrayClasses } from "./elements.js"
import { MappedRange } from "./mapped.js"
import { assertSameLength, DeviceRange, Range } from "./ranges.js"
import { type CopyShape, packCopy2D, type Side } from "./shapes.js"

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

/** Pinned memory is copied as the host's, even if it is given as a kernel sees it. */
export const copyEnd = (range: Range): Range => (range instanceof MappedRange ? range.asPinned() : range)

const endsOf = (options: CopyOptions): Ends => {
  const endOf = (name: keyof CopyOptions) => {
    const range = instance(name, Range, "a DeviceBuffer or a PinnedBuffer", record("options", options)[name])
    range.assertLive(name)
    return copyEnd(range)
  }
  const [from, to] = [endOf("from"), endOf("to")]
  if (to.type !== from.type) throw mustBe("to", `a buffer of ${from.type}`, to.type)
  if (to.context.session !== from.context.session) throw new ArgumentError("to", "must be on the same driver as `from`")
  const device = to instanceof DeviceRange ? to : from
  if (device instanceof DeviceRange) return { from, to, device }
  throw new ArgumentError(
    "to",
    "must be in the device's memory when `from` is not. Copy between pinned arrays with `set`"
  )
}

/** Two imports of one allocation are two resources with one `Usage`. */
const isSameMemory = (first: Range, second: Range): boolean => first.usage === second.usage

const overlapError = () => new ArgumentError("to", "must not overlap `from`. Copy through a temporary buffer")

const sideOf = (range: Range, pitch: number): Side => ({
  onDevice: range instanceof DeviceRange,
  address: range.raw,
  pitch
})

const command = ({ device, from, to }: Ends, shape: CopyShape, enqueue: (stream: StreamImpl) => void): Command => {
  const bytes = shape.width * shape.height
  return {
    context: device.context,
    accesses: [from.access(false, "from"), bytes === to.byteLength ? to.overwrite("to") : to.access(true, "to")],
    issue(stream) {
      // The stream has checked its own context only.
      for (const { core } of [from.context, to.context]) if (core !== stream.core) core.health.assertHealthy()
      if (bytes > 0) enqueue(stream)
    },
    toNodes: () => (bytes > 0 ? [{ kind: "copy", shape }] : [])
  }
}

/** A graph copies by address alone, so between two devices it needs the one to reach the other's memory. */
const assertGraphReaches = ({ from, to }: Ends): void => {
  const [source, target] = [from.context.core, to.context.core]
  if (source.device.ordinal === target.device.ordinal) return
  if (from instanceof DeviceRange && !from.isForPeers) {
    const message = "A graph cannot copy from a growable buffer to another device. Copy outside the graph."
    throw new PlainError("UnsupportedOperation", { message })
  }
  if ((target.peers.get(source)?.open ?? 0) > 0) return
  throw new PlainError("UnsupportedOperation", {
    message:
      "A graph can copy between two devices only while the context of `to` has peer access to that of `from`. " +
      "Use `CudaContext.enablePeerAccess`, or copy outside the graph."
  })
}

export const copyCommand = (options: CopyOptions): Command => {
  const ends = endsOf(options)
  const { from, to } = ends
  assertSameLength("to", to.length, from.length)
  const bytes = from.byteLength
  if (isSameMemory(from, to) && Math.abs(from.raw - to.raw) < bytes) throw overlapError()
  const shape = { from: sideOf(from, 0), to: sideOf(to, 0), width: bytes, height: 1 }
  const using = (call: "cuMemcpyHtoDAsync_v2" | "cuMemcpyDtoHAsync_v2" | "cuMemcpyDtoDAsync_v2") =>
    command(ends, shape, (stream) => stream.enqueue(call, to.raw, from.raw, bytes, stream.raw))
  if (!shape.from.onDevice) return using("cuMemcpyHtoDAsync_v2")
  if (!shape.to.onDevice) return using("cuMemcpyDtoHAsync_v2")
  const [source, target] = [from.context.core, to.context.core]
  if (source === target) return using("cuMemcpyDtoDAsync_v2")
  return {
    ...command(ends, shape, (stream) =>
      stream.enqueue("cuMemcpyPeerAsync", to.raw, target.raw, from.raw, source.raw, bytes, stream.raw)
    ),
    // The driver cannot capture `cuMemcpyPeerAsync`.
    forGraph() {
      const plain = using("cuMemcpyDtoDAsync_v2")
      const read = { ...from.access(false, "from"), checkPeerAccess: () => assertGraphReaches(ends) }
      return { ...plain, accesses: plain.accesses.with(0, read) }
    }
  }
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
    return { pitch: pitch * size, start: range.raw, end: range.raw + span * size }
  }
  const source = side("from", from, options.fromPitch)
  const target = side("to", to, options.toPitch)
  if (isSameMemory(from, to) && source.start < target.end && target.start < source.end) {
    // Rectangles side by side in one matrix interleave without touching.
    const shift = Math.abs(source.start - target.start) % source.pitch
    if (source.pitch !== target.pitch || Math.min(shift, source.pitch - shift) < width * size) throw overlapError()
  }

  const shape = { from: sideOf(from, source.pitch), to: sideOf(to, target.pitch), width: width * size, height }
  return command(ends, shape, (stream) => stream.enqueue("cuMemcpy2DAsync_v2", packCopy2D(shape), stream.raw))
}

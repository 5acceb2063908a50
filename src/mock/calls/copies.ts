/** Copies and fills. */
import { Status } from "../../errors/status.js"
import { MemoryType } from "../../native/cuda/constants.js"
import { readU64, Struct } from "../../native/cuda/structs.js"
import type { Allocation } from "../AddressSpace.js"
import { type Machine, viewOf } from "../Machine.js"
import { type Context, hex, refuse, type Usable, type Work } from "../model.js"
import { forbidInCapture, streamOf, submit } from "../queue.js"
import { type Calls, demand } from "./Calls.js"

/** The driver stages an upload of pageable memory up to this size without waiting for the stream. */
const STAGED_BYTES = 65536
const BYTES_PER_MICROSECOND = 25_000
/** How much one step moves, so that a large copy does not keep the event loop. */
const STRIDE = 2 ** 22

interface Shape {
  readonly width: number
  readonly height: number
}

interface Place {
  readonly onHost: boolean
  readonly address: number
  readonly pitch: number
}

type CopyStruct = typeof Struct.CUDA_MEMCPY2D | typeof Struct.CUDA_MEMCPY3D

/** One side of a copy. */
interface End {
  readonly pitch: number
  readonly uses: ReadonlyArray<Usable>
  readonly pageable: boolean
  /** Visits the contiguous parts of `bytes` at an offset from its start. */
  visit(offset: number, bytes: number, visitor: (part: Uint8Array, offset: number) => void): void
}

const onHost = (address: number, pitch = 0): Place => ({ onHost: true, address, pitch })
const onDevice = (address: number, pitch = 0): Place => ({ onHost: false, address, pitch })
const row = (width: number): Shape => ({ width, height: 1 })
const extentOf = ({ height, width }: Shape, pitch: number): number => (height - 1) * pitch + width

const deviceRange = (machine: Machine, address: number, bytes: number): Allocation => {
  const allocation = machine.memory.named(address)
  if (allocation === undefined) {
    return refuse(Status.INVALID_VALUE, `${hex(address)} is ${machine.memory.describe(address)}`)
  }
  if (allocation.freed) {
    machine.reject("use after release", Status.INVALID_VALUE, `was given ${allocation.description} after its free`)
  }
  if (address + bytes > allocation.base + allocation.bytes) {
    refuse(Status.INVALID_VALUE, `${bytes} bytes at ${hex(address)} do not fit in ${allocation.description}`)
  }
  return allocation
}

const deviceEnd = (machine: Machine, { address, pitch }: Place, extent: number): End => {
  const allocation = deviceRange(machine, address, extent)
  return {
    pitch,
    uses: [allocation],
    pageable: false,
    visit: (offset, bytes, visitor) => allocation.visit(address + offset, bytes, visitor)
  }
}

const hostEnd = (machine: Machine, { address, pitch }: Place, extent: number): End => {
  const { call } = machine
  machine.hostBytes(address, extent)
  const uses = [...machine.registrations.values()].filter(
    (pinned) => address < pinned.address + pinned.bytes && pinned.address < address + extent
  )
  const pinned = uses[0]
  if (pinned !== undefined) {
    const inside = pinned.address <= address && address + extent <= pinned.address + pinned.bytes
    demand(inside, "the host range is only partly page-locked")
  }
  let lost = false
  return {
    pitch,
    uses,
    pageable: pinned === undefined,
    visit(offset, bytes, visitor) {
      const found = machine.host.find(address + offset, bytes)
      if (typeof found !== "string") return visitor(found, 0)
      if (!lost) machine.violate("host memory lost", `the stream reached a ${call} whose host memory ${found}`)
      lost = true
    }
  }
}

/** Reads pageable memory now, as the driver does. */
const staged = (machine: Machine, { address, pitch }: Place, extent: number): End => {
  const copy = machine.hostBytes(address, extent).slice()
  return {
    pitch,
    uses: [],
    pageable: true,
    visit: (offset, bytes, visitor) => visitor(copy.subarray(offset, offset + bytes), 0)
  }
}

/** Work that handles each row in pieces, a bounded amount in each step. */
const inPieces = (
  { height, width }: Shape,
  details: Pick<Work, "kind" | "description" | "uses">,
  stride: number,
  handle: (row: number, column: number, bytes: number) => void
): Work => ({
  ...details,
  cost: 1 + (width * height) / BYTES_PER_MICROSECOND,
  start: () => {
    let done = 0
    return () => {
      const end = Math.min(width * height, done + stride)
      while (done < end) {
        const column = done % width
        const bytes = Math.min(width - column, end - done)
        handle((done - column) / width, column, bytes)
        done += bytes
      }
      return done === width * height
    }
  }
})

const endAt = (machine: Machine, place: Place, shape: Shape): End =>
  (place.onHost ? hostEnd : deviceEnd)(machine, place, extentOf(shape, place.pitch))

const copyWork = (machine: Machine, target: End, source: End, shape: Shape): Work => {
  const details = { kind: "copy", description: machine.call, uses: [...target.uses, ...source.uses] } as const
  return inPieces(shape, details, STRIDE, (y, x, bytes) =>
    source.visit(y * source.pitch + x, bytes, (part, at) =>
      target.visit(y * target.pitch + x + at, part.length, (into, skip) =>
        into.set(part.subarray(skip, skip + into.length))
      )
    )
  )
}

/** Reads the fields that the driver's two structs for a copy have in common. */
const readCopy = ({ at, size }: CopyStruct, parameters: Uint8Array, { device }: Context) => {
  demand(parameters.length >= size)
  const view = viewOf(parameters)
  const shape = { width: readU64(view, at.WidthInBytes), height: readU64(view, at.Height) }
  const place = (side: "src" | "dst"): Place => {
    const type = view.getInt32(at[`${side}MemoryType`], true)
    const pitch = readU64(view, at[`${side}Pitch`])
    demand(type === MemoryType.host || type === MemoryType.device)
    demand(
      shape.height <= 1 || (pitch >= shape.width && pitch <= device.attributes.maxPitch),
      "a pitch is out of range"
    )
    return type === MemoryType.host
      ? onHost(readU64(view, at[`${side}Host`]), pitch)
      : onDevice(readU64(view, at[`${side}Device`]), pitch)
  }
  return { to: place("dst"), from: place("src"), shape }
}

/** The work of a graph's copy node. */
export const copyNodeWork = (machine: Machine, parameters: Uint8Array, context: Context): Work => {
  const { from, shape, to } = readCopy(Struct.CUDA_MEMCPY3D, parameters, context)
  demand(shape.width * shape.height > 0 && readU64(viewOf(parameters), Struct.CUDA_MEMCPY3D.at.Depth) === 1)
  return copyWork(machine, endAt(machine, to, shape), endAt(machine, from, shape), shape)
}

const copy = (machine: Machine, streamHandle: number, to: Place, from: Place, shape: Shape): void => {
  const stream = streamOf(machine, streamHandle)
  if (shape.width * shape.height === 0) return
  const target = endAt(machine, to, shape)
  let source = endAt(machine, from, shape)
  const immediate = stream.capture === undefined
  if (immediate && source.pageable) source = staged(machine, from, extentOf(shape, from.pitch))
  const waits = immediate && (target.pageable || (source.pageable && shape.width * shape.height > STAGED_BYTES))
  if (waits && stream.depth > 0) machine.blocks("a copy of pageable memory waits for the work ahead of it")

  const mark = submit(machine, stream, copyWork(machine, target, source, shape))
  if (mark === undefined || !target.pageable) return
  if (machine.thread !== machine.main) {
    machine.delay = machine.scheduler.until(() => mark.done)
  } else {
    machine.scheduler.drain()
    machine.healthy(stream.context.device)
  }
}

/** `shape.width` counts elements of `size` bytes. */
const fillWork = (machine: Machine, to: Place, size: number, value: number, shape: Shape): Work => {
  const word = value * (0xffffffff / (256 ** size - 1))
  const bytes = { width: shape.width * size, height: shape.height }
  demand(shape.height <= 1 || to.pitch >= bytes.width, "the pitch is less than the width")
  demand(to.address % size === 0 && to.pitch % size === 0, `the address is not a multiple of ${size}`)
  const allocation = deviceRange(machine, to.address, extentOf(bytes, to.pitch))
  const details = { kind: "fill", description: machine.call, uses: [allocation] } as const
  // A whole row at a time, since filling all of an untouched allocation costs nothing.
  return inPieces(bytes, details, Math.ceil(STRIDE / bytes.width) * bytes.width, (y, x, length) =>
    allocation.fill(to.address + y * to.pitch + x, length, word)
  )
}

/** The work of a graph's fill node. */
export const fillNodeWork = (machine: Machine, parameters: Uint8Array): Work => {
  const { at, size } = Struct.CUDA_MEMSET_NODE_PARAMS
  demand(parameters.length >= size)
  const view = viewOf(parameters)
  const shape = { width: readU64(view, at.width), height: readU64(view, at.height) }
  const [elementSize, value] = [view.getUint32(at.elementSize, true), view.getUint32(at.value, true)]
  demand([1, 2, 4].includes(elementSize) && value < 256 ** elementSize && shape.width * shape.height > 0)
  return fillWork(machine, onDevice(readU64(view, at.dst), readU64(view, at.pitch)), elementSize, value, shape)
}

const fill = (machine: Machine, streamHandle: number, to: Place, size: number, value: number, shape: Shape): void => {
  const stream = streamOf(machine, streamHandle)
  if (shape.width * shape.height > 0) submit(machine, stream, fillWork(machine, to, size, value, shape))
}

export const copyCalls = {
  cuMemcpyHtoDAsync_v2(machine, to, from, bytes, stream) {
    copy(machine, stream, onDevice(to), onHost(from), row(bytes))
  },
  cuMemcpyDtoHAsync_v2(machine, to, from, bytes, stream) {
    copy(machine, stream, onHost(to), onDevice(from), row(bytes))
  },
  cuMemcpyDtoDAsync_v2(machine, to, from, bytes, stream) {
    copy(machine, stream, onDevice(to), onDevice(from), row(bytes))
  },
  cuMemcpyPeerAsync(machine, to, toContext, from, fromContext, bytes, stream) {
    machine.working(toContext)
    machine.working(fromContext)
    forbidInCapture(streamOf(machine, stream))
    copy(machine, stream, onDevice(to), onDevice(from), row(bytes))
  },
  cuMemcpy2DAsync_v2(machine, parameters, stream) {
    const { from, shape, to } = readCopy(Struct.CUDA_MEMCPY2D, parameters, streamOf(machine, stream).context)
    copy(machine, stream, to, from, shape)
  },
  cuMemsetD8Async(machine, address, value, count, stream) {
    fill(machine, stream, onDevice(address), 1, value, row(count))
  },
  cuMemsetD16Async(machine, address, value, count, stream) {
    fill(machine, stream, onDevice(address), 2, value, row(count))
  },
  cuMemsetD32Async(machine, address, value, count, stream) {
    fill(machine, stream, onDevice(address), 4, value, row(count))
  },
  cuMemsetD2D32Async(machine, address, pitch, value, width, height, stream) {
    fill(machine, stream, onDevice(address, pitch), 4, value, { width, height })
  }
} satisfies Partial<Calls>

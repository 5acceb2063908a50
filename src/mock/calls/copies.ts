/** Copies and fills. */
import { Status } from "../../errors/status.js"
import { MemoryType } from "../../native/cuda/constants.js"
import { readU64, Struct } from "../../native/cuda/structs.js"
import type { Allocation } from "../AddressSpace.js"
import { type Machine, viewOf } from "../Machine.js"
import { hex, refuse, type Usable, type Work } from "../model.js"
import { streamOf, submit } from "../queue.js"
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

const copy = (machine: Machine, streamHandle: number, to: Place, from: Place, shape: Shape): void => {
  const stream = streamOf(machine, streamHandle)
  if (shape.width * shape.height === 0) return
  const endAt = (place: Place) => (place.onHost ? hostEnd : deviceEnd)(machine, place, extentOf(shape, place.pitch))
  const target = endAt(to)
  let source = endAt(from)
  const immediate = stream.capture === undefined
  if (immediate && source.pageable) source = staged(machine, from, extentOf(shape, from.pitch))
  const waits = immediate && (target.pageable || (source.pageable && shape.width * shape.height > STAGED_BYTES))
  if (waits && stream.depth > 0) machine.blocks("a copy of pageable memory waits for the work ahead of it")

  const details = { kind: "copy", description: machine.call, uses: [...target.uses, ...source.uses] } as const
  const work = inPieces(shape, details, STRIDE, (y, x, bytes) =>
    source.visit(y * source.pitch + x, bytes, (part, at) =>
      target.visit(y * target.pitch + x + at, part.length, (into, skip) =>
        into.set(part.subarray(skip, skip + into.length))
      )
    )
  )
  const mark = submit(machine, stream, work)
  if (mark === undefined || !target.pageable) return
  if (machine.thread !== machine.main) {
    machine.delay = machine.scheduler.until(() => mark.done)
  } else {
    machine.scheduler.drain()
    machine.healthy(stream.context.device)
  }
}

/** `word` is the value repeated to 32 bits, and `shape.width` counts elements of `size` bytes. */
const fill = (machine: Machine, streamHandle: number, to: Place, size: number, word: number, shape: Shape): void => {
  const stream = streamOf(machine, streamHandle)
  const bytes = { width: shape.width * size, height: shape.height }
  if (bytes.width * bytes.height === 0) return
  demand(to.address % size === 0 && to.pitch % size === 0, `the address is not a multiple of ${size}`)
  const allocation = deviceRange(machine, to.address, extentOf(bytes, to.pitch))
  const details = { kind: "fill", description: machine.call, uses: [allocation] } as const
  // A whole row at a time, since filling all of an untouched allocation costs nothing.
  const work = inPieces(bytes, details, Math.ceil(STRIDE / bytes.width) * bytes.width, (y, x, length) =>
    allocation.fill(to.address + y * to.pitch + x, length, word)
  )
  submit(machine, stream, work)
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
    copy(machine, stream, onDevice(to), onDevice(from), row(bytes))
  },
  cuMemcpy2DAsync_v2(machine, parameters, stream) {
    const { at, size } = Struct.CUDA_MEMCPY2D
    demand(parameters.length >= size)
    const view = viewOf(parameters)
    const shape = { width: readU64(view, at.WidthInBytes), height: readU64(view, at.Height) }
    const { maxPitch } = streamOf(machine, stream).context.device.attributes
    const place = (side: "src" | "dst"): Place => {
      const type = view.getInt32(at[`${side}MemoryType`], true)
      const pitch = readU64(view, at[`${side}Pitch`])
      demand(type === MemoryType.host || type === MemoryType.device)
      demand(shape.height <= 1 || (pitch >= shape.width && pitch <= maxPitch), "a pitch is out of range")
      return type === MemoryType.host
        ? onHost(readU64(view, at[`${side}Host`]), pitch)
        : onDevice(readU64(view, at[`${side}Device`]), pitch)
    }
    copy(machine, stream, place("dst"), place("src"), shape)
  },
  cuMemsetD8Async(machine, address, value, count, stream) {
    fill(machine, stream, onDevice(address), 1, value * 0x01010101, row(count))
  },
  cuMemsetD16Async(machine, address, value, count, stream) {
    fill(machine, stream, onDevice(address), 2, value * 0x00010001, row(count))
  },
  cuMemsetD32Async(machine, address, value, count, stream) {
    fill(machine, stream, onDevice(address), 4, value, row(count))
  },
  cuMemsetD2D32Async(machine, address, pitch, value, width, height, stream) {
    demand(height <= 1 || pitch >= 4 * width, "the pitch is less than the width")
    fill(machine, stream, onDevice(address, pitch), 4, value, { width, height })
  }
} satisfies Partial<Calls>

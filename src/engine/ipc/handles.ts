/**
 * The plain values that stand for an exported buffer or event, and the checks on one that arrives. The driver trusts the
 * bytes of its handles, so a checksum keeps damaged ones from it.
 */
import { createHash } from "node:crypto"
import { ArgumentError } from "../../errors/thrown.js"
import { mustBe, show } from "../../errors/validate.js"
import { IPC_HANDLE_BYTES } from "../../native/cuda/signatures.js"
import { arrayClasses } from "../memory/elements.js"
import type { ElementType } from "../memory/types.js"

/** What another process needs to import a buffer. It is plain data: send it whole, as JSON or by `process.send`. */
export interface BufferHandle<out T extends ElementType = ElementType> {
  readonly _tag: "BufferHandle"
  /** The format of the handle. An import refuses one that it does not know. */
  readonly version: number
  /** The type of the buffer's elements. */
  readonly type: T
  /** In elements. */
  readonly length: number
  /** Opaque. */
  readonly data: string
}

/** What another process needs to import an event. It is plain data, as a `BufferHandle` is. */
export interface EventHandle {
  readonly _tag: "EventHandle"
  /** The format of the handle. An import refuses one that it does not know. */
  readonly version: number
  /** Opaque. */
  readonly data: string
}

/** What is exported, and where an importer can see whether it still exists. */
export interface Origin {
  readonly pid: number
  /** The device's UUID. */
  readonly device: string
  /** The driver's handle of the exporter's `ExportTable`. */
  readonly table: Uint8Array
  readonly slot: number
  /** What that slot of the table holds until the release. */
  readonly token: number
  /** The driver's handle of the allocation or the event. */
  readonly driverHandle: Uint8Array
}

/** A typed part of an exported allocation. */
export interface ExportedRange {
  readonly origin: Origin
  /** The size of the whole allocation. */
  readonly allocationBytes: number
  /** In bytes. */
  readonly offset: number
  readonly type: ElementType
  readonly length: number
}

const VERSION = 1

const CHECKSUM_DIGITS = 16

const exporters = { BufferHandle: "Ipc.exportBuffer", EventHandle: "Ipc.exportEvent" } as const

type Tag = keyof typeof exporters

/** A handle as it arrives. Nothing but its `_tag`, its version and the type of `data` has been checked. */
type Unchecked = Pick<EventHandle, "data"> & {
  readonly _tag: Tag
  readonly type?: unknown
  readonly length?: unknown
}

type Described = Omit<Unchecked, "data">

const encodeBytes = (bytes: Uint8Array): string => Buffer.from(bytes).toString("base64url")

/** It covers the handle's readable fields too. */
const checksumOf = ({ _tag, length, type }: Described, words: ReadonlyArray<string | number>): string =>
  createHash("sha256")
    .update([_tag, type, length, ...words].join("."))
    .digest("hex")
    .slice(0, CHECKSUM_DIGITS)

/** `data` is words between dots: the origin, then any sizes, then the checksum. */
const encode = (described: Described, origin: Origin, sizes: ReadonlyArray<number>): string => {
  const { device, driverHandle, pid, slot, table, token } = origin
  const words = [pid, device, encodeBytes(table), slot, token, encodeBytes(driverHandle), ...sizes]
  return [...words, checksumOf(described, words)].join(".")
}

export const writeBufferHandle = ({ allocationBytes, length, offset, origin, type }: ExportedRange): BufferHandle => {
  const described = { _tag: "BufferHandle", version: VERSION, type, length } as const
  return { ...described, data: encode(described, origin, [allocationBytes, offset]) }
}

export const writeEventHandle = (origin: Origin): EventHandle => {
  const described = { _tag: "EventHandle", version: VERSION } as const
  return { ...described, data: encode(described, origin, []) }
}

const damaged = (tag: Tag, how: string): ArgumentError =>
  new ArgumentError(
    "handle",
    `is damaged: ${how}. Pass what \`${exporters[tag]}\` gave, whole and unchanged` +
      (tag === "BufferHandle" ? ". For a part or another type, slice or reinterpret the imported buffer" : "")
  )

const checkShape = (tag: Tag, handle: unknown): Unchecked => {
  const { _tag, data, length, type, version } = Object(handle) as Readonly<Record<string, unknown>>
  if (_tag !== tag) {
    const advice = typeof handle === "string" ? " (parse it, if it is JSON)" : ""
    throw mustBe("handle", `what \`${exporters[tag]}\` gave${advice}`, handle)
  }
  if (typeof version !== "number") throw damaged(tag, `its version is ${show(version)}`)
  if (version !== VERSION) {
    const cure = "Use the same version of effect-cuda in both processes"
    throw new ArgumentError("handle", `has format ${version}, and this process reads format ${VERSION}. ${cure}`)
  }
  if (typeof data !== "string") throw damaged(tag, `its data is ${show(data)}`)
  return tag === "BufferHandle" ? { _tag: tag, data, type, length } : { _tag: tag, data }
}

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0

const isElementType = (value: unknown): value is ElementType =>
  typeof value === "string" && Object.hasOwn(arrayClasses, value)

const decode = (handle: Unchecked): { readonly origin: Origin; readonly sizes: ReadonlyArray<number> } => {
  const words = handle.data.split(".")
  const checksum = words.pop()
  if (checksum !== checksumOf(handle, words)) throw damaged(handle._tag, "it does not match its checksum")

  const count = (word: string | undefined): number => {
    if (isCount(Number(word))) return Number(word)
    throw damaged(handle._tag, `it has ${show(word)} in place of a number`)
  }
  const driverBytes = (word = ""): Uint8Array => {
    // A `Buffer` may be a view of a large pool, all of which would be copied to the driver thread.
    const bytes = new Uint8Array(Buffer.from(word, "base64url"))
    if (bytes.length === IPC_HANDLE_BYTES) return bytes
    throw damaged(handle._tag, `a driver's handle in it has ${bytes.length} bytes`)
  }
  const [pid, device = "", table, slot, token, driverHandle, ...sizes] = words
  const origin = {
    pid: count(pid),
    device,
    table: driverBytes(table),
    slot: count(slot),
    token: count(token),
    driverHandle: driverBytes(driverHandle)
  }
  return { origin, sizes: sizes.map(count) }
}

/** Checks a value that may have come from anywhere. */
export const readBufferHandle = (value: unknown): ExportedRange => {
  const handle = checkShape("BufferHandle", value)
  const { _tag, length, type } = handle
  if (!isElementType(type)) throw damaged(_tag, `its type is ${show(type)}`)
  if (!isCount(length)) throw damaged(_tag, `its length is ${show(length)}`)
  const { origin, sizes } = decode(handle)
  const [allocationBytes = 0, offset = 0] = sizes
  const size = arrayClasses[type].BYTES_PER_ELEMENT
  if (offset % size !== 0 || offset + length * size > allocationBytes) {
    throw damaged(_tag, `${length} elements of ${type} at byte ${offset} do not fit its ${allocationBytes} bytes`)
  }
  return { origin, allocationBytes, offset, type, length }
}

/** Checks a value that may have come from anywhere. */
export const readEventHandle = (value: unknown): Origin => decode(checkShape("EventHandle", value)).origin

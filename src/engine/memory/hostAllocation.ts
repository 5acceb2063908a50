/** What the two kinds of page-locked memory share: pages, and the errors for a host that has run out. */
import { describeCall } from "../../errors/classify.js"
import { Status } from "../../errors/status.js"
import { CallError, PlainError } from "../../errors/thrown.js"
import type { CallName } from "../../native/cuda/signatures.js"
import type { Core } from "../context/Core.js"
import { arrayClasses } from "./elements.js"
import type { ElementType, HostArray } from "./types.js"

/** Two registrations may not share a page. Some arm64 kernels use 64 KiB pages. */
export const PAGE = process.arch === "x64" ? 4096 : 65_536

/** The size of the whole pages that hold this many bytes. It is never 0. */
export const inPages = (bytes: number): number => Math.max(1, Math.ceil(bytes / PAGE)) * PAGE

/** The distance from an address to the start of a page. */
export const toPageStart = (address: number): number => (PAGE - (address % PAGE)) % PAGE

/** The statuses with which a system says that it never locks memory that the driver did not allocate. */
export const refusesRegistration = (status: number): boolean =>
  status === Status.NOT_SUPPORTED || status === Status.NOT_PERMITTED || status === Status.OPERATING_SYSTEM

export const hostOutOfMemory = (requestedBytes: number, reason: string): PlainError =>
  new PlainError("OutOfMemory", {
    requestedBytes,
    message: `The host cannot allocate an array of ${requestedBytes} bytes (${reason}). Work in slices.`
  })

/** Runs `make`, which allocates JavaScript memory. */
export const allocateOnHost = <A>(requestedBytes: number, make: () => A): A => {
  try {
    return make()
  } catch (error) {
    throw error instanceof RangeError ? hostOutOfMemory(requestedBytes, error.message) : error
  }
}

/** Below this size, zeroing costs less than avoiding it. Above the other, the system gives zeroed pages anyway. */
const UNZEROED_BYTES = { least: 16 * 1024, most: 32 * 2 ** 20 }

/** An array that may hold anything, even other data of this process. Fill all of it before anyone sees it. */
export const arrayToFill = (type: ElementType, length: number): HostArray => {
  const ArrayClass = arrayClasses[type]
  const bytes = length * ArrayClass.BYTES_PER_ELEMENT
  return allocateOnHost(bytes, () => {
    if (bytes < UNZEROED_BYTES.least || bytes > UNZEROED_BYTES.most) return new ArrayClass(length)
    const { buffer, byteOffset } = Buffer.allocUnsafeSlow(bytes)
    return new ArrayClass(buffer, byteOffset, length)
  })
}

/** Checks a call that locks pages. When it runs out of memory, it is the host's and not the device's. */
export const checkLocked = ({ calls }: Core, call: CallName, status: number, requestedBytes: number): void => {
  if (status !== Status.OUT_OF_MEMORY) return calls.check(call, status)
  const error = new CallError(call, status, `${requestedBytes} bytes of host memory could not be page-locked`)
  const details = describeCall(error, "Release pinned buffers, or free some of the host's memory.")
  throw new PlainError("OutOfMemory", { ...details, requestedBytes })
}

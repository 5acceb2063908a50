/** Device memory that other native code owns. */
import { Status } from "../../errors/status.js"
import { ArgumentError } from "../../errors/thrown.js"
import { address } from "../../errors/validate.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"
import { Allocation } from "./Allocation.js"
import { bytesPerElement } from "./elements.js"
import { borrowedMemory } from "./freeStrategies.js"
import { byteLengthOf } from "./ranges.js"
import type { ElementType } from "./types.js"

const assertOnDevice = ({ calls }: Core, argument: string, byte: number): void => {
  const status = calls.statusInContext("cuMemGetAddressRange_v2", [[0], [0], byte])
  if (status === Status.NOT_FOUND || status === Status.INVALID_VALUE) {
    throw new ArgumentError(argument, "reaches outside device memory. Check the pointer and the length in elements")
  }
  calls.check("cuMemGetAddressRange_v2", status)
}

export function* borrowMemory(
  context: ContextImpl,
  pointer: bigint,
  type: ElementType,
  length: number
): Task<Allocation> {
  const bytes = byteLengthOf(type, length)
  const raw = address("pointer", pointer, bytes === 0 ? 0n : 1n)
  if (raw % bytesPerElement(type) !== 0) throw new ArgumentError("pointer", `is not aligned for ${type}`)
  yield* context.ready()
  if (bytes > 0) {
    assertOnDevice(context.core, "pointer", raw)
    assertOnDevice(context.core, "length", raw + bytes - 1)
  }
  return new Allocation(context, raw, bytes, borrowedMemory)
}

/** Makes the memory and the events that the driver can export, each with the driver's handle for it. */
import { describeCall } from "../../errors/classify.js"
import { Status } from "../../errors/status.js"
import { CallError, PlainError } from "../../errors/thrown.js"
import { EventFlag } from "../../native/cuda/constants.js"
import { IPC_HANDLE_BYTES } from "../../native/cuda/signatures.js"
import type { Core } from "../context/Core.js"
import type { Task } from "../scheduling/task.js"

export interface ExportableMemory {
  readonly address: number
  readonly driverHandle: Uint8Array
}

export interface ExportableEvent {
  readonly raw: number
  readonly driverHandle: Uint8Array
}

const releaseCalls = { cuIpcGetMemHandle: "cuMemFree_v2", cuIpcGetEventHandle: "cuEventDestroy_v2" } as const

/** The driver's handle for something that was just made. If there is none, the thing is released. */
function* handleOrRelease({ calls }: Core, name: keyof typeof releaseCalls, raw: number): Task<Uint8Array> {
  const driverHandle = new Uint8Array(IPC_HANDLE_BYTES)
  const status = yield* calls.slowStatus(name, [driverHandle, raw])
  if (status !== Status.SUCCESS) yield* calls.slowStatus(releaseCalls[name], [raw])
  if (status === Status.NOT_SUPPORTED) {
    const advice = "This system cannot share between processes. Do without `Ipc.shareable`, and send the data itself."
    throw new PlainError("UnsupportedOperation", describeCall(new CallError(name, status), advice))
  }
  calls.check(name, status)
  return driverHandle
}

/** The driver exports no memory of a pool, so this is a plain allocation. */
export function* allocateExportable(core: Core, bytes: number): Task<ExportableMemory> {
  const address = yield* core.allocator.obtain("cuMemAlloc_v2", bytes, (out) => [out, bytes])
  return { address, driverHandle: yield* handleOrRelease(core, "cuIpcGetMemHandle", address) }
}

/** An interprocess event needs memory that other processes can map, so it is made on the driver thread. */
export function* createExportableEvent(core: Core): Task<ExportableEvent> {
  const raw = yield* core.calls.readSlow("cuEventCreate", EventFlag.interprocess | EventFlag.disableTiming)
  return { raw, driverHandle: yield* handleOrRelease(core, "cuIpcGetEventHandle", raw) }
}

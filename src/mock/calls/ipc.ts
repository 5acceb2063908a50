/** Memory and events that are shared with other machines. */
import { Status } from "../../errors/status.js"
import { IpcMemoryFlag } from "../../native/cuda/constants.js"
import { IPC_HANDLE_BYTES } from "../../native/cuda/signatures.js"
import { Allocation } from "../AddressSpace.js"
import { type Export, exporterOf, findExport, handleFor } from "../exports.js"
import type { Machine } from "../Machine.js"
import { type Context, hex, refuse } from "../model.js"
import { type Calls, demand } from "./Calls.js"
import { freeNow } from "./memory.js"
import { addEvent } from "./streams.js"

const exportOfAnother = (machine: Machine, driverHandle: Uint8Array, statusIfUnknown: number): Export => {
  const found = findExport(driverHandle) ?? refuse(statusIfUnknown)
  return found.machine === machine ? refuse(Status.INVALID_CONTEXT) : found
}

/** Of the contexts of one device, only one can have a given process's memory open. */
const hasRival = (machine: Machine, context: Context, exporter: Machine): boolean =>
  Array.from(machine.memory.live).some(
    (other) => exporterOf(other) === exporter && other.device === context.device && !other.visibleTo(context)
  )

export const ipcCalls = {
  cuIpcGetMemHandle(machine, driverHandle, address) {
    machine.working()
    demand(driverHandle.length >= IPC_HANDLE_BYTES)
    const allocation = machine.memory.named(address)
    if (allocation?.owner.kind !== "plain" || allocation.freed) return refuse(Status.INVALID_VALUE)
    driverHandle.set(handleFor(machine, allocation))
  },
  // A context that opens a handle again gets the same address, and must close it as many times.
  cuIpcOpenMemHandle_v2(machine, address, { reserved }, flags) {
    const context = machine.working()
    demand(flags <= IpcMemoryFlag.lazyEnablePeerAccess)
    const { imports, machine: exporter, subject: source } = exportOfAnother(machine, reserved, Status.INVALID_VALUE)
    if (!(source instanceof Allocation)) return refuse(Status.INVALID_HANDLE)
    for (const { base, owner } of imports.keys()) {
      if (owner.kind !== "imported" || owner.context !== context) continue
      owner.opens++
      return void (address[0] = base)
    }
    if (exporter.hasExited || hasRival(machine, context, exporter)) refuse(Status.INVALID_HANDLE)
    const imported = machine.memory.allocate(source.bytes, { kind: "imported", context, source, opens: 1 })
    imports.set(imported, machine)
    address[0] = imported.base
  },
  cuIpcCloseMemHandle(machine, address) {
    machine.working()
    const allocation = machine.memory.named(address)
    if (allocation?.owner.kind !== "imported" || allocation.base !== address) {
      const what = `was given ${hex(address)}, which is not imported`
      return machine.reject("use after release", Status.INVALID_VALUE, what)
    }
    if (--allocation.owner.opens === 0) freeNow(machine, allocation)
  },

  cuIpcGetEventHandle(machine, driverHandle, handle) {
    const event = machine.get("event", handle)
    demand(driverHandle.length >= IPC_HANDLE_BYTES)
    if (event.shared === undefined) refuse(Status.INVALID_HANDLE)
    driverHandle.set(handleFor(machine, event))
  },
  // The driver opens an event even if its exporter has destroyed it, or has exited.
  cuIpcOpenEventHandle(machine, handle, { reserved }) {
    const context = machine.working()
    const { subject } = exportOfAnother(machine, reserved, Status.MAP_FAILED)
    if (subject instanceof Allocation) return refuse(Status.INVALID_HANDLE)
    handle[0] = addEvent(machine, { context, timed: false, shared: subject.shared })
  }
} satisfies Partial<Calls>

/** Opens what another process has exported, once that is known to exist. */
import { describeCall } from "../../errors/classify.js"
import { Status } from "../../errors/status.js"
import { ArgumentError, CallError, PlainError } from "../../errors/thrown.js"
import { IpcMemoryFlag } from "../../native/cuda/constants.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { cleanUp } from "../failedReleases.js"
import { download } from "../memory/hostCopy.js"
import { DeviceRange } from "../memory/ranges.js"
import type { Resource, ResourceKind } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import type { Route } from "../stream/Route.js"
import { SLOT_BYTES, SLOTS, TABLE_BYTES } from "./ExportTable.js"
import type { Origin } from "./handles.js"
import { ImportedAllocation, importsFrom } from "./ImportedAllocation.js"

/** What is being imported. */
export interface Wanted {
  readonly kind: Extract<ResourceKind, "device buffer" | "event">
  readonly origin: Origin
}

/** What the driver answers when a sound handle names nothing. */
const goneStatuses = new Set<number>([Status.INVALID_VALUE, Status.INVALID_HANDLE, Status.MAP_FAILED])

const CURE = "Keep it in an open scope there for as long as it is imported, and send a new handle."

const hasRivalContext = (core: Core, { device, pid }: Origin): boolean =>
  Array.from(core.session.cores).some(
    (other) => other !== core && other.device.uuid === device && importsFrom(other, pid)
  )

/** Checks the status of a call that opens a handle. */
export const checkOpened = (
  core: Core,
  { kind, origin }: Wanted,
  name: "cuIpcOpenEventHandle" | "cuIpcOpenMemHandle_v2",
  status: number
): void => {
  if (status === Status.INVALID_CONTEXT && origin.pid === process.pid) {
    const cure = `Use the ${kind} itself here, and import it only in another process (on the mock, another MockDriver Layer)`
    throw new ArgumentError("handle", `was exported by this process, which the driver does not let import it. ${cure}`)
  }
  if (!goneStatuses.has(status)) return core.calls.check(name, status)
  if (status === Status.INVALID_HANDLE && hasRivalContext(core, origin)) {
    const advice =
      `Another context of this device has imported from process ${origin.pid}, and the driver allows only one. ` +
      "Import in that context, and use `DeviceBuffer.copy` to reach this one."
    throw new PlainError("UnsupportedOperation", describeCall(new CallError(name, status), advice))
  }
  const why = `its exporter, process ${origin.pid}, has ended, has closed its context, or is out of this one's reach`
  const message = `This ${kind} cannot be imported: ${why}. ${CURE}`
  throw new PlainError("ResourceReleased", {
    ...describeCall(new CallError(name, status), ""),
    resource: kind,
    message
  })
}

/** Maps an allocation of the exporter's. */
export function* openMemory(
  context: ContextImpl,
  wanted: Wanted,
  driverHandle: Uint8Array,
  bytes: number
): Task<ImportedAllocation> {
  const { core } = context
  const name = "cuIpcOpenMemHandle_v2"
  const address: Out = [0]
  const flags = IpcMemoryFlag.lazyEnablePeerAccess
  checkOpened(core, wanted, name, yield* core.calls.slowStatus(name, [address, { reserved: driverHandle }, flags]))
  return new ImportedAllocation(context, address[0], bytes, wanted.origin.pid)
}

function* assertStillExported(
  route: Route | undefined,
  table: ImportedAllocation,
  { kind, origin }: Wanted
): Task<void> {
  const slot = new DeviceRange(table.context, table, table.address + origin.slot * SLOT_BYTES, "u32", 1)
  const [token] = (yield* download(route, slot, undefined)) as Uint32Array
  if (token === origin.token) return
  const message = `This ${kind} cannot be imported: its exporter, process ${origin.pid}, has released it. ${CURE}`
  throw new PlainError("ResourceReleased", { resource: kind, message })
}

/**
 * Runs `open` if the export is on the context's device, and exists both before and after. The exporter's table is mapped
 * afresh each time, since a mapping that was kept would outlast the exporter and hide its end. Unmapping waits for running
 * kernels.
 */
export function* openIfExported<A extends Resource>(
  context: ContextImpl,
  route: Route | undefined,
  wanted: Wanted,
  open: Task<A>
): Task<A> {
  const { origin } = wanted
  const { backend } = context.core
  yield* context.ready()
  if (origin.device !== context.device.uuid) {
    const problem = `is for the device ${origin.device}, and the context is on ${context.device.uuid}`
    throw new ArgumentError("handle", `${problem}. Import it in a context of the device with that \`uuid\``)
  }
  if (origin.slot >= SLOTS) throw new ArgumentError("handle", "is damaged. Pass it whole and unchanged")

  function* close(resource: Resource | undefined): Task<void> {
    const closing = resource?.release()
    if (resource !== undefined && closing !== undefined) yield* cleanUp(backend, resource.kind, closing.join())
  }
  const table = yield* openMemory(context, wanted, origin.table, TABLE_BYTES)
  let opened: A | undefined
  try {
    yield* assertStillExported(route, table, wanted)
    opened = yield* open
    // If it was released in between, the handle may have opened whatever took its place.
    yield* assertStillExported(route, table, wanted)
    return opened
  } catch (error) {
    yield* close(opened)
    throw error
  } finally {
    yield* close(table)
  }
}

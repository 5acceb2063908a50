/** Device memory that other processes can import, and the two ends of sharing a part of it. */
import { ArgumentError } from "../../errors/thrown.js"
import type { ContextImpl } from "../context/Context.js"
import { Allocation, type FreeStrategy } from "../memory/Allocation.js"
import { plainMemory } from "../memory/freeStrategies.js"
import type { DeviceRange } from "../memory/ranges.js"
import type { Task } from "../scheduling/task.js"
import { Prerequisites } from "../stream/Prerequisites.js"
import type { Route } from "../stream/Route.js"
import type { Usage } from "../stream/Usage.js"
import { allocateExportable, type ExportableMemory } from "./driverHandles.js"
import type { Entry } from "./ExportTable.js"
import { type BufferHandle, type ExportedRange, writeBufferHandle } from "./handles.js"
import { ImportedAllocation } from "./ImportedAllocation.js"
import { openIfExported, openMemory, type Wanted } from "./imports.js"

/** Its handles stop working before its memory can go to anything else. */
const shareableMemory = (entry: Entry): FreeStrategy => ({
  ...plainMemory,
  *free(allocation) {
    yield* allocation.core.allocator.exportTable.remove(entry)
    yield* plainMemory.free(allocation) ?? []
  }
})

export class ShareableAllocation extends Allocation {
  private constructor(
    context: ContextImpl,
    readonly memory: ExportableMemory,
    byteLength: number,
    readonly entry: Entry
  ) {
    super(context, memory.address, byteLength, shareableMemory(entry))
  }

  static *make(context: ContextImpl, bytes: number): Task<ShareableAllocation> {
    const { exportTable } = context.core.allocator
    yield* context.ready()
    const entry = yield* exportTable.add()
    try {
      // An empty buffer needs a handle too, and the driver allocates nothing of no size.
      const memory = yield* allocateExportable(context.core, Math.max(bytes, 1))
      return new ShareableAllocation(context, memory, bytes, entry)
    } catch (error) {
      yield* exportTable.remove(entry)
      throw error
    }
  }
}

const shareableAllocationOf = ({ resource }: DeviceRange): ShareableAllocation => {
  if (resource instanceof ShareableAllocation) return resource
  if (resource instanceof ImportedAllocation) {
    throw new ArgumentError(
      "buffer",
      "was imported, and only its owner can export it. Pass on the handle that it came from"
    )
  }
  throw new ArgumentError(
    "buffer",
    "is not in memory that other processes can import. Make it inside `Ipc.shareable`, as in " +
      "`Ipc.shareable(DeviceBuffer.from(array))` or `Ipc.shareable(Safetensors.load(path))`. " +
      "For any other kind of buffer, `DeviceBuffer.copy` it to one that was made so"
  )
}

/** Waits until the work queued so far on some memory has run, and fails if any of it died. */
function* queuedWorkDone(usage: Usage): Task<void> {
  // An upload or a download that is under way has queued only a part of its work.
  yield* usage.claim(true)
  const work = usage.addPrerequisitesTo(new Prerequisites())
  for (const point of usage.pending()) work.add(...point)
  usage.releaseClaim(true)
  yield* work.confirm()
}

/** The importer's streams know nothing of ours, so the handle is given only once our work on the buffer is done. */
export function* exportRange(range: DeviceRange): Task<BufferHandle> {
  const { context, length, raw, type, usage } = range
  range.assertLive()
  const { address, byteLength, entry, memory } = shareableAllocationOf(range)
  yield* queuedWorkDone(usage)
  yield* context.core.health.readyFor(range)
  const origin = yield* context.core.allocator.exportTable.publish(entry, memory.driverHandle)
  range.assertLive()
  return writeBufferHandle({ origin, allocationBytes: byteLength, offset: raw - address, type, length })
}

/** Maps the whole allocation that an exported range is a part of. */
export function* importAllocation(
  context: ContextImpl,
  route: Route | undefined,
  { allocationBytes, origin }: ExportedRange
): Task<Allocation> {
  const wanted: Wanted = { kind: "device buffer", origin }
  return yield* openIfExported(
    context,
    route,
    wanted,
    openMemory(context, wanted, origin.driverHandle, allocationBytes)
  )
}

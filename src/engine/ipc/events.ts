/** Events that several processes can record and wait for. */
import { ArgumentError, PlainError } from "../../errors/thrown.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import type { Task } from "../scheduling/task.js"
import { EventImpl } from "../stream/Event.js"
import type { Route } from "../stream/Route.js"
import { createExportableEvent, type ExportableEvent } from "./driverHandles.js"
import type { Entry } from "./ExportTable.js"
import { type EventHandle, type Origin, writeEventHandle } from "./handles.js"
import { openIfExported, checkOpened, type Wanted } from "./imports.js"

export class ShareableEvent extends EventImpl {
  private constructor(
    context: ContextImpl,
    readonly exportable: ExportableEvent,
    readonly entry: Entry
  ) {
    super(context, exportable.raw, false)
  }

  static *make(context: ContextImpl): Task<ShareableEvent> {
    const { exportTable } = context.core.allocator
    yield* context.ready()
    const entry = yield* exportTable.add()
    try {
      return new ShareableEvent(context, yield* createExportableEvent(context.core), entry)
    } catch (error) {
      yield* exportTable.remove(entry)
      throw error
    }
  }

  /** A scope waits for its handles to stop working, unless that would mean waiting for the GPU. */
  override releasesInBackground(): boolean {
    return this.core.session.isBusy()
  }

  /** Its handles stop working before the driver can reuse it. */
  protected override *dispose(): Task<void> {
    yield* this.core.allocator.exportTable.remove(this.entry)
    yield* this.freeWhenUnused()
  }
}

const isRunning = (pid: number): boolean => {
  try {
    // Signal 0 is not sent. It only asks whether the process exists.
    return process.kill(pid, 0)
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH"
  }
}

/** The driver leaves an event pending for ever if its exporter dies before it happens, so a wait watches the exporter. */
class ImportedEvent extends EventImpl {
  /** An exporter in another container may have a process id that means nothing here. */
  private readonly canSeeExporter: boolean

  constructor(
    context: ContextImpl,
    raw: number,
    private readonly exporter: number
  ) {
    super(context, raw, false)
    this.canSeeExporter = exporter > 0 && isRunning(exporter)
  }

  protected override assertCanHappen(): void {
    this.assertLive()
    if (!this.canSeeExporter || isRunning(this.exporter) || this.core.completion.isDone("event", this.raw)) return
    throw new PlainError("ResourceReleased", {
      resource: this.kind,
      message:
        `This event cannot be waited for: its exporter, process ${this.exporter}, ended before it happened. ` +
        "Treat the work before it as lost, and import an event of a live process."
    })
  }
}

const shareableEventOf = (event: EventImpl): ShareableEvent => {
  if (event instanceof ShareableEvent) return event
  if (event instanceof ImportedEvent) {
    throw new ArgumentError(
      "event",
      "was imported, and only its owner can export it. Pass on the handle that it came from"
    )
  }
  const cure = "Make it with `Ipc.shareable(CudaEvent.make())`, and without `timing: true`"
  throw new ArgumentError("event", `is not one that other processes can import. ${cure}`)
}

/** It does not wait for the event to happen. */
export function* exportEvent(event: EventImpl): Task<EventHandle> {
  event.assertLive()
  const { core, entry, exportable } = shareableEventOf(event)
  yield* event.ready()
  const origin = yield* core.allocator.exportTable.publish(entry, exportable.driverHandle)
  event.assertLive()
  return writeEventHandle(origin)
}

function* openEvent(context: ContextImpl, wanted: Wanted): Task<EventImpl> {
  const { core } = context
  const { driverHandle, pid } = wanted.origin
  const name = "cuIpcOpenEventHandle"
  const raw: Out = [0]
  checkOpened(core, wanted, name, yield* core.calls.slowStatus(name, [raw, { reserved: driverHandle }]))
  return new ImportedEvent(context, raw[0], pid)
}

export const importEvent = (context: ContextImpl, route: Route | undefined, origin: Origin): Task<EventImpl> => {
  const wanted: Wanted = { kind: "event", origin }
  return openIfExported(context, route, wanted, openEvent(context, wanted))
}

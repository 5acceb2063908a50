/** The state of one simulated driver, and the look-ups and checks that its calls share. */
import { Status } from "../errors/status.js"
import type { Slice } from "../native/Backend.js"
import { CaptureMode } from "../native/cuda/constants.js"
import { queuesOf } from "../native/cuda/queues.js"
import { AddressSpace } from "./AddressSpace.js"
import { faultOf } from "./faults.js"
import { type EntityOf, Handles, type Kind } from "./Handles.js"
import { HardwareQueues } from "./HardwareQueues.js"
import { HostMemory } from "./HostMemory.js"
import type { Capture, Context, Device, Refusal, Registration, Reservation, Thread, Usable, Work } from "./model.js"
import { hex, refuse } from "./model.js"
import { PrintBuffer } from "./PrintBuffer.js"
import { propertiesOf } from "./properties.js"
import { Scheduler } from "./Scheduler.js"
import type { Options, Violation } from "./types.js"

const MAX_VIOLATIONS = 1000

type Finding = NonNullable<Violation["finding"]>

/** Programs match on the kinds of violation, so newer findings are reported under the nearest one. */
const nearestKinds: Record<Finding, Violation["kind"]> = {
  "outside slice": "invalid argument",
  "write to read-only argument": "invalid argument",
  "shuffle outside mask": "invalid argument",
  "overlap without wait": "use before allocation",
  "pinned array changed": "host memory lost"
}

export class Machine {
  readonly version: number
  readonly devices: ReadonlyArray<Device>
  readonly handles = new Handles()
  readonly host = new HostMemory()
  readonly memory = new AddressSpace((handle) => this.handles.findTexelObject(handle))
  readonly registrations = new Map<number, Registration>()
  readonly reservations = new Set<Reservation>()
  readonly captures = new Set<Capture>()
  readonly violations: Array<Violation> = []
  /** The lists that a new violation is added to. */
  readonly violationLogs = new Set([this.violations])
  /** The faults that queued work has caused, unlike those injected. A device has at most one. */
  readonly faultsOfWork: Array<Refusal> = []
  readonly main: Thread = { name: "main", stack: [], captureMode: CaptureMode.global }
  readonly printed: PrintBuffer
  readonly scheduler = new Scheduler({
    starting: (work) => this.checkUses(work),
    failed: ({ context }, cause) => {
      const fault = faultOf(cause)
      if (context.device.fault === undefined) this.faultsOfWork.push(fault)
      this.spoil(context.device, fault)
    }
  })
  private readonly hardwareQueues = new WeakMap<Context, HardwareQueues>()
  /** By the buffer and the address of a table of arguments, so that they go when the buffer does. */
  private readonly slices = new WeakMap<ArrayBufferLike, Map<number, ReadonlyArray<Slice>>>()
  /** As the real driver does, it reads their number and depth from the environment. */
  readonly queues = queuesOf(process.env)
  initialized = false
  /** Whether its Layer has closed. To other machines, that is the end of a process. */
  hasExited = false
  contextsMade = 0
  streamsMade = 0
  /** The call in progress, and the thread that makes it. */
  call = ""
  thread = this.main
  /** What the call in progress on the driver thread waits for before it returns. */
  delay: Promise<void> | undefined

  constructor(readonly options: Options) {
    this.printed = new PrintBuffer(options.print)
    this.version = options.driverVersion ?? 13000
    this.devices = (options.devices ?? [{}]).map((device, ordinal) => ({
      ...propertiesOf(device, ordinal),
      ordinal,
      usedBytes: 0,
      fault: undefined,
      primary: { handle: this.handles.reserve(), retains: 0, flags: 0, context: undefined }
    }))
  }

  hardwareQueuesOf(context: Context): HardwareQueues {
    const queues = this.hardwareQueues.get(context) ?? new HardwareQueues(this.queues)
    this.hardwareQueues.set(context, queues)
    return queues
  }

  /** What the call that has just been made on another thread waits for before it returns. */
  takeDelay(): Promise<void> | undefined {
    const { delay } = this
    this.delay = undefined
    return delay
  }

  violate(kind: Violation["kind"], description: string): void {
    this.log({ kind, description })
  }

  report(finding: Finding, description: string): void {
    this.log({ kind: nearestKinds[finding], finding, description })
  }

  noteSlices(table: number, slices: ReadonlyArray<Slice>): void {
    const { buffer } = this.hostBytes(table, 8)
    const byTable = this.slices.get(buffer) ?? new Map<number, ReadonlyArray<Slice>>()
    this.slices.set(buffer, byTable.set(table, slices))
  }

  /** The memory that the arguments behind this table give, as far as the caller has said. */
  slicesAt(table: number): ReadonlyArray<Slice> {
    const found = this.host.find(table, 8)
    return typeof found === "string" ? [] : (this.slices.get(found.buffer)?.get(table) ?? [])
  }

  /** Records that the call in progress did something that the real driver does not defend against, and fails it. */
  reject(kind: Violation["kind"], status: number, what: string): never {
    const description = `${this.call} ${what}`
    this.violate(kind, description)
    return refuse(status, description)
  }

  /** Faults the device for good. The first fault is the one that it keeps reporting. */
  spoil(device: Device, fault: Refusal): void {
    device.fault ??= fault
    this.scheduler.abandon([...this.scheduler.busy].filter((stream) => stream.context.device === device))
  }

  healthy(device: Device): Device {
    if (device.fault !== undefined) throw device.fault
    return device
  }

  device(ordinal: number): Device {
    return this.devices[ordinal] ?? refuse(Status.INVALID_DEVICE)
  }

  /** The device whose primary context has this handle. */
  primaryOf(handle: number): Device | undefined {
    return this.devices.find((device) => device.primary.handle === handle)
  }

  /** The context with this handle, or for 0 the current one, whether or not its device has faulted. */
  context(handle = 0): Context {
    const wanted = handle === 0 ? (this.thread.stack.at(-1) ?? refuse(Status.INVALID_CONTEXT)) : handle
    const device = this.primaryOf(wanted)
    const context = device === undefined ? this.handles.find("context", wanted) : device.primary.context
    if (context !== undefined) return context
    const existed = device !== undefined || this.handles.isStale("context", wanted)
    return refuse(existed ? Status.CONTEXT_IS_DESTROYED : Status.INVALID_CONTEXT)
  }

  /** The same, for a call that a device fault fails. */
  working(handle = 0): Context {
    const context = this.context(handle)
    this.healthy(context.device)
    return context
  }

  get<K extends Kind>(kind: K, handle: number): EntityOf<K> {
    const entity = this.handles.find(kind, handle)
    if (entity === undefined) {
      if (handle === 0) return refuse(Status.INVALID_HANDLE)
      return this.handles.isStale(kind, handle)
        ? this.reject("use after release", Status.INVALID_HANDLE, `was given the released ${kind} ${hex(handle)}`)
        : this.reject("invalid argument", Status.INVALID_HANDLE, `was given ${hex(handle)}, which is no ${kind}`)
    }
    const owned: { readonly kind: Kind; readonly context?: Context; readonly device?: Device } = entity
    const device = owned.context?.device ?? owned.device
    if (device !== undefined) this.healthy(device)
    return entity
  }

  /** Host memory that the call in progress reads or writes: `bytes` of it, or all up to the end of its buffer. */
  hostBytes(address: number, bytes?: number): Uint8Array {
    if (address === 0) return refuse(Status.INVALID_VALUE)
    const found = this.host.find(address, bytes)
    if (typeof found !== "string") return found
    return this.reject(
      "host memory lost",
      Status.INVALID_VALUE,
      `was given host address ${hex(address)}, which ${found}`
    )
  }

  hostView(address: number, bytes: number): DataView {
    return viewOf(this.hostBytes(address, bytes))
  }

  /** Marks the thing released, which is a violation while queued work names it. */
  release(used: Usable, call = this.call): void {
    if (used.pending > 0) {
      this.violate("released while in use", `${call} released ${used.description} while pending work still uses it`)
    }
    used.state = "released"
  }

  /** Notes that the call in progress makes its thread wait for the GPU. */
  blocks(why: string): void {
    if (this.thread === this.main) this.violate("blocking call", `${this.call} stalls the event loop: ${why}`)
  }

  private log(violation: Violation): void {
    for (const log of this.violationLogs) if (log.length < MAX_VIOLATIONS) log.push(violation)
  }

  private checkUses(work: Work): void {
    for (const used of work.uses) {
      if (used.state !== "promised") continue
      this.violate("use before allocation", `${work.description} ran before another stream made ${used.description}`)
    }
  }
}

export const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength)

import type { Backend } from "../../native/Backend.js"
import { Allocator } from "../memory/Allocator.js"
import { SparePinned } from "../memory/SparePinned.js"
import { Staging } from "../memory/Staging.js"
import { JobSet } from "../scheduling/Job.js"
import type { Pacer } from "../scheduling/Pacer.js"
import { EventPool } from "../stream/EventPool.js"
import { HostResults } from "../stream/HostResults.js"
import type { PartitionImpl } from "../stream/Partition.js"
import { QueueLimit } from "../stream/QueueLimit.js"
import { StreamImpl } from "../stream/Stream.js"
import { StreamPool } from "../stream/StreamPool.js"
import { Calls } from "./Calls.js"
import { Completion } from "./Completion.js"
import type { ContextImpl } from "./Context.js"
import type { DeviceImpl } from "./Device.js"
import { Health } from "./Health.js"
import type { Peering } from "./PeerAccess.js"
import type { Session } from "./Session.js"
import { Teardown } from "./Teardown.js"

/** The parts that belong to one driver context, however many times it is retained or borrowed. It only holds them. */
export class Core {
  readonly pacer: Pacer
  readonly health: Health
  readonly calls = new Calls(this)
  readonly completion = new Completion(this)
  readonly teardown = new Teardown(this)
  /** Each creation, retain or borrow of the context that has not been given up. */
  readonly holds = new Set<ContextImpl>()
  /** Acquisitions and releases under way, which teardown waits for. */
  readonly jobs = new JobSet()
  /** The driver's captures that are waiting for other ranks. A call about the whole context would spoil them. */
  readonly openCaptures = new JobSet()
  readonly streams = new Set<StreamImpl>()
  /** Where work goes outside any `CudaStream.use`. */
  readonly stream: StreamImpl
  readonly queueLimit: QueueLimit
  readonly events = new EventPool(this)
  readonly hostResults = new HostResults()
  readonly spareStreams = new StreamPool(this)
  /** Those that are live. Each keeps idle streams of its own. */
  readonly partitions = new Set<PartitionImpl>()
  readonly allocator = new Allocator(this)
  readonly sparePinned = new SparePinned(this)
  readonly staging = new Staging(this)
  /** The contexts whose memory this one may reach. */
  readonly peers = new Map<Core, Peering>()

  constructor(
    readonly session: Session,
    /** Takes the slow calls. It is that of a live hold, since each Driver Layer has threads of its own. */
    public backend: Backend,
    readonly device: DeviceImpl,
    /** The `CUcontext`. */
    readonly raw: number,
    /** Unlike the handle, this is never given to another context. */
    readonly id: number,
    streamHandle: number
  ) {
    this.pacer = session.pacer
    this.health = new Health(this, (ending) => this.teardown.abandon(ending))
    this.queueLimit = new QueueLimit(session, backend.queues())
    this.stream = new StreamImpl(this, undefined, streamHandle, 0, false)
    session.cores.add(this)
  }
}

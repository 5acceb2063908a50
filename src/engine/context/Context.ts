/** One hold on a context: a creation, a retain or a borrow. It owns the resources that were acquired through it. */
import * as Context from "effect/Context"
import * as Equal from "effect/Equal"
import * as Hash from "effect/Hash"
import { ContextFlag, Scheduling } from "../../native/cuda/constants.js"
import type { Out } from "../../native/cuda/signatures.js"
import { released } from "../../errors/classify.js"
import type { CudaContext, Flags, Options } from "../../resources/CudaContext.js"
import { Core } from "./Core.js"
import type { DeviceImpl } from "./Device.js"
import { countResource } from "../../resources/internal/metrics.js"
import { type Ending, type Owner, Presentable, type Releasable, type Resource } from "../Resource.js"
import type { Session } from "./Session.js"
import { Job, type JobSet, type Task } from "../scheduling/task.js"
import { flag, instance, named, nameOf, record } from "../../errors/validate.js"

export const ContextTag = Context.GenericTag<CudaContext>("effect-cuda/CudaContext")

const HoldTag = Context.GenericTag<never, object>("effect-cuda/Hold")

/**
 * The services that make a context the `CudaContext`. Effect skips providing services that are `Equal` to the present
 * ones, as two holds on one context are, so a fresh object goes along to tell them apart.
 */
export const servicesOf = (context: CudaContext): Context.Context<CudaContext> =>
  Context.add(Context.make(ContextTag, context), HoldTag, {})

export class ContextImpl extends Presentable implements CudaContext, Owner {
  readonly _tag = "CudaContext"
  readonly children = new Set<Resource>()
  readonly jobs: JobSet
  readonly session: Session
  readonly handle: bigint
  readonly id: bigint
  ended: Ending | undefined = undefined
  private closing: Job<Array<unknown>> | undefined

  constructor(
    readonly core: Core,
    readonly device: DeviceImpl,
    readonly ownership: CudaContext["ownership"]
  ) {
    super()
    this.jobs = core.jobs
    this.session = core.session
    this.handle = BigInt(core.raw)
    this.id = BigInt(core.id)
    core.leases.add(this)
    countResource(1)
  }

  assertLive(): void {
    if (this.ended !== undefined) throw released("context", this.ended.replace("its context", "it"))
  }

  /** Checks the context without waiting for the driver's lock, for calls that only touch the thread's binding. */
  assertExists(): void {
    this.assertLive()
    this.core.exists()
    this.assertLive()
  }

  ready(): Task<void> {
    return this.core.readyFor(this)
  }

  /** Starts an acquisition that a closing context waits for. */
  acquire<A extends Releasable>(task: Task<A>): Job<A> {
    this.assertLive()
    return this.jobs.add(new Job(this.keep(task)))
  }

  private *keep<A extends Releasable>(task: Task<A>): Task<A> {
    const resource = yield* task
    if (this.ended !== undefined) resource.release("its context was closed")
    this.assertLive()
    return resource
  }

  /** Ends use, and starts to release the children, newest first. */
  end(ending: Ending): Array<Job<void>> {
    if (this.ended === undefined) countResource(-1)
    this.ended ??= ending
    const why = ending === "its scope closed" ? "its context was closed" : ending
    return Array.from(this.children)
      .reverse()
      .flatMap((child) => child.release(why) ?? [])
  }

  /** Gives up the hold. It returns the failures to log, to the first caller alone. */
  *close(): Task<Array<unknown>> {
    if (this.closing === undefined) return yield* (this.closing = new Job(this.giveUp())).join()
    yield* this.closing.settled()
    return []
  }

  private *giveUp(): Task<Array<unknown>> {
    const { core } = this
    const releases = this.end("its scope closed")
    const other = Array.from(core.leases).find((lease) => lease.ended === undefined)
    const last = other === undefined || this.ownership === "explicit"
    if (!last) core.backend = other.device.backend
    const teardown = last ? new Job(core.close("its context was closed")) : undefined

    const failures: Array<unknown> = []
    for (const job of releases) {
      yield* job.settled()
      if (job.state === "failed") failures.push(job.error)
    }
    if (teardown !== undefined) failures.push(...(yield* teardown.join()))
    core.leases.delete(this)
    try {
      if (this.ownership !== "explicit" || !core.lost) yield* letGo(this.device, core.raw, this.ownership)
    } catch (error) {
      failures.push(error)
    }
    return failures
  }

  [Equal.symbol](that: unknown): boolean {
    if (!(that instanceof ContextImpl) || that.session !== this.session || that.id !== this.id) return false
    return that === this || (that.ended === undefined && this.ended === undefined)
  }

  [Hash.symbol](): number {
    return Hash.number(this.core.id)
  }

  toJSON() {
    return {
      _id: this._tag,
      device: this.device.ordinal,
      ownership: this.ownership,
      id: this.core.id,
      handle: `0x${this.handle.toString(16)}`,
      state: this.ended === undefined ? "valid" : `invalid: ${this.ended.replace("its context", "it")}`
    }
  }
}

function* letGo(device: DeviceImpl, raw: number, ownership: CudaContext["ownership"]): Task<void> {
  const { backend, ordinal, session } = device
  if (ownership === "primary") {
    // The driver keeps the count across a reset, so even a stale retain is released.
    yield* session.slow(backend, ordinal, "cuDevicePrimaryCtxRelease_v2", device.raw)
  } else if (ownership === "explicit") {
    yield* session.pacer.unlocked()
    let unbinding: unknown
    try {
      session.bindings.forget(raw)
    } catch (error) {
      unbinding = error
    }
    yield* session.slow(backend, ordinal, "cuCtxDestroy_v2", raw)
    if (unbinding !== undefined) throw unbinding
  }
}

/** Wraps a handle that was just created, retained or borrowed. If that fails, the handle is given back. */
export function* adopt(device: DeviceImpl, raw: number, ownership: CudaContext["ownership"]): Task<ContextImpl> {
  const { session } = device
  try {
    const id: Out = [0]
    session.check("cuCtxGetId", session.api.cuCtxGetId(raw, id), device.ordinal)
    const known = Array.from(session.cores).find((core) => core.id === id[0] && core.ended === undefined)
    return new ContextImpl(known ?? new Core(session, device.backend, device, raw, id[0]), device, ownership)
  } catch (error) {
    yield* new Job(letGo(device, raw, ownership)).settled()
    throw error
  }
}

export const contextOf = (context: CudaContext, argument = "context"): ContextImpl =>
  instance(argument, ContextImpl, "a CudaContext", context)

export const encodeFlags = (options: Options): number =>
  named("scheduling", Scheduling, record("options", options).scheduling ?? "auto") |
  (flag("mapHost", options.mapHost) ? ContextFlag.mapHost : 0) |
  (flag("localMemoryResizeToMax", options.localMemoryResizeToMax) ? ContextFlag.localMemoryResizeToMax : 0)

export const decodeFlags = (bits: number): Flags => ({
  scheduling: nameOf(Scheduling, bits & ContextFlag.schedulingMask, "auto"),
  mapHost: (bits & ContextFlag.mapHost) !== 0,
  localMemoryResizeToMax: (bits & ContextFlag.localMemoryResizeToMax) !== 0
})

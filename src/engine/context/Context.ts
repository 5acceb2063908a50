/** One hold on a context: a creation, a retain or a borrow. It owns the resources that were acquired through it. */
import { released } from "../../errors/released.js"
import { instance } from "../../errors/validate.js"
import { logIfFails } from "../failedReleases.js"
import { PublicObject } from "../PublicObject.js"
import type { Ending, Owner, Releasable, Resource } from "../Resource.js"
import { Job, type JobSet } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { totals } from "../totals.js"
import type { Core } from "./Core.js"
import type { DeviceImpl } from "./Device.js"
import { giveBackHandle, type Ownership } from "./ownership.js"
import type { Session } from "./Session.js"

/** An ending is worded for the resources in a context. This words it for the context itself. */
const aboutItself = (ending: Ending): string => ending.replace("its context", "it")

export class ContextImpl extends PublicObject implements Owner {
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
    readonly ownership: Ownership
  ) {
    super()
    this.jobs = core.jobs
    this.session = core.session
    this.handle = BigInt(core.raw)
    this.id = BigInt(core.id)
    core.holds.add(this)
    totals.liveResources.add(1)
  }

  assertLive(): void {
    if (this.ended !== undefined) throw released("context", aboutItself(this.ended))
  }

  /** Checks the context without waiting for the driver's lock, for calls that only touch the thread's context stack. */
  assertExists(): void {
    this.assertLive()
    // Finding the context lost ends this hold.
    this.core.health.exists()
    this.assertLive()
  }

  ready(): Task<void> {
    return this.core.health.readyFor(this)
  }

  /** Starts an acquisition that a closing context waits for. */
  acquire<A extends Releasable>(task: Task<A>): Job<A> {
    this.assertLive()
    return this.jobs.add(new Job(this.releaseIfClosed(task)))
  }

  /** Ends use, and releases the children, newest first. The job gives the failures of those releases. */
  end(ending: Ending): Job<Array<unknown>> {
    if (this.ended === undefined) totals.liveResources.add(-1)
    this.ended ??= ending
    return this.jobs.add(
      new Job(this.releaseChildren(ending === "its scope closed" ? "its context was closed" : ending))
    )
  }

  /** Gives up the hold. It returns the failures to log, to the first caller alone. */
  *close(): Task<Array<unknown>> {
    if (this.closing !== undefined) {
      yield* this.closing.settled()
      return []
    }
    this.closing = new Job(this.giveUp())
    return yield* this.closing.join()
  }

  /** Two holds are equal while both are live and on the same driver context. */
  override equals(other: unknown): boolean {
    if (!(other instanceof ContextImpl) || other.session !== this.session || other.id !== this.id) return false
    return other === this || (other.ended === undefined && this.ended === undefined)
  }

  override hashKey(): number {
    return this.core.id
  }

  toJSON() {
    return {
      _id: this._tag,
      device: this.device.ordinal,
      ownership: this.ownership,
      id: this.core.id,
      handle: `0x${this.handle.toString(16)}`,
      state: this.ended === undefined ? "valid" : `invalid: ${aboutItself(this.ended)}`
    }
  }

  /** The hold may close while `task` waits. What the task then makes has no owner, so it is released here. */
  private *releaseIfClosed<A extends Releasable>(task: Task<A>): Task<A> {
    const resource = yield* task
    if (this.ended !== undefined)
      logIfFails(this.device.backend, resource.kind, resource.release("its context was closed"))
    this.assertLive()
    return resource
  }

  private *releaseChildren(ending: Ending): Task<Array<unknown>> {
    const children = Array.from(this.children).reverse()
    this.children.clear()
    for (const child of children) child.endUse(ending)
    const releases: Array<Job<void>> = []
    for (const child of children) {
      // After a reset the handles are dead, and releasing them makes no call.
      if (!this.core.health.lost) yield* this.session.pacer.yieldIfOverdue()
      const job = child.release(ending)
      if (job !== undefined) releases.push(job)
    }
    for (const job of releases) yield* job.settled()
    return releases.filter((job) => job.state === "failed").map((job) => job.error)
  }

  private *giveUp(): Task<Array<unknown>> {
    const { core } = this
    const releases = this.end("its scope closed")
    const otherHold = Array.from(core.holds).find((hold) => hold.ended === undefined)
    const endsContext = otherHold === undefined || this.ownership === "explicit"
    if (!endsContext) core.backend = otherHold.device.backend
    const teardown = endsContext ? new Job(core.teardown.close("its context was closed")) : undefined

    const failures = (yield* releases.join()).concat(teardown === undefined ? [] : yield* teardown.join())
    core.holds.delete(this)
    const alreadyDestroyed = this.ownership === "explicit" && core.health.lost
    try {
      if (!alreadyDestroyed) yield* giveBackHandle(this.device, core.raw, this.ownership)
    } catch (error) {
      failures.push(error)
    }
    return failures
  }
}

export const contextOf = (context: unknown, argument = "context"): ContextImpl =>
  context instanceof ContextImpl ? context : instance(argument, ContextImpl, "a CudaContext", context)

/** Whether a driver context can still take calls. Other native code can reset it, and a kernel can fault its device. */
import { describeCall } from "../../errors/classify.js"
import { released } from "../../errors/released.js"
import { isSticky, Status } from "../../errors/status.js"
import { CallError, PlainError } from "../../errors/thrown.js"
import type { CallName } from "../../native/cuda/signatures.js"
import type { Out } from "../../native/ffi/signature.js"
import type { Ending } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import { isGone } from "./ContextStack.js"
import type { Core } from "./Core.js"
import type { Session } from "./Session.js"

export class Health {
  private ending: Ending | undefined = undefined
  /** Once the driver's context is gone, its handles may have been given to others. */
  private state: "present" | "closed" | "lost" = "present"
  private readonly session: Session
  private readonly currentId: Out = [0]

  constructor(
    private readonly core: Core,
    /** Called once, on finding that other native code reset or destroyed the context. */
    private readonly onLost: (ending: Ending) => void
  ) {
    this.session = core.session
  }

  /** Why the context takes no new work, once that is so. */
  get ended(): Ending | undefined {
    return this.ending
  }

  /** Whether it was other native code that ended the context. */
  get lost(): boolean {
    return this.state === "lost"
  }

  get fault(): PlainError | undefined {
    return this.session.faults.get(this.core.device.ordinal)
  }

  /** Whether the context is known to run nothing more, through a fault or another's reset. */
  get isDead(): boolean {
    return this.lost || this.fault !== undefined
  }

  /** Why work that was queued here never finished. */
  get causeOfDeath(): PlainError {
    return this.fault ?? released("context", this.ending)
  }

  /** Stops new work, and gives the reason that stands: the first one given. */
  end(ending: Ending): Ending {
    this.session.pacer.invalidateChecks()
    return (this.ending ??= ending)
  }

  /** Notes that teardown is complete, so that nothing uses the context's handles again. */
  markClosed(): void {
    if (this.state === "present") this.state = "closed"
  }

  /** Asks whether the driver still has this context. */
  exists(): boolean {
    if (this.state !== "present") return false
    const { core, currentId, session } = this
    const status = session.api.cuCtxGetId(core.raw, currentId)
    if (status === Status.SUCCESS && currentId[0] === core.id) return true
    if (status === Status.SUCCESS || isGone(status)) {
      this.markLost()
      return false
    }
    const error = this.errorFor("cuCtxGetId", status)
    // A context whose device has faulted still exists. The fault is now on record, for `assertNotFaulted`.
    if (isSticky(status)) return true
    throw error
  }

  /** `exists`, once the driver may be called. */
  *stillExists(): Task<boolean> {
    if (this.state === "present") yield* this.session.pacer.unlocked()
    return this.exists()
  }

  /** Checks what is already known, with no call. */
  assertNotFaulted(): void {
    if (this.state !== "present") throw released("context", this.ending)
    if (this.session.faults.size > 0 && this.fault !== undefined) throw this.fault
  }

  assertHealthy(): void {
    this.exists()
    this.assertNotFaulted()
  }

  /** For a poll, which cannot wait for the driver's lock. */
  assertHealthyUnlessLocked(): void {
    if (this.session.pacer.locked) this.assertNotFaulted()
    else this.assertHealthy()
  }

  /** Waits until the driver may be called, then checks that the context can take calls. */
  *ready(): Task<void> {
    yield* this.session.pacer.ready()
    this.assertHealthy()
  }

  /** As `ready`, for something that may be released during the wait. */
  *readyFor(subject: { assertLive(): void }): Task<void> {
    subject.assertLive()
    yield* this.ready()
    subject.assertLive()
  }

  /** The error for a call that failed in this context. A device fault is put on record. */
  errorFor(name: CallName, status: number): Error {
    // The cause may be a reset, which a run of launches would otherwise not look for.
    this.session.pacer.invalidateChecks()
    if (status !== Status.CONTEXT_IS_DESTROYED) return this.session.errorFor(name, status, this.core.device.ordinal)
    const advice = "The context was reset or destroyed by other code. Acquire a new one."
    const details = describeCall(new CallError(name, status), advice)
    return new PlainError("ResourceReleased", { resource: "context", ...details })
  }

  private markLost(): void {
    this.state = "lost"
    this.ending = "its context was reset or destroyed"
    this.session.pacer.invalidateChecks()
    this.onLost(this.ending)
  }
}

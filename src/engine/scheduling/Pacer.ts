/** When the JavaScript thread may call the driver without stalling the event loop. */
import { performance } from "node:perf_hooks"
import { setImmediate } from "node:timers"
import { afterTimers } from "../../native/ffi/turn.js"
import { fromPromise, once, type Task, type Wait, WAKE_BATCH } from "./task.js"
import { WaitQueue } from "./WaitQueue.js"

/** How long a run of driver calls may keep the event loop before timers and I/O get a turn. */
const SLICE_MS = 1.5
/** The same for work whose single steps can take a millisecond or more. */
const COARSE_SLICE_MS = 1

/** Start-up runs each of its steps for the first time, and cold code is slow, so timers run between them. */
export const letTimersRun = (): Task<void> => fromPromise(afterTimers())

export class Pacer {
  /**
   * Changes whenever an earlier check may be out of date: on each turn of the event loop, when a slow call starts,
   * and when foreign code may have run. A launch compares it instead of repeating the checks.
   */
  epoch = 0
  /** Whether a slow call may be holding the driver's lock. A call from this thread would block until it ends. */
  locked = false

  private readonly unlocking = new WaitQueue()
  private readonly nextTurn = new WaitQueue()
  private readonly starting = new WaitQueue()
  private turnStarted: number | undefined

  /** Starts a new epoch, so that the next launch on every stream makes its checks again. */
  invalidateChecks(): void {
    this.epoch++
  }

  /** Whether any task is waiting for the lock or for the next turn. */
  get hasWaiters(): boolean {
    return this.unlocking.size + this.nextTurn.size + this.starting.size > 0
  }

  /** What to wait for before more driver calls, if anything. */
  delay(): Wait | undefined {
    if (this.locked) return this.unlocking.wait
    return this.checkOverdue() ? this.nextTurn.wait : undefined
  }

  *ready(): Task<void> {
    for (let wait = this.delay(); wait !== undefined; wait = this.delay()) yield wait
  }

  /**
   * Whether a new request may start. Work that is under way goes first. Otherwise every request in a crowd would get its
   * stream and buffers, and then wait its turn again at each step.
   */
  mayStartNow(): boolean {
    return !this.checkOverdue() && !this.hasWaiters
  }

  /** Calls back in a later turn, when it is a new request's go. It gives a way to leave the queue. */
  whenMayStart(wake: () => void): () => void {
    this.ensureNextTurn()
    return this.starting.wait(wake)
  }

  /** Gives the event loop a turn if it is due one, before a step that may be long. */
  *yieldIfOverdue(): Task<void> {
    if (this.checkOverdue(COARSE_SLICE_MS)) yield this.nextTurn.wait
  }

  *unlocked(): Task<void> {
    while (this.locked) yield this.unlocking.wait
  }

  /**
   * Keeps other tasks out of the driver until `call` ends, even if this task is cancelled. The caller has just seen
   * the lock free. It resumes before the tasks that queued meanwhile, so it may call the driver again at once.
   */
  *lockDuring(call: () => Promise<number>): Task<number> {
    let status = 0
    const pending = call()
    this.lock()
    yield once((wake) => {
      const finish = (error?: unknown) => {
        this.locked = false
        wake(error)
        this.admitWaiting()
      }
      pending.then((result) => {
        status = result
        finish()
      }, finish)
    })
    return status
  }

  /** Keeps other tasks out of the driver while `task` runs over several turns. */
  *exclusively<A>(task: Task<A>): Task<A> {
    yield* this.unlocked()
    this.lock()
    try {
      return yield* task
    } finally {
      this.locked = false
      setImmediate(() => this.admitWaiting())
    }
  }

  private lock(): void {
    this.locked = true
    this.invalidateChecks()
  }

  /** Those that do not fit in this turn are admitted when it ends. */
  private admitWaiting(): void {
    this.unlocking.wakeBatch(() => !this.locked && !this.checkOverdue())
  }

  /** New work gets what is left of a batch, and at least half of one so that it cannot starve. */
  private admitStarting(underWay: number): void {
    let places = Math.max(WAKE_BATCH / 2, WAKE_BATCH - underWay)
    this.starting.wakeBatch(() => places-- > 0)
    if (this.starting.size > 0) this.ensureNextTurn()
  }

  /** Starts the clock if it is not running, so that `endTurn` will be called. */
  private ensureNextTurn(): void {
    this.checkOverdue()
  }

  /**
   * Whether this turn of the event loop has run past its slice. The first call in a turn starts the clock. Fibers yield
   * to each other through microtasks, so without this a loop of launches would never let a timer fire.
   */
  checkOverdue(slice = SLICE_MS): boolean {
    const now = performance.now()
    if (this.turnStarted !== undefined) {
      if (now - this.turnStarted <= slice) return false
      // Streams in a run of unchecked launches must notice too, or they would go on in this turn.
      this.invalidateChecks()
      return true
    }
    this.turnStarted = now
    setImmediate(this.endTurn)
    return false
  }

  private readonly endTurn = (): void => {
    this.turnStarted = undefined
    this.invalidateChecks()
    const underWay = this.nextTurn.size + this.unlocking.size
    this.nextTurn.wakeBatch(() => !this.checkOverdue())
    this.admitWaiting()
    this.admitStarting(underWay)
  }
}

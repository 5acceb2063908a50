/** One poller for every wait on the GPU. It uses Node's timers, so `TestClock` does not affect it. */
import { performance } from "node:perf_hooks"
import { clearInterval, setImmediate, setInterval } from "node:timers"
import { type Wait, WAKE_BATCH } from "./task.js"

/** After a new wait or a wake-up, poll on every turn of the event loop for this long, then on a timer. */
const HOT_MS = 1
const IDLE_INTERVAL_MS = 1

/** A timer would wake a wait up to an interval late, so polling is also hot around the time it is expected to end. */
const LEAD_MS = 1.5
const TRAIL_MS = 0.5
/** A wait that is this far from both its start and its expected end is polled half as often. */
const FAR_MS = 20
const COARSE_INTERVAL_MS = 2

export interface Polled {
  /** When its wait began and when it is expected to end, on the clock of `performance.now`. */
  readonly waitStarted?: number
  readonly expectedAt?: number
  /** Wakes the waiters whose work is done, and says whether there were any. It does not throw. */
  poll(): boolean
}

export class Poller {
  private readonly watched = new Set<Polled>()
  private hotUntil = 0
  private immediate = false
  private interval = 0
  private timer: NodeJS.Timeout | undefined

  get idle(): boolean {
    return this.watched.size === 0
  }

  watch(target: Polled): void {
    this.watched.add(target)
    this.hotUntil = performance.now() + HOT_MS
    this.schedule()
  }

  /** With nothing watched no timer is left, so the poller does not hold the process open. */
  unwatch(target: Polled): void {
    this.watched.delete(target)
    if (this.watched.size === 0) this.stopTimer()
  }

  /** Waits until `isMet` says so. If it throws, the wait fails. */
  until(isMet: () => boolean): Wait {
    return (wake) => {
      const stop = () => this.unwatch(target)
      const target: Polled = {
        poll: () => {
          let failure: unknown
          try {
            if (!isMet()) return false
          } catch (error) {
            failure = error
          }
          stop()
          wake(failure)
          return true
        }
      }
      this.watch(target)
      return stop
    }
  }

  /** Polls everything once, or until a batch has woken, and says whether anything woke. */
  pollAll(): boolean {
    let woken = 0
    for (const target of Array.from(this.watched)) {
      // A task that wakes may end the wait of another.
      if (!this.watched.has(target) || !target.poll()) continue
      // It goes to the back, so that the same few cannot fill every batch.
      if (this.watched.delete(target)) this.watched.add(target)
      if (++woken === WAKE_BATCH) break
    }
    return woken > 0
  }

  private stopTimer(): void {
    if (this.timer === undefined) return
    clearInterval(this.timer)
    this.timer = undefined
  }

  /** Milliseconds between polls, or 0 for every turn. */
  private pace(now: number): number {
    if (now < this.hotUntil) return 0
    let interval = COARSE_INTERVAL_MS
    for (const { expectedAt = -Infinity, waitStarted = now } of this.watched) {
      if (now > expectedAt - LEAD_MS && now < expectedAt + TRAIL_MS) return 0
      if (now < waitStarted + FAR_MS || now > expectedAt - FAR_MS) interval = IDLE_INTERVAL_MS
    }
    return interval
  }

  private schedule(): void {
    if (this.immediate || this.watched.size === 0) return
    const interval = this.pace(performance.now())
    if (interval !== this.interval) this.stopTimer()
    this.interval = interval
    if (interval === 0) {
      this.immediate = true
      setImmediate(this.onImmediate)
    } else {
      // One repeating timer takes a third less CPU than a new one each time.
      this.timer ??= setInterval(this.tick, interval)
    }
  }

  private readonly onImmediate = (): void => {
    this.immediate = false
    this.tick()
  }

  private readonly tick = (): void => {
    if (this.pollAll()) this.hotUntil = performance.now() + HOT_MS
    this.schedule()
  }
}

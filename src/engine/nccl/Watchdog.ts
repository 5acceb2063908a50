/**
 * Times one rank's calls. A collective whose partner never comes would otherwise wait for ever, on the host or on the
 * GPU. It uses Node's timers, so `TestClock` does not affect it.
 */
import { performance } from "node:perf_hooks"
import { clearInterval, setInterval } from "node:timers"
import type { Point } from "../stream/Usage.js"
import { timedOut } from "./failures.js"
import type { Rank } from "./Rank.js"

const CHECK_INTERVAL_MS = 5

const isReached = (point: Point): boolean => point[0].progress.pollPast(point[1])

/** One call, from when it is made until it is done on the GPU. */
export class Watch {
  /** When its time began to count. */
  private since: number | undefined = undefined
  private start: Point | undefined = undefined
  private end: Point | "now" | undefined = undefined

  /** `describe` says what the rank waits in, or for. */
  constructor(readonly describe: () => string) {}

  /** Stops its clock until the work ahead of it on the GPU, which may be long, has reached this point. */
  startAfter(point: Point): void {
    this.start = point
    this.since = undefined
  }

  endAt(point: Point): void {
    this.end = point
  }

  /** For a call that may have left nothing on the GPU. */
  endUnlessQueued(): void {
    this.end ??= "now"
  }

  pollDone(): boolean {
    return this.end === "now" || (this.end !== undefined && isReached(this.end))
  }

  /** How many milliseconds have counted against it. The first call after its start begins the count. */
  pollWaited(): number {
    if (this.start !== undefined && !isReached(this.start)) return 0
    const now = performance.now()
    this.since ??= now
    return now - this.since
  }
}

export class Watchdog {
  /** Oldest first. A rank's calls finish in order, so only the first is timed. */
  private readonly watches: Array<Watch> = []
  private timer: NodeJS.Timeout | undefined = undefined

  constructor(
    private readonly rank: Rank,
    readonly limitMs: number
  ) {}

  watch(describe: () => string): Watch {
    const watch = new Watch(describe)
    if (this.rank.team.failure !== undefined) return watch
    this.watches.push(watch)
    this.timer ??= setInterval(() => this.check(), CHECK_INTERVAL_MS)
    return watch
  }

  /** Whether every call so far is done. */
  pollIdle(): boolean {
    const { watches } = this
    const firstPending = watches.findIndex((watch) => !watch.pollDone())
    watches.splice(0, firstPending === -1 ? watches.length : firstPending)
    return watches.length === 0
  }

  stop(): void {
    this.watches.length = 0
    clearInterval(this.timer)
    this.timer = undefined
  }

  private check(): void {
    const { limitMs, rank } = this
    if (this.pollIdle()) return this.stop()
    rank.pollState()
    const [oldest] = this.watches
    if (oldest === undefined || oldest.pollWaited() < limitMs) return
    rank.team.abort(timedOut(rank.rank, limitMs, oldest.describe()))
  }
}

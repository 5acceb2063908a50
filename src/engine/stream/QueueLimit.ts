/**
 * How much work a stream may have queued. The driver blocks the thread when a hardware queue reaches 1,022
 * operations, and a context's busy streams share eight such queues.
 */
import type { Progress } from "./Progress.js"

const HARDWARE_QUEUES = 8
/** For a stream with a queue to itself. The margin is for the streams that may come to share it. */
const ALONE = 896
const SHARED = 64
/** With this much queued in the context, a stream takes more only when it is empty. */
const CONTEXT_LIMIT = 4096

interface Queue {
  readonly progress: Pick<Progress, "submitted" | "completed" | "pollIdle">
}

export class QueueLimit {
  /** The pacer's epoch in which the streams were last queried. That costs a call for each, so an epoch has one round. */
  private askedInEpoch = -1

  constructor(
    private readonly streams: ReadonlySet<Queue>,
    private readonly pacer: { readonly epoch: number }
  ) {}

  /** The limit for a stream that wants this much queued. If that is too low, it checks which streams are still busy. */
  limitFor(wanted: number): number {
    const limit = this.limitFromKnownProgress()
    if (wanted <= limit || limit === ALONE || this.askedInEpoch === this.pacer.epoch) return limit
    this.askedInEpoch = this.pacer.epoch
    for (const stream of this.streams) stream.progress.pollIdle()
    return this.limitFromKnownProgress()
  }

  private limitFromKnownProgress(): number {
    if (this.streams.size <= HARDWARE_QUEUES) return ALONE
    let busy = 0
    let total = 0
    for (const { progress } of this.streams) {
      const { completed, submitted } = progress
      if (completed >= submitted) continue
      busy++
      total += submitted - completed
    }
    if (busy <= HARDWARE_QUEUES) return ALONE
    return total < CONTEXT_LIMIT ? SHARED : 0
  }
}

/** A queue also holds only about 2.9 MB of kernel arguments, so a launch with many counts as several operations. */
export const launchWeight = (argumentBytes: number): number => 1 + Math.floor(argumentBytes / 2048)

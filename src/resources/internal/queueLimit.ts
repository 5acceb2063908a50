/**
 * How much work a stream may have queued. The driver blocks the thread when a hardware queue reaches 1,022
 * operations, and a context's busy streams share eight such queues.
 */

const HARDWARE_QUEUES = 8
/** For a stream with a queue to itself. The margin is for the streams that may come to share it. */
const ALONE = 896
const SHARED = 64
/** With this much queued in the context, a stream takes more only when it is empty. */
const CONTEXT_LIMIT = 4096

export const queueLimit = (
  streams: ReadonlySet<{ readonly submitted: number; readonly completed: number }>
): number => {
  if (streams.size <= HARDWARE_QUEUES) return ALONE
  let busy = 0
  let total = 0
  for (const { completed, submitted } of streams) {
    if (completed >= submitted) continue
    busy++
    total += submitted - completed
  }
  if (busy <= HARDWARE_QUEUES) return ALONE
  return total < CONTEXT_LIMIT ? SHARED : 0
}

/** A queue also holds only about 2.9 MB of kernel arguments, so a launch with many counts as several operations. */
export const launchWeight = (argumentBytes: number): number => 1 + Math.floor(argumentBytes / 2048)

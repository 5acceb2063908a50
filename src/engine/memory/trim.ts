import type { Core } from "../context/Core.js"
import { logIfFails } from "../failedReleases.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"

/**
 * Gives back what a context keeps for reuse: device memory, idle streams and page-locked memory. Unlocking beside a
 * running kernel would hold up other work, so on a busy device that part is left to finish in the background.
 */
export function* trimContext(core: Core): Task<void> {
  const { allocator, health, jobs, pacer, session, sparePinned, staging } = core
  yield* allocator.trim()
  yield* pacer.unlocked()
  if (health.ended !== undefined) return
  const isIdle = !session.isBusy()
  const stagingFrees = staging.takeUnusedBlocks().map((block) => jobs.add(new Job(block.free("when idle"))))
  for (const job of stagingFrees) logIfFails(core.backend, "pinned buffer", job)
  const frees = [...stagingFrees, ...sparePinned.discardAll()]
  if (isIdle) yield* session.unlockGate.keepOpenFor(frees)
}

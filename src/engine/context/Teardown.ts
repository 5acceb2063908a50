/** The two ways in which everything in a context ends: in order when we close it, and at once when it is lost. */
import { logIfFails } from "../failedReleases.js"
import type { Ending } from "../Resource.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import type { Core } from "./Core.js"

export class Teardown {
  private closing: Job<Array<unknown>> | undefined

  constructor(private readonly core: Core) {}

  /**
   * Releases everything in the context, children first, once the GPU is done with it. Every step is tried, and the
   * failures go to the first caller alone so that each is logged once.
   */
  *close(ending: Ending): Task<Array<unknown>> {
    if (this.closing !== undefined) {
      yield* this.closing.settled()
      return []
    }
    this.closing = new Job(this.releaseAll(this.core.health.end(ending)))
    return yield* this.closing.join()
  }

  /** Other native code reset or destroyed the context. Everything in it is ended with no driver call. */
  abandon(ending: Ending): void {
    const { core } = this
    for (const stream of core.streams) stream.progress.abandon()
    for (const hold of core.holds) {
      const releases = hold.end(ending)
      releases.onEnd(() => releases.value.forEach((error) => core.backend.onFailedRelease?.("resource", error)))
    }
    logIfFails(core.backend, "stream", core.stream.release(ending))
    core.session.cores.delete(core)
  }

  private *releaseAll(ending: Ending): Task<Array<unknown>> {
    const { core } = this
    const failures: Array<unknown> = []
    function* attempt(task: Task<unknown> | undefined): Task<void> {
      try {
        if (task !== undefined) yield* task
      } catch (error) {
        failures.push(error)
      }
    }
    core.session.unlockGate.force()
    for (const releases of Array.from(core.holds, (hold) => hold.end(ending))) {
      for (const error of yield* releases.join()) failures.push(error)
    }
    core.allocator.freeRecent()
    // An acquisition that was under way starts a release when it ends.
    while (core.jobs.size > 0 || !core.sparePinned.isEmpty) {
      core.sparePinned.discardAll()
      yield* core.jobs.settled()
    }

    yield* attempt(core.stream.release(ending)?.join())
    // A stream that is still listed could not be drained when it was released.
    for (const stream of Array.from(core.streams)) yield* attempt(stream.retire())
    for (const stream of core.spareStreams.takeAll()) yield* attempt(this.destroy("cuStreamDestroy_v2", stream))
    for (const block of yield* core.staging.close()) yield* attempt(block.free("now"))
    yield* attempt(core.allocator.close())
    // A fiber that waits on the whole context holds one of the pool's events.
    yield* attempt(core.events.allReturned())
    for (const event of core.events.takeAll()) yield* attempt(this.destroy("cuEventDestroy_v2", event))
    core.session.cores.delete(core)
    core.health.markClosed()
    return failures
  }

  private *destroy(call: "cuEventDestroy_v2" | "cuStreamDestroy_v2", handle: number): Task<void> {
    const { calls, health, pacer } = this.core
    yield* pacer.ready()
    if (health.exists()) calls.call(call, handle)
  }
}

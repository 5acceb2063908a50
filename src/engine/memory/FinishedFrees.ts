/**
 * Where memory is freed once its work is done, in a context that has many streams.
 *
 * When the allocating stream has no free memory, the driver searches every stream that has some, at about 1.5 µs each.
 * So while many are in use, such memory is freed on one more stream, which does nothing else and is always idle.
 */
import type { Core } from "../context/Core.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { StreamImpl } from "../stream/Stream.js"
import type { Usage } from "../stream/Usage.js"

/** With no more streams than this, searching them all costs less than taking memory from the idle one. */
const FEW_STREAMS = 4

export class FinishedFrees {
  private stream: StreamImpl | undefined = undefined
  private creating: Job<void> | undefined = undefined

  constructor(private readonly core: Core) {}

  /** Call before adding a stream to the context. The pacer must be unlocked, and is when this ends. */
  *prepare(): Task<void> {
    if (this.creating !== undefined || this.core.streams.size <= FEW_STREAMS) return
    // If this fails, memory is freed as it is with few streams.
    this.creating = new Job(this.create())
    yield* this.creating.settled()
    yield* this.core.health.ready()
  }

  /** The idle stream, if memory with this usage should be freed there. */
  streamFor(usage: Usage): StreamImpl | undefined {
    const { core, stream } = this
    if (stream === undefined || core.streams.size - 1 <= FEW_STREAMS || !core.streams.has(stream)) return undefined
    const last = usage.lastStream
    // The context's own stream reuses its own frees soonest. Other native code's work has no number to show that it is done.
    if (last === core.stream || last?.mayHaveForeignWork === true) return undefined
    return usage.isKnownUnused ? stream : undefined
  }

  private *create(): Task<void> {
    this.stream = yield* StreamImpl.create(this.core, undefined, 0)
    // It takes no work, and is not among the live resources. Teardown retires every stream that is still listed.
    this.stream.endUse("its scope closed")
  }
}

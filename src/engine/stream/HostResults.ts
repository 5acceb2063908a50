import type { Resource } from "../Resource.js"
import type { Prerequisites } from "./Prerequisites.js"
import type { StreamImpl } from "./Stream.js"

/** The list is cleared of settled entries each time that it has doubled. */
const FIRST_PRUNE = 16

/**
 * The pinned buffers that a context's streams have filled with results of other contexts' unconfirmed work. The host reads
 * these with no further call, so every wait that covers one must fail for as long as it holds the results of dead work.
 */
export class HostResults {
  private readonly writers = new Map<Resource, StreamImpl>()
  private pruneAt = FIRST_PRUNE

  noteWrite(resource: Resource, stream: StreamImpl): void {
    if (resource.kind !== "pinned buffer") return
    this.writers.set(resource, stream)
    if (this.writers.size < this.pruneAt) return
    this.prune()
    this.pruneAt = FIRST_PRUNE + 2 * this.writers.size
  }

  /** Adds what the buffers that this stream wrote still need. With no stream, it is all of them. */
  addPrerequisitesTo(all: Prerequisites, stream?: StreamImpl): Prerequisites {
    if (this.writers.size === 0) return all
    this.prune()
    for (const [{ usage }, writer] of this.writers) {
      if (stream === undefined || writer === stream) usage.addPrerequisitesTo(all, writer.core)
    }
    return all
  }

  private prune(): void {
    for (const resource of this.writers.keys()) {
      const { prerequisites } = resource.usage
      prerequisites?.dropConfirmed()
      if (resource.ended !== undefined || prerequisites?.isEmpty !== false) this.writers.delete(resource)
    }
  }
}

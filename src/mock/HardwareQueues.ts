/** Which of a context's hardware queues each busy stream is on. */
import type { Queues } from "../native/cuda/queues.js"
import type { HardwareQueue } from "./model.js"

export class HardwareQueues {
  readonly depth: number
  private readonly queues: ReadonlyArray<HardwareQueue>
  private turn = 0

  constructor({ count, depth }: Queues) {
    this.depth = depth
    this.queues = Array.from({ length: count }, () => ({ depth: 0 }))
  }

  /** An empty queue if there is one, and otherwise each in turn, however full it is. */
  choose(): HardwareQueue {
    return this.queues.find(({ depth }) => depth === 0) ?? this.queues[this.turn++ % this.queues.length]!
  }
}

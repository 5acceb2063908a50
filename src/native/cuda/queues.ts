/** The hardware queues that a context's streams share. A call that adds to a full one blocks its thread. */
import type { Host } from "../ffi/Descriptor.js"

export interface Queues {
  readonly count: number
  /** The number of the operation that blocks. */
  readonly depth: number
}

const DEFAULT_COUNT = 8
const MAX_COUNT = 32
const DEFAULT_SLOTS = 1024
/** The driver keeps these slots of each queue for itself. */
const RESERVED_SLOTS = 2

/** The values of `CUDA_SCALE_LAUNCH_QUEUES` that shorten the queues. Longer ones are used as if they were not. */
const scales = new Map([
  ["0.25x", 0.25],
  ["0.5x", 0.5]
])

/** The queues that the driver makes under these environment variables. */
export const queuesOf = (env: Host["env"]): Queues => {
  const connections = Number.parseInt(env["CUDA_DEVICE_MAX_CONNECTIONS"] ?? "")
  const scale = scales.get(env["CUDA_SCALE_LAUNCH_QUEUES"] ?? "") ?? 1
  return {
    count: connections >= 1 ? Math.min(connections, MAX_COUNT) : DEFAULT_COUNT,
    depth: DEFAULT_SLOTS * scale - RESERVED_SLOTS
  }
}

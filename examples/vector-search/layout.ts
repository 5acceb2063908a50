/** The sizes that search.cu is built around. */

/** Rows in a group, and threads in a block of `pick`. */
export const GROUP = 256

/** Halves in one 16-byte load. */
export const CHUNK = 8

/** Loads that a thread has in flight. */
export const IN_FLIGHT = 8

export const MAX_K = 128

/** Eight queries of this length fit in a block's shared memory. */
export const MAX_DIMENSIONS = 1024

/** Queries that go to the GPU together. Each needs four bytes of device memory for every row. */
export const MAX_BATCH = 32

/** The kernels that score `width` queries in a pass over the matrix, narrowest first. */
export const SCANS = [
  { name: "scan1", width: 1, block: 256 },
  { name: "scan4", width: 4, block: 128 },
  { name: "scan8", width: 8, block: 64 }
] as const

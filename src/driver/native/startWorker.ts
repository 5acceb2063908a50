import { Worker } from "node:worker_threads"

/**
 * Starts one of this package's threads. It takes none of the application's flags, and no `NODE_OPTIONS`, since their
 * loaders and preloads would run again in it. Native code reads the process's environment regardless.
 */
export const startWorker = (entry: URL, workerData: unknown): Worker =>
  // Yarn's Plug'n'Play finds packages only through the hooks that it puts in NODE_OPTIONS.
  new Worker(entry, { workerData, execArgv: [], env: process.versions["pnp"] === undefined ? {} : process.env })

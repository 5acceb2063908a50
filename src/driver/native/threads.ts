/** Starts and stops this package's threads. See termination.js for why they are never simply terminated. */
import { setTimeout as sleep } from "node:timers/promises"
import { Worker } from "node:worker_threads"
import { FLAGS, INSIDE, STOPPING } from "./termination.js"

/** Far longer than opening a library takes. It only matters if a thread was killed by someone else. */
const EXIT_WAIT_MS = 10_000

const running = new Map<Worker, Int32Array>()

/** Node terminates every worker straight after the `exit` event, however the process came to end. */
const beforeExit = () => {
  for (const flags of running.values()) Atomics.store(flags, STOPPING, 1)
  for (const flags of running.values()) Atomics.wait(flags, INSIDE, 1, EXIT_WAIT_MS)
}

/**
 * The thread takes none of the application's flags, and no `NODE_OPTIONS`, since their loaders and preloads would run
 * again in it. Native code reads the process's environment regardless.
 */
export const startWorker = (entry: URL, data: object): Worker => {
  const flags = new Int32Array(new SharedArrayBuffer(8))
  // Yarn's Plug'n'Play finds packages only through the hooks that it puts in NODE_OPTIONS.
  const env = process.versions["pnp"] === undefined ? {} : process.env
  const workerData = { ...data, [FLAGS]: flags }
  // These threads print nothing, and piping their output would make this thread set up its own streams first.
  const worker = new Worker(entry, { workerData, execArgv: [], env, stdout: true, stderr: true })
  if (running.size === 0) process.on("exit", beforeExit)
  running.set(worker, flags)
  worker.once("exit", () => {
    running.delete(worker)
    if (running.size === 0) process.off("exit", beforeExit)
  })
  return worker
}

/** Terminates a thread from `startWorker` as soon as that is safe, and resolves when it has ended. */
export const stopWorker = async (worker: Worker): Promise<void> => {
  const flags = running.get(worker)
  if (flags === undefined) return
  Atomics.store(flags, STOPPING, 1)
  while (running.has(worker) && Atomics.load(flags, INSIDE) === 1) await sleep(1)
  await worker.terminate()
}

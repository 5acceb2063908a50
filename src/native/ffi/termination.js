/**
 * koffi aborts the process if its thread is terminated while it loads, opens a library, declares a function or throws.
 * Calls of declared functions are safe. So a thread and its parent share two flags: the thread raises `INSIDE` around
 * those steps, and the parent raises `STOPPING` and lets `INSIDE` fall before it terminates the thread or exits.
 */
import { workerData } from "node:worker_threads"

export const INSIDE = 0
export const STOPPING = 1
/** The flags' key in `workerData`. */
export const FLAGS = "effect-cuda/termination"

/** @type {Int32Array | undefined} */
const flags = workerData?.[FLAGS]

/**
 * Runs a synchronous step that termination must not cut into. On a thread that is not ours, it only runs it.
 * @template A
 * @param {() => A} step
 * @returns {A}
 */
export const undisturbed = (step) => {
  if (flags === undefined || Atomics.exchange(flags, INSIDE, 1) === 1) return step()
  try {
    if (Atomics.load(flags, STOPPING) === 0) return step()
  } finally {
    Atomics.store(flags, INSIDE, 0)
    Atomics.notify(flags, INSIDE)
  }
  // Termination is on its way, and ends this wait.
  for (;;) Atomics.wait(flags, STOPPING, 1)
}

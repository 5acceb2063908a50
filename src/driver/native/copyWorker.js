/** A copy thread: it takes chunks of whatever burst is on offer, and sleeps when there is none. */
import { readlinkSync } from "node:fs"
import { basename } from "node:path"
import { parentPort, workerData } from "node:worker_threads"
import { Burst, busyAt, taskAt, UNCLAIMED } from "./burst.js"
import { undisturbed } from "./termination.js"

/** @typedef {{ memory: SharedArrayBuffer, slot: number }} Setup */

/** Covers the turn of the event loop between two bursts of one transfer. */
const SPIN_MS = 0.1

const taskId = () => {
  try {
    return Number(basename(readlinkSync("/proc/thread-self")))
  } catch {
    return 0
  }
}

const { memory, slot } = /** @type {Setup} */ (workerData)
const burst = undisturbed(() => new Burst(memory))
Atomics.store(burst.words, taskAt(slot), taskId())
parentPort?.postMessage("ready")

for (;;) {
  if (!burst.spin(UNCLAIMED, false, SPIN_MS)) Atomics.wait(burst.words, UNCLAIMED, 0)
  Atomics.store(burst.words, busyAt(slot), 1)
  burst.drain()
  Atomics.store(burst.words, busyAt(slot), 0)
}

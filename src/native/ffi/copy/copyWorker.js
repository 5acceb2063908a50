/** A copy thread: it takes chunks of whatever burst is on offer, and sleeps when there is none. */
import { readlinkSync } from "node:fs"
import { basename } from "node:path"
import { parentPort, workerData } from "node:worker_threads"
import { Burst, busyAt, taskAt, UNCLAIMED } from "./burst.js"
import { undisturbed } from "../termination.js"

/** @typedef {{ memory: SharedArrayBuffer, slot: number, spinMs: number }} Setup */

const taskId = () => {
  try {
    return Number(basename(readlinkSync("/proc/thread-self")))
  } catch {
    return 0
  }
}

const { memory, slot, spinMs } = /** @type {Setup} */ (workerData)
const burst = undisturbed(() => new Burst(memory))
Atomics.store(burst.words, taskAt(slot), taskId())
parentPort?.postMessage("ready")

for (;;) {
  if (!burst.spin(UNCLAIMED, false, spinMs)) Atomics.wait(burst.words, UNCLAIMED, 0)
  Atomics.store(burst.words, busyAt(slot), 1)
  burst.drain()
  Atomics.store(burst.words, busyAt(slot), 0)
}

/** Runs probeMain.js and passes on its answer. It is a thread because starting a process blocks the caller. */
import { fork } from "node:child_process"
import { parentPort, workerData } from "node:worker_threads"

const PROBE_MILLIS = 10_000

fork(new URL("./probeMain.js", import.meta.url), {
  // This thread's own environment has NODE_OPTIONS only where packages cannot be found without it.
  env: { ...workerData.env, NODE_OPTIONS: process.env["NODE_OPTIONS"], ELECTRON_RUN_AS_NODE: "1" },
  execArgv: [],
  stdio: ["ignore", "ignore", "ignore", "ipc"],
  timeout: PROBE_MILLIS,
  killSignal: "SIGKILL"
}).once("message", (found) => parentPort?.postMessage(found))

/** The real copy thread, except that it dies or dawdles between claiming its first chunk and copying it. */
import { workerData } from "node:worker_threads"
import { Burst } from "../../src/native/ffi/copy/burst.js"

const { claimed, fault } = /** @type {{ claimed: Int32Array, fault: "die" | "dawdle" }} */ (workerData)

/** @type {(this: Burst) => void} */
const drain = Reflect.get(Burst.prototype, "drain")

Burst.prototype.drain = function () {
  const { memcpy } = this
  this.memcpy = (target, source, bytes) => {
    Atomics.store(claimed, 0, 1)
    Atomics.notify(claimed, 0)
    if (fault === "die") process.exit(1)
    Atomics.wait(claimed, 0, 1, 200)
    this.memcpy = memcpy
    memcpy(target, source, bytes)
  }
  drain.call(this)
}

await import("../../src/native/ffi/copy/copyWorker.js")

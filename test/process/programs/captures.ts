/** This thread builds graphs while a worker thread waits for the whole of the same context, over and over. */
import { once } from "node:events"
import { isMainThread, parentPort, workerData } from "node:worker_threads"
import { Effect } from "effect"
import { CudaContext, CudaGraph, DeviceBuffer } from "effect-cuda"
import { runOn, say, startWorker } from "./support.js"

const WAITS = 300

if (isMainThread) {
  const driver = process.argv[2]
  const program = Effect.gen(function* () {
    const data = yield* DeviceBuffer.make("i32", 1)
    const worker = startWorker(import.meta.url, driver)
    yield* Effect.promise(() => once(worker, "message"))
    let waits: unknown
    worker.once("message", (count) => (waits = count))
    while (waits === undefined)
      yield* Effect.scoped(CudaGraph.capture(Effect.replicateEffect(DeviceBuffer.fill(data, 1), 200)))
    yield* say({ waits })
  })
  await runOn(driver, program)
} else {
  const program = Effect.gen(function* () {
    const wait = Effect.andThen(CudaContext.synchronize(yield* CudaContext.CudaContext), Effect.sleep(1))
    parentPort?.postMessage("ready")
    parentPort?.postMessage((yield* Effect.replicateEffect(wait, WAITS)).length)
  })
  await runOn(workerData, program)
}

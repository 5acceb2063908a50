/** Worker threads are terminated one after another while they hold page-locked memory, and each copies first. */
import { once } from "node:events"
import { isMainThread, parentPort, workerData } from "node:worker_threads"
import { Effect } from "effect"
import { CudaContext, DeviceBuffer, PinnedBuffer } from "effect-cuda"
import { contextOf } from "../../../src/engine/context/Context.js"
import { pinnedRange } from "../../../src/engine/memory/pinned.js"
import { statusName } from "../../../src/errors/status.js"
import { runOn, say, startWorker } from "./support.js"

interface Report {
  readonly sum: number
  readonly address: number
}

const copies = Effect.forEach([100, 500_000, 3_000_000], (length) =>
  Effect.gen(function* () {
    const buffer = yield* DeviceBuffer.from(new Uint8Array(length).fill(7))
    const pinned = yield* DeviceBuffer.download(buffer, yield* PinnedBuffer.make("u8", length))
    const sum = pinned.array.at(-1)! + (yield* DeviceBuffer.download(buffer)).at(-1)!
    return { sum, address: pinnedRange(pinned).raw }
  })
)

if (isMainThread) {
  const driver = process.argv[2]
  const terminateOne = Effect.promise(async () => {
    const worker = startWorker(import.meta.url, driver)
    const [reports] = (await once(worker, "message")) as [Array<Report>]
    await worker.terminate()
    return reports
  })
  const unregisterAgain = ({ address, sum }: Report) =>
    Effect.gen(function* () {
      const { core } = contextOf(yield* CudaContext.CudaContext)
      const status = yield* Effect.promise(() => core.backend.offload(core.raw, "cuMemHostUnregister", address))
      return `${sum} ${statusName(status)}`
    })
  const round = Effect.flatMap(terminateOne, (reports) => Effect.forEach(reports, unregisterAgain))
  const all = Effect.all([Effect.replicateEffect(round, 5), copies])
  await runOn(
    driver,
    Effect.flatMap(all, ([workers, main]) => say({ workers: workers.flat(), main: main.map(({ sum }) => sum) }))
  )
} else {
  const report = (result: unknown) => Effect.sync(() => parentPort?.postMessage(result))
  await runOn(workerData, Effect.andThen(Effect.flatMap(copies, report), Effect.sleep("1 minute")))
}

/** Four worker threads use the library at once, each bound to the device for its own native code. */
import { once } from "node:events"
import { isMainThread, parentPort, workerData } from "node:worker_threads"
import { Effect, Layer } from "effect"
import { ContextCache, CudaContext, Device, DeviceBuffer, Kernel } from "effect-cuda"
import { driverNamed, loadKernels, one, say, startWorker } from "./support.js"

const work = (value: number) =>
  Effect.gen(function* () {
    const bound = yield* ContextCache.bind(0)
    const context = yield* ContextCache.get(0)
    const result = yield* Effect.gen(function* () {
      const [{ slowFill }, data] = yield* Effect.all([loadKernels, DeviceBuffer.zeros("i32", 2)])
      yield* Kernel.launch(slowFill, one, data, 2, value, 5)
      return [...(yield* DeviceBuffer.download(data))]
    }).pipe(Effect.scoped, Effect.provideService(CudaContext.CudaContext, context))
    yield* CudaContext.requireCurrent(context)
    return { bound, result }
  })

if (isMainThread) {
  const driver = process.argv[2]
  const results = await Promise.all(
    [1, 2, 3, 4].map(async (value) => {
      const worker = startWorker(import.meta.url, { driver, value })
      const [message, exit] = await Promise.all([once(worker, "message"), once(worker, "exit")])
      return { ...(message[0] as object), exit: exit[0] as number }
    })
  )
  const main = Effect.provide(Effect.andThen(Device.count, CudaContext.hasCurrent), driverNamed(driver))
  await Effect.runPromise(Effect.flatMap(main, (mainBound) => say({ results, mainBound })))
} else {
  const { driver, value } = workerData as { driver: string; value: number }
  const layer = Layer.provide(ContextCache.layer, driverNamed(driver))
  parentPort?.postMessage(await Effect.runPromise(Effect.provide(work(value), layer)))
}

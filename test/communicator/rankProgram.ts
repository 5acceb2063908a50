/** One rank on the real GPU, in a process of its own. Its arguments are what to do, the id, its rank and the size. */
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { Effect, Layer, Metric } from "effect"
import { Communicator, Cuda, CudaGraph, CudaMetrics, CudaModule, DeviceBuffer, NativeDriver, Nccl } from "effect-cuda"
import { say } from "../process/programs/support.js"
import { numbersOf } from "../support/numbers.js"
import { runScenario, scenarios } from "./scenarios.js"

const [task, encodedId, ...numbers] = process.argv.slice(2)
const [rank, size] = numbers.map(Number)
const id = Buffer.from(encodedId, "base64")

const join = (timeout = 30_000) => Communicator.make({ id, rank, size, timeout })

const add = (self: Communicator.Communicator, buffer: DeviceBuffer.DeviceBuffer<"f32">) =>
  Communicator.allReduce(self, { from: buffer, to: buffer, op: "sum" })

const failureOf = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.map(Effect.flip(effect), (error) => ({ tag: Reflect.get(Object(error), "_tag"), message: String(error) }))

/** Says how the effect failed, and then that its scope left nothing behind and the device still works. */
const surviving = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const liveResources = Effect.map(Metric.value(CudaMetrics.liveResources), ({ value }) => value)
    const request = Effect.scoped(Effect.flatMap(DeviceBuffer.from(Float32Array.of(7)), numbersOf))
    yield* request
    const before = yield* liveResources
    const failure = yield* failureOf(Effect.scoped(effect))
    const leaked = (yield* liveResources) - before
    const afterwards = yield* request
    yield* say({ ...failure, leaked, afterwards })
  })

/** Repeats a large all-reduce until it fails. */
const untilKilled = (captured: boolean) =>
  Effect.gen(function* () {
    const self = yield* join()
    const buffer = yield* DeviceBuffer.zeros("f32", 2 ** 24)
    const step = captured ? CudaGraph.launch(yield* CudaGraph.capture(add(self, buffer))) : add(self, buffer)
    const first = yield* DeviceBuffer.slice(buffer, 0, 1)
    yield* Effect.andThen(step, DeviceBuffer.download(first))
    yield* Effect.replicateEffect(step, 50)
    yield* say("in flight")
    for (;;) yield* Effect.andThen(DeviceBuffer.download(first), Effect.replicateEffect(step, 50))
  })

/** Rank 1 stays alive, but makes no more calls, until its input is closed. */
const besideSilentRank = (isConnected: boolean) =>
  Effect.gen(function* () {
    const self = yield* join(5000)
    const buffer = yield* DeviceBuffer.zeros("f32", 4)
    if (isConnected) yield* Effect.andThen(add(self, buffer), DeviceBuffer.download(buffer))
    if (rank === 1) return yield* Effect.promise(() => once(process.stdin.resume(), "end"))
    yield* add(self, buffer)
    // This waits for the collective's kernel and holds up every other call, which must not hold up the abort.
    yield* CudaModule.load(readFileSync(new URL("../fixtures/kernels.ptx", import.meta.url)))
    return yield* DeviceBuffer.download(buffer)
  })

const tasks = {
  scenarios: () =>
    Effect.flatMap(join(), (self) =>
      Effect.forEach(Object.entries(scenarios), ([title, scenario]) =>
        Effect.andThen(runScenario(self, scenario), say(title))
      )
    ),
  killed: () => surviving(untilKilled(false)),
  "killed in a graph": () => surviving(untilKilled(true)),
  "silent from the start": () => (rank === 0 ? surviving(besideSilentRank(false)) : besideSilentRank(false)),
  "silent later": () => (rank === 0 ? surviving(besideSilentRank(true)) : besideSilentRank(true))
}

export type Task = keyof typeof tasks

const Gpu = Layer.provideMerge(Nccl.layer(), Layer.provideMerge(Cuda.layer(), NativeDriver.layer()))

await Effect.runPromise(Effect.provide(Effect.scoped(tasks[task as Task]()), Gpu))

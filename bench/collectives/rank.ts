/** One of this package's two ranks in ../collectives.ts. It answers each line of its input with a line of JSON. */
import { createInterface } from "node:readline"
import { Effect, Exit, Layer, Scope } from "effect"
import { Communicator, Cuda, CudaStream, DeviceBuffer, NativeDriver, Nccl } from "effect-cuda"
import { expect, reply, watchEventLoop } from "../library/measure.js"

const rank = Number(process.argv[2])
const id = Buffer.from(process.argv[3]!, "base64")

/** The longest gap of the event loop in each phase. */
const stalls: Record<string, number> = {}

/** Small requests run beside the phase, since the event loop stalls only if it calls a driver that is busy. */
const besideRequests = <A, E, R>(phase: string, effect: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const small = yield* DeviceBuffer.zeros("f32", 1)
    const request = Effect.andThen(DeviceBuffer.fill(small, 1), DeviceBuffer.download(small))
    yield* request
    yield* Effect.forkScoped(CudaStream.isolated(Effect.forever(Effect.delay(request, 1))))
    const longestGap = watchEventLoop()
    const result = yield* effect
    stalls[phase] = longestGap()
    return result
  }).pipe(Effect.scoped)

const program = Effect.gen(function* () {
  const lifetime = yield* Scope.make()
  const joining = Effect.provideService(Communicator.make({ id, rank, size: 2 }), Scope.Scope, lifetime)
  const self = yield* besideRequests("joining", joining)

  const measure = Effect.fnUntraced(function* (length: number, count: number) {
    const [from, to] = [yield* DeviceBuffer.make("f32", length), yield* DeviceBuffer.zeros("f32", length)]
    yield* DeviceBuffer.fill(from, rank + 1)
    const call = Communicator.allReduce(self, { from, to, op: "sum" })
    const callAndWait = Effect.andThen(call, CudaStream.synchronize())
    yield* callAndWait
    const longestGap = watchEventLoop()
    const start = performance.now()
    yield* Effect.replicateEffect(callAndWait, count)
    const middle = performance.now()
    yield* Effect.replicateEffect(call, count)
    const queued = performance.now()
    yield* CudaStream.synchronize()
    const end = performance.now()
    stalls["all-reducing"] = Math.max(stalls["all-reducing"] ?? 0, longestGap())
    expect((yield* DeviceBuffer.download(yield* DeviceBuffer.slice(to, length - 1)))[0] === 3, "an all-reduce")
    return { awaited: (middle - start) / count, inBurst: (end - middle) / count, onHost: (queued - middle) / count }
  }, Effect.scoped)

  yield* besideRequests("the first call", measure(1024, 1))
  reply({ ready: true })
  const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]()
  for (;;) {
    const line = yield* Effect.promise(() => lines.next())
    const request = line.done === true ? null : (JSON.parse(line.value) as { length: number; count: number } | null)
    if (request === null) break
    reply(yield* measure(request.length, request.count))
  }
  yield* besideRequests("closing", Scope.close(lifetime, Exit.void))
  reply(stalls)
})

const Gpu = Layer.provideMerge(Nccl.layer(), Layer.provideMerge(Cuda.layer(), NativeDriver.layer()))

await Effect.runPromise(Effect.provide(program, Gpu))

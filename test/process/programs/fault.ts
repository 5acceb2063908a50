/** A kernel stores to address 8 while fibers wait in every way there is. */
import { Effect } from "effect"
import {
  Cuda,
  CudaContext,
  CudaEvent,
  CudaGraph,
  CudaStream,
  Device,
  DeviceBuffer,
  Kernel,
  PinnedBuffer,
  PrimaryContext
} from "effect-cuda"
import { driverNamed, loadKernels, one, say } from "./support.js"

let finalizers = 0
const counted = Effect.addFinalizer(() => Effect.sync(() => finalizers++))

const program = Effect.gen(function* () {
  yield* counted
  const { slowFault, slowFill } = yield* loadKernels
  const [data, pinned, event, stream] = yield* Effect.all([
    DeviceBuffer.from(Int32Array.of(1)),
    PinnedBuffer.make("i32", 1),
    CudaEvent.make(),
    CudaStream.make()
  ])
  const fill = Kernel.launch(slowFill, one, data, 1, 1, 0)
  yield* CudaGraph.capture(fill)
  yield* counted
  yield* Effect.all([Kernel.launch(slowFault, one, 8, 100), fill, CudaEvent.record(event)])
  const waits: Array<Effect.Effect<unknown, { readonly _tag: string }, CudaContext.CudaContext>> = [
    CudaStream.synchronize(),
    CudaEvent.synchronize(event),
    CudaContext.synchronize(data.context),
    DeviceBuffer.download(data),
    CudaStream.use(DeviceBuffer.download(data, pinned), stream),
    Effect.forever(fill)
  ]
  const errors = yield* Effect.all(waits.map(Effect.flip), { concurrency: "unbounded" })
  errors.push(yield* Effect.flip(DeviceBuffer.make("u8", 1)))
  return { tags: errors.map(({ _tag }) => _tag), distinct: new Set(errors).size }
})

await Effect.gen(function* () {
  const result = yield* Effect.provide(Effect.scoped(program), Cuda.layer())
  const afterwards = yield* Effect.flip(Effect.scoped(Effect.flatMap(Device.get(0), PrimaryContext.retain)))
  yield* say({ ...result, finalizers, afterwards: afterwards._tag })
}).pipe(Effect.provide(driverNamed(process.argv[2])), Effect.runPromise)

/** Ends, in the way that the second argument names, while a kernel and a copy are in flight. */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Effect, Layer, Scope } from "effect"
import { Cuda, CudaStream, DeviceBuffer, Kernel } from "effect-cuda"
import { driverNamed, loadKernels, one, say } from "./support.js"

const [, , driver, ending] = process.argv
const Gpu = Layer.provide(Cuda.layer(), driverNamed(driver))

const program = Effect.gen(function* () {
  yield* Effect.addFinalizer(() => say("finalized"))
  const { slowFill } = yield* loadKernels
  const data = yield* DeviceBuffer.from(new Int32Array(2 ** 22))
  yield* Kernel.launch(slowFill, one, data, 1, 1, 300)
  yield* DeviceBuffer.upload(yield* DeviceBuffer.slice(data, 0, 1), Int32Array.of(1))
  yield* say("in flight")
  if (ending === "exit") process.exit(7)
  if (ending === "signal") return yield* Effect.andThen(CudaStream.synchronize(), Effect.never)
})

if (ending === "unclosed") {
  const scope = Effect.runSync(Scope.make())
  await Effect.runPromise(
    Effect.flatMap(Layer.build(Gpu), (services) => Effect.provide(program, services)).pipe(
      Effect.provideService(Scope.Scope, scope)
    )
  )
} else {
  NodeRuntime.runMain(Effect.provide(Effect.scoped(program), Gpu))
}

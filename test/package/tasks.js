/** Short uses of the installed package, for any runtime: `tasks.js TASK [ARGUMENT...]`. It prints a result or an error. */
import process from "node:process"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { Effect, Layer } from "effect"
import { Capability, Compiler, Cuda, CudaLibrary, CudaModule, Device, DeviceBuffer, Kernel } from "effect-cuda"
import { NativeDriver, Nvrtc, Param } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"

const [task = "", ...args] = process.argv.slice(2)
const [first = "", second = "{}"] = args

/** @param {CudaModule.CudaModule} module */
const saxpy = (module) =>
  Effect.gen(function* () {
    const kernel = yield* Kernel.get(module, "saxpy", [Param.f32, Param.constPtr("f32"), Param.ptr("f32"), Param.i32])
    const x = yield* DeviceBuffer.from(new Float32Array([1, 2, 3]))
    const y = yield* DeviceBuffer.zeros("f32", 3)
    yield* Kernel.launch(kernel, Kernel.cover(3), 2, x, y, 3)
    return (yield* DeviceBuffer.download(y)).join(" ")
  })

const OnMock = Layer.provide(Cuda.layer(), MockDriver.layer())

/** @typedef {Compiler.Compiler | import("effect/Scope").Scope | Layer.Layer.Success<typeof NodeFileSystem.layer>} Services */

/** @type {Record<string, Effect.Effect<unknown, { readonly _tag: string, readonly message: string }, Services>>} */
const tasks = {
  mock: Effect.flatMap(CudaModule.fromFile(first), saxpy).pipe(Effect.scoped, Effect.provide(OnMock)),

  nvrtc: Effect.flatMap(CudaModule.fromSourceFile(first), saxpy).pipe(Effect.scoped, Effect.provide(OnMock)),

  /** The stand-in counts these calls through an out parameter. It lacks the last, which takes addresses of arrays. */
  standIn: Effect.gen(function* () {
    const counts = [yield* Device.count, yield* Device.count]
    const loading = CudaLibrary.load(".version 8.0\n.target sm_75\n.address_size 64\n")
    const refusal = yield* Effect.match(loading, { onSuccess: () => undefined, onFailure: (error) => error })
    return `${counts.join(" ")} ${refusal?.call} ${refusal?.codeName}`
  }).pipe(Effect.scoped, Effect.provide(NativeDriver.layer())),

  half: Effect.gen(function* () {
    const buffer = yield* DeviceBuffer.from(Float16Array.of(0.5, 2))
    return `${buffer.type} ${(yield* DeviceBuffer.download(buffer, new Float16Array(2))).join(" ")}`
  }).pipe(Effect.scoped, Effect.provide(OnMock)),

  compile: Effect.suspend(() => Compiler.compile(first, { ...JSON.parse(second), architecture: "compute_80" })).pipe(
    Effect.map(({ image }) => image),
    Effect.scoped,
    Effect.provide(OnMock)
  ),

  probe: Effect.map(Capability.probe, ({ nvrtc }) => `nvrtc: ${nvrtc !== undefined}`).pipe(
    Effect.provide(NativeDriver.layer())
  )
}

const chosen = tasks[task] ?? Effect.die(`There is no task ${task}`)
await chosen.pipe(
  Effect.scoped,
  Effect.provide(Layer.provideMerge(Nvrtc.layerWithDiskCache({ directory: "cache" }), NodeFileSystem.layer)),
  Effect.match({ onSuccess: console.log, onFailure: ({ _tag, message }) => console.log(`${_tag}: ${message}`) }),
  Effect.runPromise
)

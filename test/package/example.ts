/** An application of the installed package. `mode` is `mock`, `native`, or `nvrtc` to compile for the mock. */
import { Effect, Layer } from "effect"
import { Cuda, CudaModule, DeviceBuffer, Kernel, NativeDriver, Nvrtc, Param } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"

export const main = (mode: string, code: string): Promise<string> => {
  const program = Effect.gen(function* () {
    const module = yield* mode === "nvrtc" ? CudaModule.fromSource(code) : CudaModule.load(code)
    const saxpy = yield* Kernel.get(module, "saxpy", [Param.f32, Param.constPtr("f32"), Param.ptr("f32"), Param.i32])
    const x = yield* DeviceBuffer.from(new Float32Array([1, 2, 3]))
    const y = yield* DeviceBuffer.zeros("f32", 3)
    yield* Kernel.launch(saxpy, { grid: 1, block: 256 }, 2, x, y, 3)
    return yield* DeviceBuffer.download(y)
  })
  const driver = mode === "native" ? NativeDriver.layer() : MockDriver.layer()
  return program.pipe(
    Effect.scoped,
    Effect.provide([Cuda.layer({ device: 0 }).pipe(Layer.provide(driver)), Nvrtc.layer()]),
    Effect.match({ onSuccess: (y) => y.join(" "), onFailure: (error) => `${error._tag} ${error.codeName}` }),
    Effect.runPromise
  )
}

// @effect-diagnostics missingEffectContext:off
/** Reading a file needs a `FileSystem`, and must not pass for needing nothing where its package is absent. */
export const withoutFileSystem = () => {
  const loading = Effect.scoped(CudaModule.fromFile("kernels.ptx"))
  const provided = Effect.provide(loading, Layer.provide(Cuda.layer(), MockDriver.layer()))
  // @ts-expect-error The service is missing.
  return Effect.runPromise(provided)
}

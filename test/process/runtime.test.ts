/** The CUDA runtime library binds the thread behind our back. Neither side may disturb the other. */
import { expect, it } from "@effect/vitest"
import { Effect, Option } from "effect"
import { CudaContext, CudaStream, Device, DeviceBuffer, Kernel, NativeDriver, PrimaryContext } from "effect-cuda"
import koffi from "koffi"
import { fails, loadKernels, manualScope, one, read } from "../support/conformance.js"
import { describeGpu } from "../support/drivers.js"
import { findInToolkit } from "../support/toolkit.js"

const found = ["lib64", "lib"].flatMap((folder) =>
  ["13", "12"].map((major) => findInToolkit(`${folder}/libcudart.so.${major}`))
)
const path = found.find((candidate) => candidate.path !== undefined)?.path

const DEVICE_TO_HOST = 2

const loadRuntime = (file: string) => {
  const library = koffi.load(file)
  const call = (declaration: string) => {
    const fn = library.func(declaration)
    return (...args: Array<unknown>) => expect(fn(...args), declaration).toBe(0)
  }
  const [malloc, copy] = [call("int cudaMalloc(void*, size_t)"), call("int cudaMemcpy(void*, uint64_t, size_t, int)")]
  return {
    library,
    memset: call("int cudaMemsetAsync(uint64_t, int, size_t, uint64_t)"),
    free: call("int cudaFree(uint64_t)"),
    reset: call("int cudaDeviceReset()"),
    synchronize: call("int cudaDeviceSynchronize()"),
    allocate: () => {
      const pointer = new BigUint64Array(1)
      malloc(pointer, 4)
      return pointer[0]!
    },
    read: (pointer: bigint) => {
      const value = new Int32Array(1)
      copy(value, pointer, 4, DEVICE_TO_HOST)
      return value[0]
    }
  }
}

describeGpu("beside the CUDA runtime", () => {
  if (path === undefined) return it.skip("is skipped: no toolkit with libcudart was found; set CUDA_HOME")
  let loaded: ReturnType<typeof loadRuntime> | undefined
  const cudart = () => (loaded ??= loadRuntime(path))

  it.live("keeps the runtime's binding and memory, and shares memory and streams with it", () =>
    Effect.gen(function* () {
      const runtime = cudart()
      const theirs = runtime.allocate()
      runtime.memset(theirs, 0, 4, 0)
      runtime.synchronize()
      const binding = yield* CudaContext.current
      expect(Option.isSome(binding)).toBe(true)

      const device = yield* Device.get(0)
      yield* Effect.gen(function* () {
        const explicit = yield* CudaContext.make(device)
        const [{ increment }, ours] = yield* CudaContext.use(
          Effect.all([loadKernels, DeviceBuffer.zeros("i32", 1)]),
          explicit
        )
        expect([yield* CudaContext.current, runtime.read(theirs)]).toEqual([binding, 0])
        yield* Kernel.launch(increment, one, ours, 1)
        expect([yield* read(ours), yield* CudaContext.current]).toEqual([[1], binding])
      }).pipe(Effect.scoped)

      yield* Effect.gen(function* () {
        const borrowed = yield* CudaContext.unsafeBorrow(Option.getOrThrow(binding))
        yield* Effect.gen(function* () {
          const [{ increment }, shared] = yield* Effect.all([loadKernels, DeviceBuffer.unsafeBorrow(theirs, "i32", 1)])
          yield* CudaStream.unsafeSubmit({ writes: [shared] }, (stream) => runtime.memset(theirs, 1, 4, stream))
          yield* Kernel.launch(increment, one, shared, 1)
        }).pipe(CudaContext.use(borrowed))
      }).pipe(Effect.scoped)

      expect([yield* CudaContext.current, runtime.read(theirs)]).toEqual([binding, 0x01010102])
      runtime.free(theirs)
    }).pipe(Effect.provide(NativeDriver.layer()))
  )

  it.live("notices the runtime's reset, and frees nothing of the new context's", () =>
    Effect.gen(function* () {
      const runtime = cudart()
      const before = yield* manualScope
      const old = yield* before.run(Effect.flatMap(Device.get(0), PrimaryContext.retain))
      const [{ noop }, stale] = yield* before.run(
        CudaContext.use(Effect.all([loadKernels, DeviceBuffer.from(Int32Array.of(1))]), old)
      )
      yield* CudaContext.synchronize(old)
      runtime.reset()
      const theirs = runtime.allocate()
      runtime.memset(theirs, 2, 4, 0)
      yield* fails(read(stale), "ResourceReleased")
      yield* fails(Kernel.launch(noop, one), "ResourceReleased")
      yield* before.close
      expect(runtime.read(theirs)).toBe(0x02020202)
    }).pipe(Effect.scoped, Effect.provide(NativeDriver.layer()))
  )
})

/** What kernels, and the resources in errors, are called. */
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import {
  CudaEvent,
  CudaGraph,
  CudaLibrary,
  CudaModule,
  CudaStream,
  DeviceBuffer,
  Kernel,
  PinnedBuffer
} from "effect-cuda"
import { conformance, fails, loadKernels, manualScope, one, ptx } from "../support/conformance.js"

const says = <A, E, R>(effect: Effect.Effect<A, E, R>, resource: string, words: string) =>
  fails(effect, "ResourceReleased", { resource, message: expect.stringContaining(words) })

conformance("names", ({ test }) => {
  test("the driver gives a kernel's own, from a module and from a library", () =>
    Effect.gen(function* () {
      const [{ saxpy }, library] = [yield* loadKernels, yield* CudaLibrary.load(ptx)]
      expect(yield* Kernel.driverName(saxpy)).toBe("saxpy")
      expect(yield* Kernel.driverName(yield* Kernel.get(library, "noop", []))).toBe("noop")
    }))

  test("ResourceReleased says which argument of which kernel, and what it held", () =>
    Effect.gen(function* () {
      const [{ saxpy }, scope] = [yield* loadKernels, yield* manualScope]
      const [live, gone] = [yield* DeviceBuffer.make("f32", 5), yield* scope.run(DeviceBuffer.make("f32", 5))]
      const pinned = yield* scope.run(PinnedBuffer.make("f32", 5))
      const launch = Kernel.launch(saxpy, one, 1, live, gone, 5)
      const [prepared, graph] = [yield* Kernel.prepare(saxpy, one, 1, live, gone, 5), yield* CudaGraph.capture(launch)]
      yield* scope.close

      const held = "with 5 elements of f32"
      for (const use of [launch, Kernel.launchPrepared(prepared), CudaGraph.launch(graph)]) {
        yield* says(use, "device buffer", `args[2] of saxpy, ${held}`)
      }
      yield* says(DeviceBuffer.copy({ from: gone, to: live }), "device buffer", `as from, ${held}`)
      yield* says(DeviceBuffer.copy({ from: live, to: pinned }), "pinned buffer", `as to, ${held}`)
      yield* says(DeviceBuffer.upload(live, pinned), "pinned buffer", `as array, ${held}`)
      yield* says(DeviceBuffer.download(gone), "device buffer", `as buffer, ${held}`)
      const submitted = CudaStream.unsafeSubmit({ reads: [live, gone] }, () => {})
      yield* says(submitted, "device buffer", `as reads[1], ${held}`)
    }))

  test("ResourceReleased names a kernel whose module is gone, a variable and an event", () =>
    Effect.gen(function* () {
      const scope = yield* manualScope
      const { module, noop } = yield* scope.run(loadKernels)
      const variable = yield* CudaModule.global(module, "counter", "u8")
      const [start, end] = [yield* CudaEvent.make(), yield* scope.run(CudaEvent.make())]
      yield* CudaEvent.record(start)
      yield* scope.close
      yield* says(Kernel.launch(noop, one), "module", "the kernel noop")
      yield* says(DeviceBuffer.download(variable), "module", "the variable given as buffer")
      yield* says(CudaEvent.elapsed(start, end), "event", "the argument end")
    }))
})

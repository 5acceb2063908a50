/** Kernels from files of source, and from the cache on disk. */
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { Compiler, CudaModule, DeviceBuffer, Kernel, Nvrtc, Param } from "effect-cuda"
import { store, withFiles } from "../compiler/helpers.js"
import { conformance, one, read } from "../support/conformance.js"
import { describeNvrtc, scratch } from "../support/nvrtc.js"

const signature = [Param.ptr("i32")] as const

const storedBy = (kernel: Kernel.Kernel<Param.Values<typeof signature>>) =>
  Effect.gen(function* () {
    const out = yield* DeviceBuffer.zeros("i32", 1)
    yield* Kernel.launch(kernel, one, out)
    return yield* read(out)
  })

conformance("source files", ({ test }) => {
  describeNvrtc("with NVRTC", () => {
    test("give a kernel by its C++ name, with their headers and the macros asked for", () =>
      Effect.gen(function* () {
        const path = scratch({
          "sum.cu": '#include "base.h"\ntemplate <int N> __global__ void sum(int* out) { *out = base + EXTRA + N; }',
          "base.h": "constexpr int base = 100;"
        })
        const kernel = yield* Kernel.fromSourceFile(path("sum.cu"), "sum<3>", signature, { defines: { EXTRA: 20 } })
        expect(yield* storedBy(kernel)).toEqual([123])
      }).pipe(Effect.provide(withFiles())))

    test("are compiled once, and the image from the cache on disk runs", () =>
      Effect.gen(function* () {
        const path = scratch({ "store.cu": store })
        const compileAfresh = Effect.provide(
          Compiler.compileFile(path("store.cu"), { defines: { VALUE: 9 } }),
          withFiles(Nvrtc.layerWithDiskCache({ directory: path("cache") }))
        )
        const [first, second] = [yield* compileAfresh, yield* compileAfresh]
        expect([first.origin, second.origin]).toEqual(["compiler", "disk"])
        const module = yield* CudaModule.load(second.image)
        expect(yield* storedBy(yield* Kernel.get(module, "store", signature))).toEqual([9])
      }))
  })
})

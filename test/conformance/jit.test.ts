/** The driver's linker, and the options of its PTX compiler. */
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { CudaLibrary, CudaModule, DeviceBuffer, Kernel, Param } from "effect-cuda"
import { conformance, fails, one, onGpu, read } from "../support/conformance.js"

const HEADER = ".version 8.0\n.target sm_75\n.address_size 64\n"

const signature = [Param.ptr("i32")] as const

/** A kernel `k`, which has the address of its one buffer in `%data`. */
const kernelWith = (body: string) => `.visible .entry k(.param .u64 data) {
  .reg .b64 %data;
  ld.param.u64 %data, [data];
  ${body}
  ret;
}
`

const caller = `${HEADER}.extern .func (.param .b32 result) answer();
${kernelWith(`.reg .b32 %r;
  { .param .b32 result; call.uni (result), answer, (); ld.param.b32 %r, [result]; }
  st.u32 [%data], %r;`)}`

const callee = `${HEADER}.visible .func (.param .b32 result) answer() {
  .reg .b32 %r;
  mov.b32 %r, 42;
  st.param.b32 [result], %r;
  ret;
}
`

const indices = Array.from({ length: 64 }, (_, index) => index)

/** A kernel that sets 64 registers, and then stores them in reverse. */
const storingInReverse = (set: (index: number) => string) =>
  HEADER +
  kernelWith(`.reg .b32 %r<64>;
  ${indices.map(set).join("\n")}
  ${indices.map((index) => `st.volatile.u32 [%data+${4 * index}], %r${63 - index};`).join("\n")}`)

/** Volatile accesses keep their order, so this holds all 64 elements at once. */
const reversing = storingInReverse((index) => `ld.volatile.u32 %r${index}, [%data+${4 * index}];`)

/** An optimiser makes each constant just before its store, and so needs few registers. */
const wasteful = storingInReverse((index) => `mov.u32 %r${index}, ${4 * index};`)

conformance("the linker", ({ test }) => {
  test("joins a kernel to a function of another image, and names one that is missing", () =>
    Effect.gen(function* () {
      const kernel = yield* Kernel.get(yield* CudaModule.link([caller, callee]), "k", signature)
      const out = yield* DeviceBuffer.zeros("i32", 1)
      yield* Kernel.launch(kernel, one, out)
      expect(yield* read(out)).toEqual([42])
      yield* fails(CudaModule.link([caller]), "ModuleLoadFailure", { message: expect.stringContaining("answer") })
    }))
})

// The mock interprets PTX, so it neither allocates registers nor optimises.
onGpu("the PTX compiler", ({ test }) => {
  const loaders = {
    "a module": (options: CudaModule.JitOptions) => CudaModule.load(reversing, options),
    "a library": (options: CudaModule.JitOptions) => CudaLibrary.load(reversing, options),
    "a linked module": (options: CudaModule.JitOptions) => CudaModule.link([reversing], options)
  }

  for (const [name, load] of Object.entries(loaders)) {
    test(`keeps the kernels of ${name} within maxRegisters`, () =>
      Effect.gen(function* () {
        const free = yield* Kernel.get(yield* load({}), "k", signature)
        const limited = yield* Kernel.get(yield* load({ maxRegisters: 32 }), "k", signature)
        expect(yield* Kernel.getAttribute(free, "registers")).toBeGreaterThan(32)
        expect(yield* Kernel.getAttribute(limited, "registers")).toBeLessThanOrEqual(32)
        const data = yield* DeviceBuffer.from(Int32Array.from(indices))
        yield* Kernel.launch(limited, one, data)
        expect(yield* read(data)).toEqual(indices.toReversed())
      }))
  }

  test("does not optimise at optimizationLevel 0", () =>
    Effect.gen(function* () {
      const registersWith = (options: CudaModule.JitOptions) =>
        CudaModule.load(wasteful, options).pipe(
          Effect.flatMap((module) => Kernel.get(module, "k", signature)),
          Effect.flatMap((kernel) => Kernel.getAttribute(kernel, "registers"))
        )
      expect(yield* registersWith({})).toBeLessThan(64)
      expect(yield* registersWith({ optimizationLevel: 0 })).toBeGreaterThanOrEqual(64)
    }))
})

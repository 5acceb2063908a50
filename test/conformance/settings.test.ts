/** What the settings of contexts, streams and kernels change, seen by some other way than the call that set them. */
import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { CudaContext, CudaModule, CudaStream, Device, DeviceBuffer, Kernel, Param, PrimaryContext } from "effect-cuda"
import { conformance, fails, loadKernels, one, onGpu, rawCalls } from "../support/conformance.js"
import { gpu } from "../support/drivers.js"

const MIB = 2 ** 20

/** Stores what `malloc` gives for a size. */
const allocating = `.version 8.0
.target sm_75
.address_size 64
.extern .func (.param .b64 address) malloc(.param .b64 size);
.visible .entry allocate(.param .u64 bytes, .param .u64 out) {
  .reg .b64 %bytes, %out, %address;
  ld.param.u64 %bytes, [bytes];
  ld.param.u64 %out, [out];
  {
    .param .b64 size;
    .param .b64 address;
    st.param.b64 [size], %bytes;
    call.uni (address), malloc, (size);
    ld.param.b64 %address, [address];
  }
  st.u64 [%out], %address;
  ret;
}
`

const newContext = Effect.flatMap(Device.get(0), CudaContext.make)

conformance("settings", ({ bare, driver, test }) => {
  bare("of a primary context are the flags that it then runs with", () =>
    Effect.gen(function* () {
      const device = yield* Device.get(0)
      yield* PrimaryContext.setFlags(device, { scheduling: "blockingSync" })
      const context = yield* PrimaryContext.retain(device)
      expect(yield* CudaContext.getFlags(context)).toMatchObject({ scheduling: "blockingSync" })
    })
  )

  bare("change the context that they name, and not the current one", () =>
    Effect.gen(function* () {
      const [changed, current] = [yield* newContext, yield* newContext]
      yield* CudaContext.guard(current)
      for (const limit of ["stackSize", "printfFifoSize", "mallocHeapSize"] as const) {
        const before = yield* CudaContext.getLimit(current, limit)
        yield* CudaContext.setLimit(changed, limit, 2 * before)
        expect(yield* CudaContext.getLimit(changed, limit), limit).toBeGreaterThan(before)
        expect(yield* CudaContext.getLimit(current, limit), limit).toBe(before)
      }
      yield* CudaContext.setCacheConfig(changed, "preferL1")
      expect(yield* Effect.forEach([changed, current], CudaContext.getCacheConfig)).toEqual(["preferL1", "preferNone"])
    })
  )

  test("give the driver a stream's priority, an isolated stream's too", () =>
    Effect.gen(function* () {
      const api = yield* rawCalls
      const priorityInDriver = Effect.map(CudaStream.current, ({ handle }) => {
        const priority: [number] = [NaN]
        expect(api.cuStreamGetPriority(Number(handle), priority)).toBe(0)
        return priority[0]
      })
      const context = yield* CudaContext.CudaContext
      const { greatest } = yield* CudaContext.streamPriorityRange(context)
      yield* CudaContext.guard(context)
      expect([
        yield* CudaStream.use(priorityInDriver, yield* CudaStream.make({ priority: greatest })),
        yield* CudaStream.isolated(priorityInDriver, { priority: greatest }),
        yield* CudaStream.isolated(priorityInDriver)
      ]).toEqual([greatest, greatest, 0])
    }))

  test("for shared memory decide how many blocks fit", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      const blocksWith = (sharedBytes: number) =>
        Effect.map(Kernel.occupancy(noop, { block: 32, sharedBytes }), (found) => found.blocksPerMultiprocessor)
      const most = yield* Device.getAttribute(noop.context.device, "maxSharedMemoryPerBlockOptin")
      yield* Kernel.setAttribute(noop, "maxDynamicSharedBytes", most)
      expect(yield* blocksWith(0)).toBeGreaterThan(1)
      expect(yield* blocksWith(most)).toBe(1)
      expect(yield* Kernel.suggestBlockSize(noop, { sharedBytes: most })).toEqual({
        block: 1024,
        minGrid: yield* Device.getAttribute(noop.context.device, "multiprocessorCount")
      })
    }))

  const lacksLargeClusters = driver.name === "native" && gpu.device?.computeCapability.major !== 9

  describe.skipIf(lacksLargeClusters)(`on sm_90${lacksLargeClusters ? " (skipped, no such GPU)" : ""}`, () => {
    test("allow a cluster of 16 blocks", () =>
      Effect.gen(function* () {
        const { increment } = yield* loadKernels
        const data = yield* DeviceBuffer.zeros("i32", 16)
        const launch = Kernel.launch(increment, { grid: 16, block: 1, cluster: 16 }, data, 16)
        yield* fails(launch, "InvalidArgument")
        yield* Kernel.setAttribute(increment, "nonPortableClusterSizeAllowed", 1)
        yield* launch
        expect(yield* DeviceBuffer.download(data)).toEqual(new Int32Array(16).fill(1))
      }))
  })
})

onGpu("settings that the mock does not act on", ({ bare, test }) => {
  bare("let a kernel allocate more once the heap is larger", () =>
    Effect.gen(function* () {
      const canAllocate = Effect.gen(function* () {
        const kernel = yield* Kernel.get(yield* CudaModule.load(allocating), "allocate", [Param.u64, Param.ptr("u64")])
        const out = yield* DeviceBuffer.zeros("u64", 1)
        yield* Kernel.launch(kernel, one, 32 * MIB, out)
        return (yield* DeviceBuffer.download(out))[0] !== 0n
      })
      const [usual, enlarged] = [yield* newContext, yield* newContext]
      yield* CudaContext.setLimit(enlarged, "mallocHeapSize", 128 * MIB)
      expect(yield* CudaContext.use(canAllocate, usual)).toBe(false)
      expect(yield* CudaContext.use(canAllocate, enlarged)).toBe(true)
    })
  )

  const blocksThatFit = (kernel: Kernel.Kernel) =>
    Effect.map(Kernel.occupancy(kernel, { block: 32, sharedBytes: 8192 }), (found) => found.blocksPerMultiprocessor)

  test("leave room for fewer blocks when a kernel prefers the L1 cache", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      yield* Kernel.setCacheConfig(noop, "preferShared")
      const withMostShared = yield* blocksThatFit(noop)
      yield* Kernel.setCacheConfig(noop, "preferL1")
      expect(yield* blocksThatFit(noop)).toBeLessThan(withMostShared)
    }))

  test("leave room for fewer blocks when a kernel's carveout is smaller", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      yield* Kernel.setAttribute(noop, "preferredSharedCarveout", 100)
      const withMostShared = yield* blocksThatFit(noop)
      yield* Kernel.setAttribute(noop, "preferredSharedCarveout", 25)
      expect(yield* blocksThatFit(noop)).toBeLessThan(withMostShared)
    }))
})

/** Programs build records over these types, so they cannot gain a member. New names go into the `All` and `Any` types. */
import type { CudaContext, Kernel } from "effect-cuda"
import { expectTypeOf, it } from "vitest"
import type { ContextFlag, FunctionAttribute, Limit } from "../../src/native/cuda/constants.js"

it("the released flags, limits and attributes are as they were", () => {
  expectTypeOf<keyof CudaContext.Flags>().toEqualTypeOf<"scheduling" | "mapHost" | "localMemoryResizeToMax">()
  expectTypeOf<CudaContext.Limit>().toEqualTypeOf<
    | "stackSize"
    | "printfFifoSize"
    | "mallocHeapSize"
    | "deviceRuntimeSyncDepth"
    | "deviceRuntimePendingLaunchCount"
    | "maxL2FetchGranularity"
    | "persistingL2CacheSize"
  >()
  expectTypeOf<Kernel.Attribute>().toEqualTypeOf<
    | "maxThreadsPerBlock"
    | "staticSharedBytes"
    | "constantBytes"
    | "localBytes"
    | "registers"
    | "ptxVersion"
    | "binaryVersion"
    | "maxDynamicSharedBytes"
    | "preferredSharedCarveout"
    | "nonPortableClusterSizeAllowed"
  >()
})

it("every name of the tables is public", () => {
  type EveryFlag = Exclude<keyof typeof ContextFlag, "schedulingMask"> | "scheduling"
  expectTypeOf<keyof CudaContext.AllFlags>().toEqualTypeOf<EveryFlag>()
  expectTypeOf<keyof CudaContext.AllOptions>().toEqualTypeOf<EveryFlag>()
  expectTypeOf<CudaContext.AnyLimit>().toEqualTypeOf<keyof typeof Limit>()
  expectTypeOf<Kernel.AnyAttribute>().toEqualTypeOf<keyof typeof FunctionAttribute>()
})

import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { CudaContext, Device, Kernel } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { FunctionAttribute } from "../../src/native/cuda/constants.js"
import { conformance, fails, loadKernels, onMock, refuses, untyped } from "../support/conformance.js"

conformance("a kernel's attributes", ({ test }) => {
  test("can all be read by name", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      const values: Partial<Record<Kernel.AnyAttribute, number>> = {}
      for (const name of Object.keys(FunctionAttribute) as Array<Kernel.AnyAttribute>) {
        values[name] = yield* Kernel.getAttribute(noop, name)
      }
      expect(values).toMatchObject({
        cacheModeCa: 0,
        clusterSizeMustBeSet: 0,
        requiredClusterWidth: 0,
        requiredClusterHeight: 0,
        requiredClusterDepth: 0,
        clusterSchedulingPolicyPreference: 0
      })
    }))

  test("for clusters can be set, and those of the compiler cannot", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      const settings = [
        ["requiredClusterWidth", 4],
        ["requiredClusterHeight", 2],
        ["requiredClusterDepth", 1],
        ["clusterSchedulingPolicyPreference", 2]
      ] as const
      for (const [name, value] of settings) yield* Kernel.setAttribute(noop, name, value)
      for (const [name, value] of settings) expect(yield* Kernel.getAttribute(noop, name), name).toBe(value)
      yield* refuses(Kernel.setAttribute(noop, "requiredClusterWidth", -1), "value")
      yield* refuses(Kernel.setAttribute(noop, "clusterSchedulingPolicyPreference", 3), "value")
      for (const name of ["cacheModeCa", "clusterSizeMustBeSet"]) {
        yield* refuses(Kernel.setAttribute(noop, untyped(name), 1), "name")
      }
    }))

  test("that require a cluster bind every launch", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      yield* Kernel.setAttribute(noop, "requiredClusterWidth", 2)
      yield* Kernel.setAttribute(noop, "requiredClusterHeight", 1)
      yield* Kernel.setAttribute(noop, "requiredClusterDepth", 1)
      yield* Kernel.launch(noop, { grid: 4, block: 1 })
      yield* fails(Kernel.launch(noop, { grid: 3, block: 1 }), "InvalidArgument")
      yield* fails(Kernel.launch(noop, { grid: 4, block: 1, cluster: 4 }), "InvalidArgument")
    }))
})

describe("what a driver refuses", () => {
  onMock().test("a cluster size that the source fixed is the caller's mistake", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      yield* MockDriver.fail({ call: "cuFuncSetAttribute", code: "NOT_PERMITTED" })
      yield* refuses(Kernel.setAttribute(noop, "requiredClusterWidth", 2), "name")
    })
  )

  onMock({ driverVersion: 12000 }).test("a flag or a limit that is newer than the driver is an invalid value", () =>
    Effect.gen(function* () {
      yield* fails(CudaContext.make(yield* Device.get(0), { coredump: true }), "InvalidArgument", { code: 1 })
      yield* fails(CudaContext.getLimit(yield* CudaContext.CudaContext, "cigEnabled"), "InvalidArgument", { code: 1 })
    })
  )

  onMock().test("the one limit of CUDA in Graphics that can be set reaches the driver", () =>
    Effect.gen(function* () {
      const context = yield* CudaContext.CudaContext
      yield* CudaContext.setLimit(context, "cigSharedMemoryFallbackEnabled", 1)
      expect(yield* CudaContext.getLimit(context, "cigSharedMemoryFallbackEnabled")).toBe(1)
    })
  )
})

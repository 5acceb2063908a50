/** Choosing the driver, and choosing between the GPU and a fallback, on what the driver answers. */
import { expect } from "@effect/vitest"
import { Config, Effect, Layer, Option } from "effect"
import {
  Capability,
  Cuda,
  CudaContext,
  CudaError,
  CudaModule,
  Device,
  DeviceBuffer,
  Fallback,
  FallbackReason,
  NativeDriver,
  PrimaryContext
} from "effect-cuda"
import { conformance, fails, onGpu, read, warningsOf } from "../support/conformance.js"
import { configLayer, scopedDiscard, sidesOf, stringConfig } from "../support/effect.js"

const brokenPtx = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry k() { bad; }"

const primaryIsActive = Effect.map(Effect.flatMap(Device.get(0), PrimaryContext.state), ({ active }) => active)

conformance("falling back", ({ bare }) => {
  bare("decides by the device that the probe found", () =>
    Effect.gen(function* () {
      const { computeCapability, uuid } = yield* Device.get(0)
      const report = yield* Capability.probe
      const decide = (needs: Capability.Needs) => sidesOf(Capability.decide(report, needs))
      const newer = { ...computeCapability, minor: computeCapability.minor + 1 }
      expect(decide({ minComputeCapability: computeCapability }).value?.uuid).toBe(uuid)
      expect(decide({ minComputeCapability: newer }).error?.code).toBe("UnsupportedHardware")
      expect(decide({ device: yield* Device.count }).error?.code).toBe("DeviceUnavailable")
    })
  )

  bare("does not happen when the GPU will do", () =>
    Effect.gen(function* () {
      const needs = { minComputeCapability: (yield* Device.get(0)).computeCapability }
      const preferred = Effect.all([Fallback.Selection, primaryIsActive])
      expect(yield* Effect.provide(preferred, Fallback.preferGpu(Cuda.layer(), Layer.empty, needs))).toEqual([
        { target: "gpu", reason: Option.none() },
        true
      ])
      const roundTrip = Effect.scoped(Effect.flatMap(DeviceBuffer.from(Int32Array.of(6)), read))
      expect(yield* Effect.provide(roundTrip, Fallback.requireGpu(Cuda.layer(), needs))).toEqual([6])
    })
  )

  bare("happens when a kernel does not load, and lets the context go first", () =>
    Effect.gen(function* () {
      const onDevice = Layer.provide(scopedDiscard(CudaModule.load(brokenPtx)), Cuda.layer())
      const onHost = Effect.gen(function* () {
        const { reason, target } = yield* Fallback.Selection
        expect([target, yield* primaryIsActive]).toEqual(["cpu", false])
        expect(Option.getOrThrow(reason)).toMatchObject({
          code: "KernelUnavailable",
          log: expect.stringMatching(/line 4/)
        })
      })
      const warnings = yield* warningsOf(Effect.provide(onHost, Fallback.preferGpu(onDevice, Layer.empty)))
      expect(warnings).toEqual([expect.stringContaining("falling back")])
    })
  )

  bare("is a failure with the reason when the GPU is required", () =>
    Effect.gen(function* () {
      const absent = Fallback.requireGpu(Cuda.layer({ device: yield* Device.count }))
      const error = yield* Effect.flip(Effect.provide(CudaContext.CudaContext, absent))
      expect(error).toMatchObject({ _tag: "FallbackReason", code: "DeviceUnavailable" })
    })
  )

  bare("has a reason for what the hardware lacks, and none for running out of memory", () =>
    Effect.gen(function* () {
      const context = yield* CudaContext.CudaContext
      const errors = [
        yield* Effect.flip(CudaContext.getLimit(context, "deviceRuntimeSyncDepth")),
        yield* Effect.flip(DeviceBuffer.make("u8", 2 ** 50))
      ]
      expect(errors.map(CudaError.isCudaError)).toEqual([true, true])
      const reasons = errors.map(FallbackReason.fromError).map(Option.getOrUndefined)
      expect(reasons.map((reason) => reason?.code)).toEqual(["UnsupportedHardware", undefined])
    }).pipe(Effect.scoped, Effect.provide(Cuda.layer()))
  )
})

onGpu("the native driver", ({ bare }) => {
  bare("is the library that configuration names", () =>
    Effect.gen(function* () {
      const layer = NativeDriver.layerConfig({ library: stringConfig("DRIVER"), copyThreads: Config.succeed(0) })
      const deviceFrom = (library: string) =>
        Effect.provide(Device.get(0), Layer.provide(layer, configLayer({ DRIVER: library })))
      const { devices, driver } = yield* Capability.probe
      expect((yield* deviceFrom(driver!.path)).uuid).toBe(devices[0]!.uuid)
      yield* fails(deviceFrom(`${driver!.path}.absent`), "LibraryMissing")
    })
  )
})

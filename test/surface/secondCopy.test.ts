/** Two copies of the package in one process, as two dependencies with different versions give. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Equal, Layer, Option } from "effect"
import { CudaContext, CudaError, DeviceBuffer, Fallback, FallbackReason, Kernel, Param } from "effect-cuda"
import { vi } from "vitest"
import { isMarked } from "../../src/errors/copies.js"
import { fails, untyped } from "../support/conformance.js"
import { withoutLogs } from "../support/effect.js"
import { examples } from "./examples.js"
import { call, onMachine } from "./fixtures.js"
import { placesIn } from "./places.js"

vi.resetModules()
const second = { ...(await import("effect-cuda")), ...(await import("effect-cuda/testing")) }

const message = expect.stringContaining("from another copy of effect-cuda. Import everything from one copy")

describe("from another copy of the package", () => {
  it.live("a resource or a Param is called that, wherever it is passed", () =>
    onMachine(
      (theirs) =>
        onMachine((ours) =>
          Effect.gen(function* () {
            // These fail with nothing, or take only a handle. Param's own functions are tested below.
            const lenient = /^(CudaContext.isValid|MockDriver.hold|Param\..*)$/
            let tried = 0
            for (const [name, args] of Object.entries(examples(ours)).filter(([each]) => !lenient.test(each))) {
              const foreign = placesIn(examples(theirs)[name]!)
              for (const [index, place] of placesIn(args).entries()) {
                const { value } = foreign[index]!
                if (value === place.value || !isMarked(value) || value instanceof Error) continue
                const { failures } = yield* call(name, place.with(value), ours)
                expect(failures, name + place.path).toMatchObject([{ _tag: "InvalidArgument", message }])
                tried++
              }
            }
            expect(tried).toBeGreaterThan(70)
          })
        ),
      second
    )
  )

  it.live("a Param inside one of ours is called that", () =>
    onMachine(({ module }) =>
      Effect.forEach(
        [Param.struct({ a: second.Param.i64 }), Param.array(second.Param.i32, 2), Param.nullable(second.Param.ptr())],
        (param) => fails(Kernel.get(module, "take", [Param.ptr(), param]), "InvalidArgument", { message })
      )
    )
  )

  it.live("a context that is the service is called that", () =>
    onMachine(() => fails(DeviceBuffer.make("u8", 1), "InvalidArgument", { argument: "context", message }), second)
  )

  it.live("a Driver serves a copy that has made none", () =>
    Effect.gen(function* () {
      vi.resetModules()
      const third = yield* Effect.promise(() => import("effect-cuda"))
      const [device, again] = [yield* third.Device.get(0), yield* third.Device.get(0)]
      expect([device.pipe(({ ordinal }) => ordinal), Equal.equals(device, again)]).toEqual([0, true])
    }).pipe(Effect.provide(second.MockDriver.layer()))
  )

  it.live("an error is a CudaError, and a reason to fall back", () =>
    Effect.gen(function* () {
      const error = new second.CudaError.DeviceUnavailable({ message: "none" })
      expect([error instanceof CudaError.DeviceUnavailable, CudaError.isCudaError(error)]).toEqual([false, true])
      const layer = Fallback.preferGpu(Layer.effectDiscard(Effect.fail(error)), Layer.empty)
      const { reason } = yield* withoutLogs(Effect.provide(Fallback.Selection, layer))
      expect(Option.getOrUndefined(reason)?.code).toBe("DeviceUnavailable")
    })
  )
})

it("a FallbackReason from another copy is one", () => {
  const reason = new second.FallbackReason.FallbackReason({ code: "KernelUnavailable", detail: "none" })
  expect(Option.getOrUndefined(FallbackReason.fromError(reason))).toBe(reason)
  expect(() => new FallbackReason.FallbackReason(untyped(null))).toThrow(CudaError.InvalidArgument)
})

describe("a lookalike", () => {
  it.live("of a resource is not called the real thing", () =>
    onMachine(({ buffer, event }) =>
      Effect.all([
        fails(DeviceBuffer.download(untyped({ _tag: buffer._tag })), "InvalidArgument", {
          message: expect.stringContaining("but got a clone of a DeviceBuffer, or one from another copy")
        }),
        fails(CudaContext.guard(untyped(event)), "InvalidArgument", {
          message: "context must be a CudaContext, but got a CudaEvent."
        })
      ])
    )
  )

  it("of an error is no CudaError, and nor is a resource", () => {
    expect(CudaError.isCudaError(Object.assign(new Error(), { _tag: "OutOfMemory" }))).toBe(false)
    expect(CudaError.isCudaError(Param.i32)).toBe(false)
  })
})

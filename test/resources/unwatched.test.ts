/** What happens while nobody is looking: releases with no scope, allocations on a closing stream, and foreign resets. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, type Scope } from "effect"
import {
  Cuda,
  CudaContext,
  CudaGraph,
  CudaModule,
  CudaStream,
  DeviceBuffer,
  Kernel,
  PinnedBuffer,
  PrimaryContext
} from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import type { DriverApi } from "../../src/native/cuda/signatures.js"
import { loadKernels, manualScope, one, onMock, ptx, rawCalls, warningsOf } from "../support/conformance.js"
import { fork, nextTurn, yieldNow } from "../support/effect.js"

const { test } = onMock()

describe("a failed release that no scope waits for is logged once", () => {
  const logs = (
    call: MockDriver.Failure["call"],
    program: Effect.Effect<unknown, unknown, Scope.Scope | CudaContext.CudaContext>
  ) =>
    Effect.gen(function* () {
      const failing = Effect.all([MockDriver.fail({ call, code: "UNKNOWN" }), program, MockDriver.leaks, nextTurn])
      const layer = Layer.provideMerge(Cuda.layer(), MockDriver.layer())
      expect(yield* warningsOf(Effect.provide(Effect.scoped(failing), layer))).toEqual([expect.stringContaining(call)])
    })

  it.live("when the context closed during the acquisition", () =>
    logs(
      "cuMemHostUnregister",
      Effect.gen(function* () {
        const second = yield* PrimaryContext.retain((yield* CudaContext.CudaContext).device)
        const making = yield* fork(CudaContext.use(PinnedBuffer.make("u8", 1), second))
        yield* yieldNow
        yield* CudaContext.destroy(second)
        yield* Fiber.await(making)
      })
    )
  )

  it.live("when an update replaces a graph", () =>
    logs(
      "cuGraphExecDestroy",
      Effect.gen(function* () {
        const { noop } = yield* loadKernels
        yield* CudaGraph.update(yield* CudaGraph.capture(Effect.void), Kernel.launch(noop, one))
      })
    )
  )

  it.live("when a graph has been built", () => logs("cuGraphDestroy", CudaGraph.capture(Effect.void)))

  it.live("when a link has ended", () => logs("cuLinkDestroy", CudaModule.link([ptx])))
})

describe("an allocation that is under way when its stream closes", () => {
  for (const fate of ["used", "freed"] as const) {
    test(`comes before the buffer is ${fate} on another stream`, () =>
      Effect.gen(function* () {
        yield* Effect.scoped(DeviceBuffer.make("u8", 1))
        const [streamScope, bufferScope] = [yield* manualScope, yield* manualScope]
        const stream = yield* streamScope.run(Effect.tap(CudaStream.make(), CudaStream.synchronize))
        const hold = yield* MockDriver.hold(stream)
        yield* nextTurn
        const making = yield* fork(bufferScope.run(CudaStream.use(DeviceBuffer.make("u8", 2 ** 27), stream)))
        yield* yieldNow
        yield* streamScope.close
        // On a very slow host the allocation has not begun by then, and is refused.
        const made = yield* Effect.option(Fiber.join(making))
        if (made._tag === "Some") yield* fate === "used" ? DeviceBuffer.fill(made.value, 1) : bufferScope.close
        yield* Effect.replicateEffect(nextTurn, 5)
        expect(yield* MockDriver.violations).toEqual([])
        yield* hold.release
      }))
  }
})

describe("after other native code resets the context in the middle of a run,", () => {
  const runs = {
    launches: Effect.map(loadKernels, ({ noop }) => Kernel.launch(noop, one)),
    replays: Effect.map(CudaGraph.capture(Effect.void), CudaGraph.launch),
    temporaries: Effect.succeed(DeviceBuffer.withTemporary("u8", 1, () => Effect.void))
  }
  for (const [name, prepare] of Object.entries(runs)) {
    it.live(`${name} are ResourceReleased from the first that fails`, () =>
      Effect.gen(function* () {
        const step: Effect.Effect<unknown, { _tag: string }, CudaContext.CudaContext> = yield* prepare
        const api = (yield* rawCalls) as DriverApi
        yield* Effect.all([step, CudaStream.synchronize(), nextTurn, step])
        api.cuDevicePrimaryCtxReset_v2(0)
        const tags = yield* Effect.replicateEffect(
          Effect.map(Effect.flip(step), ({ _tag }) => _tag),
          50
        )
        expect(new Set(tags)).toEqual(new Set(["ResourceReleased"]))
      }).pipe(Effect.scoped, Effect.provide(Layer.provideMerge(Cuda.layer(), MockDriver.layer())))
    )
  }
})

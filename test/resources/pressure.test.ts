/** Many streams, scarce staging slots and scarce memory, and single failed calls at awkward moments. */
import { describe, expect } from "@effect/vitest"
import { Effect, Fiber, Metric, Option } from "effect"
import {
  ContextCache,
  CudaContext,
  CudaMetrics,
  CudaModule,
  CudaStream,
  DeviceBuffer,
  Kernel,
  Param
} from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import {
  fixture,
  loadKernels,
  manualScope,
  one,
  onMock,
  ptx,
  read,
  refuses,
  warningsOf
} from "../support/conformance.js"
import { fork, forkAll } from "../support/effect.js"

const MiB = 2 ** 20
const { bare, test } = onMock({ devices: [{ totalMemory: 128 * MiB }] })

describe("under pressure", () => {
  test("streams that have run dry do not shorten another's queue", () =>
    Effect.gen(function* () {
      const { noop } = yield* loadKernels
      for (const stream of yield* Effect.replicateEffect(CudaStream.make(), 100)) {
        yield* CudaStream.use(Effect.replicateEffect(Kernel.launch(noop, one), 20), stream)
      }
      yield* MockDriver.leaks
      yield* MockDriver.hold()
      const queued = yield* Effect.timeoutOption(Effect.replicateEffect(Kernel.launch(noop, one), 800), "10 seconds")
      expect(Option.isSome(queued)).toBe(true)
    }))

  test("downloads that are stuck leave a slot for one that can run", () =>
    Effect.gen(function* () {
      const [stuck, idle] = yield* Effect.all([DeviceBuffer.zeros("i32", 1), DeviceBuffer.from(Int32Array.of(2))])
      yield* CudaStream.synchronize()
      const slow = yield* CudaStream.make()
      const hold = yield* MockDriver.hold(slow)
      yield* CudaStream.use(DeviceBuffer.fill(stuck, 1), slow)
      const waiting = yield* forkAll(Array.from({ length: 300 }, () => CudaStream.isolated(read(stuck))))
      while ((yield* Metric.value(CudaMetrics.pinnedBytes)).value < 12 * MiB) yield* Effect.sleep(5)
      yield* Effect.sleep(100)
      expect(yield* read(idle)).toEqual([2])
      yield* hold.release
      expect(new Set((yield* Fiber.join(waiting)).flat())).toEqual(new Set([1]))
    }))

  test("an allocation waits for a free that is queued behind slow work", () =>
    Effect.gen(function* () {
      const slow = yield* CudaStream.make()
      const hold = yield* MockDriver.hold(slow)
      const touch = (buffer: DeviceBuffer.DeviceBuffer<"u8">) =>
        Effect.flatMap(DeviceBuffer.slice(buffer, 0, 1), (first) => DeviceBuffer.fill(first, 1))
      yield* CudaStream.use(DeviceBuffer.withTemporary("u8", 80 * MiB, touch), slow)
      yield* fork(Effect.delay(hold.release, 30))
      expect((yield* DeviceBuffer.make("u8", 80 * MiB)).length).toBe(80 * MiB)
    }))
})

describe("one failed call", () => {
  test("as a busy stream is released does not lose the order of its work", () =>
    Effect.gen(function* () {
      const [{ increment }, data] = yield* Effect.all([loadKernels, DeviceBuffer.zeros("i32", 1)])
      for (const call of ["cuCtxGetId", "cuStreamQuery", "cuEventRecord"] as const) {
        const scope = yield* manualScope
        const stream = yield* scope.run(CudaStream.make())
        const hold = yield* MockDriver.hold(stream)
        yield* DeviceBuffer.fill(data, 0)
        yield* CudaStream.use(Kernel.launch(increment, one, data, 1), stream)
        yield* MockDriver.fail({ call, code: "UNKNOWN" })
        expect(yield* warningsOf(scope.close)).toEqual([])
        yield* fork(Effect.delay(hold.release, 10))
        expect(yield* read(data)).toEqual([1])
      }
    }))

  bare("does not make the cache replace a healthy context", () =>
    Effect.gen(function* () {
      const context = yield* ContextCache.get(0)
      yield* MockDriver.fail({ call: "cuCtxGetId", code: "UNKNOWN", times: 2 })
      expect([(yield* ContextCache.get(0)) === context, yield* CudaContext.isValid(context)]).toEqual([true, true])
    }).pipe(Effect.provide(ContextCache.layer))
  )
})

describe("checking a signature", () => {
  test("makes no call that fails, which compute-sanitizer would report", () =>
    Effect.gen(function* () {
      for (const image of [ptx, fixture("basics.sm_90.cubin"), fixture("basics.fatbin")]) {
        yield* refuses(Kernel.get(yield* CudaModule.load(image), "saxpy", [Param.f32]), "signature[1]")
      }
      expect((yield* MockDriver.calls).filter(({ status }) => status === 1)).toEqual([])
    }))

  test("is not misled by comments", () =>
    Effect.gen(function* () {
      const head = ".version 8.0\n.target sm_75\n.address_size 64\n"
      for (const entry of [
        "// .entry k(.param .u32 a)\n.entry k(.param .u32 a, .param .u32 b)",
        ".entry k(.param .u32 a /* ) */, .param .u32 b)"
      ]) {
        yield* refuses(Kernel.get(yield* CudaModule.load(`${head}${entry} { ret; }`), "k", [Param.u32]), "signature[1]")
      }
    }))
})

/** Holding a stream back until the test lets it go, on the mock and on a GPU. */
import { expect } from "@effect/vitest"
import { Effect, Option } from "effect"
import { CudaStream, Kernel, PinnedBuffer } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { pinnedRange } from "../../src/engine/memory/pinned.js"
import { streamOf } from "../../src/engine/stream/Stream.js"
import { type Kernels, one } from "./conformance.js"
import { nextTurn } from "./effect.js"

/** A kernel that is never let go ends after this long, and fails its test. */
const LIMIT_MS = 10_000

const [GO, TIMED_OUT] = [0, 1]

/** A kernel polls a word of pinned memory. Setting it takes no driver call, so no queue can be in the way. */
const stallOnGpu = (kernels: Kernels, stream: CudaStream.CudaStream) =>
  Effect.gen(function* () {
    const flags = yield* PinnedBuffer.make("i32", 2)
    const { raw, usage } = pinnedRange(flags)
    const resume = Effect.sync(() => {
      flags.array[GO] = 1
      expect(flags.array[TIMED_OUT], "the stream was let go by the kernel's time limit").toBe(0)
    })
    yield* Effect.addFinalizer(() => resume)
    yield* CudaStream.use(Kernel.launch(kernels.waitForFlag, one, raw, LIMIT_MS), stream)
    // The launch took a bare address, so this is what keeps the memory pinned until the kernel has ended.
    usage.after(streamOf(stream), true)
    return resume
  })

const stallOnMock = (kernels: Kernels, stream: CudaStream.CudaStream) =>
  Effect.gen(function* () {
    const hold = yield* MockDriver.hold(stream)
    yield* CudaStream.use(Kernel.launch(kernels.noop, one), stream)
    return hold.release
  })

/** Keeps a stream busy, and from reaching what is queued next, until the returned effect runs or the scope closes. */
export const stall = (kernels: Kernels, stream: CudaStream.CudaStream) =>
  Effect.gen(function* () {
    const mock = yield* Effect.serviceOption(MockDriver.MockDriver)
    if (Option.isNone(mock)) return yield* stallOnGpu(kernels, stream)
    return yield* Effect.provideService(stallOnMock(kernels, stream), MockDriver.MockDriver, mock.value)
  })

/**
 * Waits until a count of queued work has begun and stopped growing, and gives it. A fiber that can queue does so on
 * every turn of the event loop, so this counts turns and not time, and a slow host cannot pass for a full queue.
 */
export const untilBlocked = (count: () => number) =>
  Effect.gen(function* () {
    for (;;) {
      const before = count()
      yield* Effect.replicateEffect(nextTurn, 20)
      if (before > 0 && count() === before) return before
    }
  })

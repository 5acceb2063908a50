/** Puts one device through what every program does: a context, a PTX load, both copies and a launch. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import { isCudaError } from "../errors/CudaError.js"
import { type Code, fromError } from "../errors/FallbackReason.js"
import * as Cuda from "../layers/Cuda.js"
import * as CudaModule from "../resources/CudaModule.js"
import * as DeviceBuffer from "../resources/DeviceBuffer.js"
import type { Driver } from "../resources/Driver.js"
import { forkDetached, hasDefect } from "../resources/internal/adapter/index.js"
import * as Kernel from "../resources/Kernel.js"
import * as Param from "../resources/Param.js"

/** values[i] = values[i] * factor + i. Its version and target are old enough for every supported driver and device. */
export const PTX = `.version 7.0
.target sm_50
.address_size 64

.visible .entry doctor(.param .u64 values, .param .u32 factor, .param .u32 count)
{
  .reg .pred %p<1>;
  .reg .b32 %r<7>;
  .reg .b64 %rd<4>;

  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %r3, %r0, %r1, %r2;
  ld.param.u32 %r4, [count];
  setp.ge.u32 %p0, %r3, %r4;
  @%p0 bra DONE;

  ld.param.u64 %rd0, [values];
  cvta.to.global.u64 %rd1, %rd0;
  mul.wide.u32 %rd2, %r3, 4;
  add.u64 %rd3, %rd1, %rd2;
  ld.param.u32 %r5, [factor];
  ld.global.u32 %r6, [%rd3];
  mad.lo.u32 %r6, %r6, %r5, %r3;
  st.global.u32 [%rd3], %r6;
DONE:
  ret;
}
`

const COUNT = 1000
const FACTOR = 40_503
const TIME_LIMIT_SECONDS = 60

export interface TestFailure {
  readonly reason: Code
  readonly message: string
  /** The `CUresult`, if the driver gave one. */
  readonly code?: number | undefined
}

const compute = Effect.gen(function* () {
  const input = Uint32Array.from({ length: COUNT }, (_, i) => (i + 1) * 2_654_435_761)
  const module = yield* CudaModule.load(PTX)
  const kernel = yield* Kernel.get(module, "doctor", [Param.ptr("u32"), Param.u32, Param.u32])
  const values = yield* DeviceBuffer.from(input)
  yield* Kernel.launch(kernel, Kernel.cover(COUNT), values, FACTOR, COUNT)
  const output = yield* DeviceBuffer.download(values)
  return input.filter((value, i) => output[i] !== (Math.imul(value, FACTOR) + i) >>> 0).length
})

const wrongAnswers = (wrong: number): TestFailure => ({
  reason: "KernelUnavailable",
  message: `${wrong} of its ${COUNT} results were wrong.`
})

const noAnswer: TestFailure = {
  reason: "DriverRuntimeFailure",
  message: `It did not finish in ${TIME_LIMIT_SECONDS} seconds.`
}

const thrown = (cause: Cause.Cause<unknown>): TestFailure => {
  const error = Cause.squash(cause)
  // The usual error with no reason is that other processes hold all the memory.
  const otherwise = hasDefect(cause) ? "DriverRuntimeFailure" : "DeviceUnavailable"
  return {
    reason: Option.match(fromError(error), { onNone: (): Code => otherwise, onSome: ({ code }) => code }),
    message: error instanceof Error ? error.message : String(error),
    code: isCudaError(error) ? error.code : undefined
  }
}

/** What went wrong, if anything did. */
export const selfTest = (device: number): Effect.Effect<TestFailure | undefined, never, Driver> =>
  Effect.gen(function* () {
    const test = compute.pipe(
      Effect.scoped,
      Effect.provide(Cuda.layer({ device })),
      Effect.matchCause({ onFailure: thrown, onSuccess: (wrong) => (wrong === 0 ? undefined : wrongAnswers(wrong)) })
    )
    // Closing the context would wait for a kernel that hangs, so the test is never waited for once it is interrupted.
    const fiber = yield* forkDetached(test)
    const finished = Effect.onInterrupt(Fiber.join(fiber), () => Effect.asVoid(forkDetached(Fiber.interrupt(fiber))))
    return Option.getOrElse(yield* Effect.timeoutOption(finished, TIME_LIMIT_SECONDS * 1000), () => noAnswer)
  })

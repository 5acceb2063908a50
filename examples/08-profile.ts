/**
 * Names two stages with spans, so that a profiler can tell their kernels apart. This profiles only the second:
 *
 *   ncu --nvtx --nvtx-include "square" node --import tsx examples/08-profile.ts
 */
import { Console, Effect } from "effect"
import { DeviceBuffer, Kernel, Nvtx } from "effect-cuda"
import * as Basics from "./kernels/basics.js"
import { run } from "./support/run.js"

const shape = { grid: 1, block: 256 }

const program = Effect.gen(function* () {
  const { saxpy, square } = yield* Basics.load
  const x = yield* DeviceBuffer.from(new Float32Array([1, 2, 3]))
  const y = yield* DeviceBuffer.zeros("f32", 3)
  const z = yield* DeviceBuffer.make("f32", 3)
  yield* Kernel.launch(saxpy, shape, 2, x, y, 3).pipe(Effect.withSpan("scale"))
  yield* Kernel.launch(square, shape, y, z, 3).pipe(Effect.withSpan("square"))
  const result = yield* DeviceBuffer.download(z)
  yield* Console.log(`(2 * [1, 2, 3])² = [${result.join(", ")}]`)
})

run(program.pipe(Effect.withSpan("request"), Effect.provide(Nvtx.layer())))

/** Runs y = 2x + y. */
import { readFileSync } from "node:fs"
import { Console, Effect } from "effect"
import { CudaModule, DeviceBuffer, Kernel, Param } from "effect-cuda"
import { run } from "./support/run.js"

const ptx = readFileSync(new URL("kernels/basics.ptx", import.meta.url))

const program = Effect.gen(function* () {
  const module = yield* CudaModule.load(ptx)
  const saxpy = yield* Kernel.get(module, "saxpy", [Param.f32, Param.constPtr("f32"), Param.ptr("f32"), Param.i32])
  const x = yield* DeviceBuffer.from(new Float32Array([1, 2, 3]))
  const y = yield* DeviceBuffer.zeros("f32", 3)
  yield* Kernel.launch(saxpy, { grid: 1, block: 256 }, 2, x, y, 3)
  return yield* DeviceBuffer.download(y)
})

run(Effect.flatMap(program, (y) => Console.log(`2 * [1, 2, 3] = [${y.join(", ")}]`)))

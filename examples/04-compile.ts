/** Compiles a templated half-precision kernel from a .cu file, runs it, and checks it against JavaScript. */
import { Console, Effect } from "effect"
import { DeviceBuffer, Half, Kernel, Nvrtc, Param } from "effect-cuda"
import { run } from "./support/run.js"

const [rows, columns, threads] = [8, 300, 128]

const expectedRow = (row: Float32Array) => {
  const largest = Math.max(...row)
  const sum = row.reduce((total, value) => total + Math.exp(value - largest), 0)
  return Array.from(row, (value) => Math.exp(value - largest) / sum)
}

const program = Effect.gen(function* () {
  // Naming the template instantiates it. A second run of this program finds the result in the disk cache.
  const softmax = yield* Kernel.fromSourceFile(
    new URL("kernels/softmax.cu", import.meta.url),
    `softmax<__half, ${threads}>`,
    [Param.constPtr("f16"), Param.ptr("f16"), Param.i32]
  )

  const bits = Half.encode(
    "f16",
    Array.from({ length: rows * columns }, (_, index) => 2 * Math.sin(index))
  )
  const input = yield* DeviceBuffer.from(bits, "f16")
  const output = yield* DeviceBuffer.make("f16", bits.length)
  yield* Kernel.launch(softmax, { grid: rows, block: threads }, input, output, columns)
  const actual = Half.decode("f16", yield* DeviceBuffer.download(output))

  const values = Half.decode("f16", bits)
  const expected = Array.from({ length: rows }, (_, row) =>
    values.subarray(row * columns, (row + 1) * columns)
  ).flatMap(expectedRow)
  const error = Math.max(...expected.map((value, index) => Math.abs(actual[index]! - value) / value))
  yield* Console.log(`${softmax.name} on ${rows} rows of ${columns}: largest relative error ${error.toExponential(1)}`)
  // Half precision keeps 11 bits.
  if (!(error < 2 ** -10)) return yield* Effect.die(new Error("The kernel's result is wrong."))
})

run(
  program.pipe(
    Effect.provide(Nvrtc.layerWithDiskCache()),
    Effect.catchTag("LibraryMissing", (error) =>
      process.env["EFFECT_CUDA_REQUIRE_NVRTC"] === "1" ? Effect.fail(error) : Console.log(`Skipped: ${error.message}`)
    )
  )
)

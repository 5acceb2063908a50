/** The weights that the parent keeps: a table of embeddings. */
import { Effect } from "effect"
import { DeviceBuffer, Ipc } from "effect-cuda"

export interface Weights {
  /** Row-major. */
  readonly table: DeviceBuffer.DeviceBuffer<"f32">
  readonly width: number
}

/** A token so far outside any table that the kernel faults. */
export const BAD_TOKEN = 2 ** 30

/** Every value of a row is the row's number, so an answer is easy to check. A real table would come from `Safetensors.load`. */
export const load = Effect.fnUntraced(function* (rows: number, width: number) {
  const values = new Float32Array(rows * width)
  for (let row = 0; row < rows; row++) values.fill(row, row * width, (row + 1) * width)
  const weights: Weights = { table: yield* Ipc.shareable(DeviceBuffer.from(values)), width }
  return weights
})

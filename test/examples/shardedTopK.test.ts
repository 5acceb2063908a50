/** The example's search against a sort on the CPU. Its main.ts compares two ranks with one. */
import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { elementAt, search } from "../../examples/sharded-top-k/topK.js"
import { allRanks, inEach, onDevices } from "../communicator/helpers.js"

const dimensions = 3
const query = Float32Array.of(1, -2, 1)

const sortedOnCpu = (rows: number, k: number) =>
  Array.from({ length: rows }, (_, row) => ({
    row,
    score: query.reduce((sum, value, column) => sum + value * elementAt(row, column), 0)
  }))
    .sort((first, second) => second.score - first.score)
    .slice(0, k)

for (const { k, rows, size } of [
  { size: 1, rows: 5000, k: 7 },
  { size: 2, rows: 9001, k: 20 },
  { size: 3, rows: 5, k: 8 }
]) {
  onDevices(size).bare(`${size} ranks find the best ${k} of ${rows} rows, with ties in the order of the rows`, () =>
    Effect.gen(function* () {
      const answers = yield* inEach(yield* allRanks(), (self) =>
        search(self, { rows, dimensions, k }, self.rank === 0 ? query : undefined)
      )
      expect(answers).toEqual(Array(size).fill(sortedOnCpu(rows, k)))
    })
  )
}

it("the example runs, as processes on a GPU and as fibers without one", async () => {
  const main = fileURLToPath(new URL("../../examples/sharded-top-k/main.ts", import.meta.url))
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", main], { timeout: 120_000 })
  expect(stdout).toContain("row 12345: 2948\n")
  expect(stdout).toContain("Each of 2 ranks has the single rank's answer.")
})

import { join } from "node:path"
import { expect, it } from "vitest"
import { fromSource, root } from "../package/process.js"

it("the quickstart says in one line that it runs on the mock, and gives its result", async () => {
  const ended = await fromSource("examples/01-quickstart.ts", [], { EFFECT_CUDA_LIBRARY: join(root, "no-driver") })
  expect(ended).toMatchObject({ status: 0, stderr: "" })
  expect(ended.stdout.split("\n")).toEqual([
    expect.stringMatching(/^No usable GPU[^/]* the mock driver[^/]*$/),
    "2 * [1, 2, 3] = [2, 4, 6]",
    ""
  ])
})

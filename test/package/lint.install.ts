/** The linter must really refuse an import that breaks the layering. */
import { copyFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { scratch } from "../support/nvrtc.js"
import { execute, root } from "./process.js"

const refused = {
  "src/engine/stream/effect.ts": "effect/Effect",
  "src/engine/errorClass.ts": "../errors/CudaError.js",
  "src/engine/upwards.ts": "../resources/Kernel.js",
  "src/engine/ffi.ts": "koffi",
  "src/compiler/upwards.ts": "../engine/Resource.js",
  "src/native/upwards.ts": "../compiler/request.js",
  "src/errors/plain.ts": "effect/Data",
  "src/mock/upwards.ts": "../engine/Resource.js",
  "src/resources/mock.ts": "../mock/index.js",
  "src/resources/oneVersion.ts": "effect/Either",
  "src/layers/mock.ts": "../mock/index.js",
  "src/engine/cycleA.ts": "./cycleB.js",
  "src/engine/cycleB.ts": "./cycleA.js"
}

const allowed = {
  "src/engine/downwards.ts": "../compiler/image/index.js",
  "src/errors/CudaError.ts": "effect/Data",
  "src/layers/MockDriver.ts": "../mock/index.js"
}

it("lint refuses Effect below the boundary, imports that point up, and cycles", async () => {
  const sources = Object.entries({ ...refused, ...allowed }).map(([file, from]) => [
    file,
    `import * as imported from "${from}"\nexport const value = () => imported\n`
  ])
  const path = scratch(Object.fromEntries(sources))
  copyFileSync(join(root, ".oxlintrc.json"), path(".oxlintrc.json"))
  const { stdout } = await execute(join(root, "node_modules/.bin/oxlint"), ["--format=json"], { cwd: path() })
  const flagged = JSON.parse(stdout).diagnostics.map(({ filename }: { filename: string }) => filename)
  expect([...new Set<string>(flagged)].sort()).toEqual(Object.keys(refused).sort())
})

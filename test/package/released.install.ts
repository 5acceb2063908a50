/** The examples of each release, as they were then, must compile and run against this package. */
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { beforeAll, describe, expect, it } from "vitest"
import { describeNvrtc } from "../support/nvrtc.js"
import { Application, packed } from "./application.js"
import { output, root } from "./process.js"

const releases = [
  {
    commit: "9227f19",
    packages: ["effect@3", "@effect/platform@0.97", "@effect/platform-node@0.108", "@types/node@20"]
  }
]

const compilerOptions = {
  target: "ES2022",
  lib: ["ES2023"],
  module: "NodeNext",
  types: ["node"],
  strict: true,
  exactOptionalPropertyTypes: true,
  noUncheckedIndexedAccess: true,
  skipLibCheck: true
}

describe.each(releases)("the examples of $commit", ({ commit, packages }) => {
  const app = new Application(`released-${commit}`)
  // With no driver library to be found, an example runs on the mock even where there is a GPU.
  const env = { EFFECT_CUDA_LIBRARY: join(app.folder, "no-driver"), EFFECT_CUDA_CACHE: join(app.folder, "cache") }
  const run = (example: string) => app.output(process.execPath, [`examples/${example}.js`], env)

  beforeAll(async () => {
    await app.install(packed.tarball, ...packages)
    const archive = join(app.folder, "examples.tar")
    await output("git", ["archive", "--output", archive, commit, "examples"])
    await output("tar", ["-xf", archive, "-C", app.folder])
    app.write("tsconfig.json", JSON.stringify({ compilerOptions, include: ["examples"] }))
    // A type error fails this, and so every test here.
    await app.output(process.execPath, [join(root, "node_modules/typescript/bin/tsc")])
  })

  const printed = {
    "01-quickstart": "2 * [1, 2, 3] = [2, 4, 6]",
    "02-pipeline": "50000 elements, the last is 36",
    "03-graph": "After 300 steps: ",
    "05-fallback": "On the CPU (DriverRuntimeFailure): 2 * [1, 2, 3] = [2, 4, 6]"
  }

  it("are all run here", () => {
    const numbered = readdirSync(join(app.folder, "examples")).flatMap((name) => /^(\d.*)\.ts$/.exec(name)?.[1] ?? [])
    expect(numbered.sort()).toEqual([...Object.keys(printed), "04-compile"].sort())
  })

  it.each(Object.entries(printed))("run: %s", async (example, text) => expect(await run(example)).toContain(text))

  describeNvrtc("with NVRTC", () =>
    it("run: 04-compile", async () => expect(await run("04-compile")).toContain("largest relative error"))
  )

  it("run: vector-search", async ({ onTestFinished }) => {
    const server = spawn(process.execPath, ["examples/vector-search/main.js"], {
      cwd: app.folder,
      env: { ...process.env, MOCK: "true", PORT: "0", ROWS: "50" },
      stdio: ["ignore", "pipe", "inherit"]
    })
    onTestFinished(() => void server.kill("SIGKILL"))
    const [greeting] = await once(createInterface({ input: server.stdout }), "line")
    const url = /on Mock GPU at (http:\/\/127\.0\.0\.1:\d+)$/.exec(greeting)?.[1]

    const { seededRow } = await import(join(app.folder, "examples/vector-search/Corpus.js"))
    const body = JSON.stringify({ vector: Array.from(seededRow(1, 42, new Float64Array(384))), k: 1 })
    const response = await fetch(`${url}/search`, { method: "POST", body })
    expect(await response.json()).toEqual({ hits: [{ id: 42, score: expect.closeTo(1, 5) }] })
  })
})

/** Follows the README and the tutorial as they are written, each from an empty folder, on the packed package. */
import { delimiter, dirname, join } from "node:path"
import { beforeAll, describe, expect, it } from "vitest"
import { serveFromImage } from "../manual/container.js"
import { blocksIn, pageText } from "../manual/page.js"
import { Reader } from "../manual/Reader.js"
import { describeNvrtc } from "../support/nvrtc.js"
import { describeWith } from "../support/toolkit.js"
import { packed } from "./application.js"
import { bareEnvironment } from "./pack.js"
import { execute } from "./process.js"
import { findRuntime } from "./runtimes.js"

/** The pages as they were packed. */
const page = (name: string) => pageText(name, packed.clone)

/** `npm run` puts the checkout's programs on the path, and a reader has none of them. */
const path = process.env["PATH"]!.split(delimiter).filter((folder) => !folder.includes("node_modules"))

const readerOf = (name: string, effect: 3 | 4, node: string, env: NodeJS.ProcessEnv = {}) =>
  new Reader({
    folder: join(packed.directory, name),
    effect,
    hasGpu: false,
    env: {
      ...bareEnvironment([dirname(node), ...path].join(delimiter)),
      URL_OR_TARBALL: packed.tarball,
      npm_config_prefer_offline: "true",
      npm_config_audit: "false",
      npm_config_update_notifier: "false",
      npm_config_loglevel: "error",
      ...env
    }
  })

describeNvrtc("the README's program", () => {
  it("runs as pasted, and under the other version of Effect too", async () => {
    const reader = readerOf("readme", 4, process.execPath)
    await reader.follow(page("README.md"))
    const { version } = JSON.parse(reader.read("node_modules/effect/package.json")) as { version: string }
    await reader.output(`npm install effect@${version.startsWith("3.") ? 4 : 3}`)
    expect(await reader.output("node square.mjs")).toBe("Float32Array(3) [ 1, 4, 9 ] on the mock\n")
  })
})

const micromamba = (await execute("sh", ["-c", "command -v micromamba"])).stdout.trim()

const tools = {
  newNode: findRuntime("EFFECT_CUDA_NEW_NODE"),
  micromamba: micromamba === "" ? { reason: "micromamba is not on the PATH" } : { path: micromamba }
}

/** Mounts the handler with the recipe's own line, and asks it once. */
const expressApp = (mount: string, port: number) => `import { once } from "node:events"
  import { MockDriver } from "effect-cuda/testing"
  import express from "express"
  import { makeApi } from "./api.js"

  const { handler, runtime } = makeApi(MockDriver.layer())
  const app = express()
  ${mount}
  const server = app.listen(${port}, "127.0.0.1")
  await once(server, "listening")
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: "[1, 2, 3]" }
  console.log(await (await fetch("http://127.0.0.1:${port}/sum", request)).text())
  server.close(() => runtime.dispose()).closeAllConnections()`

describeWith("the tutorial", tools, ({ newNode }) => {
  describe.each([
    { effect: 3 as const, node: process.execPath },
    { effect: 4 as const, node: newNode }
  ])("under Effect $effect", ({ effect, node }) => {
    let reader: Reader
    const commandWith = (words: string) =>
      blocksIn(page("docs/tutorial.md")).find(({ language, text }) => language === "sh" && text.includes(words))!.text

    // The page must get NVRTC by itself. A step that does not do what it says fails this, and so every test here.
    beforeAll(async () => {
      reader = readerOf(`tutorial-${effect}`, effect, node, { CUDA_HOME: undefined, EFFECT_CUDA_NVRTC: undefined })
      await reader.follow(page("docs/tutorial.md"))
    })

    it("installs that version", () =>
      expect(JSON.parse(reader.read("node_modules/effect/package.json")).version).toMatch(new RegExp(`^${effect}\\.`)))

    it("has a server that takes no numbers, and refuses what is not numbers", async ({ onTestFinished }) => {
      const server = await reader.serve(commandWith("node out/"), { MOCK: "1" })
      onTestFinished(() => server.kill())
      const post = (body: string) => fetch(`http://127.0.0.1:${reader.port}`, { method: "POST", body })
      expect(await (await post("[]")).text()).toBe("[]\n")
      for (const body of ["", "[1,", "{}", '["1"]']) expect((await post(body)).status).toBe(400)
      await server.stop("SIGINT")
    })

    it("takes the handler's recipe, which Express and its types accept", async () => {
      const recipes = page("docs/recipes.md")
      reader.save("src/api.ts", blocksIn(recipes).find(({ text }) => text.includes("const makeApi"))!.text)
      reader.save("src/app.ts", expressApp(/`(app\.post\(.*?)`/.exec(recipes)![1]!, reader.port))
      await reader.output("npm install express@5 @types/express@5; npx tsc")
      expect(await reader.output("npx tsx src/app.ts")).toBe('{"sum":6}\n')
    })

    it("makes a wrong argument a type error", async () => {
      reader.save("src/converter.ts", reader.read("src/converter.ts").replace('make("f32"', 'make("i32"'))
      const { stdout } = await reader.run(commandWith("npx tsc"))
      reader.save("src/converter.ts", reader.read("src/converter.ts").replace('make("i32"', 'make("f32"'))
      expect(stdout).toMatch(/^src\/converter\.ts.*DeviceBuffer<"i32">/)
    })

    it("has a test that catches a kernel with no check of its bounds", async () => {
      reader.save("src/kernels.cu", reader.read("src/kernels.cu").replace("if (i < n) ", ""))
      await reader.output(commandWith("effect-cuda build"))
      const { status, stdout } = await reader.run(commandWith("--test"))
      expect(status).toBe(1)
      expect(stdout).toContain("DeviceFault")
      expect(stdout).toContain("thread (3, 0, 0)")
    })

    // This deletes the project, so it comes last.
    it("gives a bundle that serves as the container's recipe runs it", () =>
      serveFromImage(reader, page("docs/recipes.md")))
  })
})

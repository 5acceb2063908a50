/** The container recipe with no Docker: the Dockerfile's `COPY`, `ENV` and `CMD`, with a folder as the image. */
import assert from "node:assert/strict"
import { cpSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { blocksIn } from "./page.js"
import type { Reader } from "./Reader.js"
import { Server } from "./Server.js"

/** Moves the bundle of a reader who has followed the tutorial into an image, deletes the rest, and asks the server. */
export const serveFromImage = async (reader: Reader, recipes: string): Promise<void> => {
  const { folder, hasGpu } = reader.options
  const dockerfile = blocksIn(recipes).find(({ file }) => file === "Dockerfile")!.text
  const instruction = (name: string) => new RegExp(`^${name} (.+)`, "m").exec(dockerfile)![1]!
  const image = `${folder}-image`

  const [from = "", to = ""] = instruction("COPY").split(" ")
  cpSync(join(folder, from), join(image, to), { recursive: true })
  rmSync(folder, { recursive: true })
  const packages = readdirSync(join(image, to, "node_modules")).filter((name) => !name.startsWith("."))
  assert.deepEqual(packages.sort(), ["@koromix", "koffi"])

  const [program, script = ""] = JSON.parse(instruction("CMD")) as Array<string>
  assert.equal(program, "node")
  const settings = Object.fromEntries(Array.from(instruction("ENV").matchAll(/(\w+)=(\S+)/g), ([, ...pair]) => pair))
  // A container has a network of its own. This process does not, so it stays on the loopback address.
  const start = (env: NodeJS.ProcessEnv) =>
    Server.start(process.execPath, [join(image, script)], {
      cwd: image,
      env: { ...settings, HOST: "127.0.0.1", ...env }
    })

  await assert.rejects(start({ EFFECT_CUDA_LIBRARY: join(image, "no-driver") }), /LibraryMissing[^]*\/no-driver/)

  // Some hosts name the driver's folder in this variable.
  const server = await start(hasGpu ? { LD_LIBRARY_PATH: process.env["LD_LIBRARY_PATH"] } : { MOCK: "1" })
  try {
    const response = await fetch(`http://127.0.0.1:${reader.port}`, { method: "POST", body: "[10]" })
    assert.deepEqual(await response.json(), [50])
    const mapped = readFileSync(`/proc/${server.child.pid}/maps`, "utf8")
    assert.equal(mapped.includes("libcuda.so"), hasGpu)
    assert.equal(/lib(nvrtc|cudart|cublas)/.exec(mapped)?.[0], undefined)
    await server.stop("SIGTERM")
    assert.equal(server.child.exitCode, 0)
  } finally {
    server.kill()
  }
}

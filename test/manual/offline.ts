/**
 * Follows the README, the tutorial and the container's recipe on a machine with no network, on its GPU if it has one:
 *
 *     npm run build; node --import tsx test/manual/offline.ts [NODE_MODULES]
 *
 * Only the commands that download are replaced. The package is a copy of `dist`, the other packages are the checkout's,
 * NVRTC is the machine's, and Effect comes from NODE_MODULES if that is given. `EFFECT_CUDA_REQUIRE_GPU=1` demands a GPU.
 */
import assert from "node:assert/strict"
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { delimiter, dirname, join, resolve } from "node:path"
import { Effect } from "effect"
import { Capability, NativeDriver } from "effect-cuda"
import { manifest, root } from "../package/process.js"
import { serveFromImage } from "./container.js"
import { pageText } from "./page.js"
import { Reader } from "./Reader.js"

const ours = join(root, "node_modules")
const effectFolder = join(resolve(process.argv[2] ?? ours), "effect")
const effect = JSON.parse(readFileSync(join(effectFolder, "package.json"), "utf8")).version.startsWith("3.") ? 3 : 4

const hasGpu = await Effect.runPromise(Effect.provide(Capability.isAvailable, NativeDriver.layer()))
assert(hasGpu || process.env["EFFECT_CUDA_REQUIRE_GPU"] !== "1", "There is no GPU")

const directory = mkdtempSync(join(tmpdir(), "effect-cuda-"))
const tools = join(directory, "tools")

/** The machine may have no program but Node and a shell. */
const standIns = {
  npx: '#!/bin/sh\nexec "$@"',
  curl: `#!/usr/bin/env node
    const [body, url] = process.argv.slice(-2)
    fetch(url, { method: "POST", body }).then((response) => response.text()).then((text) => process.stdout.write(text))`
}

const withoutDownloads = (page: string) =>
  pageText(page)
    .replace(
      /^npm install --prefix (\S+).*/gm,
      'mkdir $1/node_modules; cp -RL "$PACKAGES"/{koffi,@koromix} $1/node_modules'
    )
    .replace(/^(npm install|micromamba|export EFFECT_CUDA_NVRTC).*/gm, "# $&")

const readerIn = (name: string): Reader => {
  const folder = join(directory, name)
  const PATH = [
    tools,
    join(folder, "node_modules/.bin"),
    join(ours, ".bin"),
    dirname(process.execPath),
    process.env["PATH"]
  ]
  const env = { PATH: PATH.join(delimiter), PACKAGES: ours }
  const reader = new Reader({ folder, effect, hasGpu, env, log: (text) => process.stdout.write(text) })

  const modules = join(folder, "node_modules")
  for (const file of ["package.json", "dist"]) {
    cpSync(join(root, file), join(modules, "effect-cuda", file), { recursive: true })
  }
  symlinkSync(effectFolder, join(modules, "effect"))
  for (const name of ["koffi", "leven", "@types"]) symlinkSync(join(ours, name), join(modules, name))
  const command = join(modules, "effect-cuda", manifest.bin["effect-cuda"]!)
  chmodSync(command, 0o755)
  mkdirSync(join(modules, ".bin"))
  symlinkSync(command, join(modules, ".bin/effect-cuda"))
  return reader
}

try {
  mkdirSync(tools)
  for (const [name, script] of Object.entries(standIns)) writeFileSync(join(tools, name), script, { mode: 0o755 })
  const where = hasGpu ? "GPU" : "mock"

  await readerIn("readme").follow(withoutDownloads("README.md").replace("on the …", `on the ${where}`))
  const reader = readerIn("tutorial")
  await reader.follow(withoutDownloads("docs/tutorial.md"))
  await serveFromImage(reader, pageText("docs/recipes.md"))
  console.log(`\nThe README, the tutorial and the container's recipe passed on the ${where}, under Effect ${effect}.`)
} finally {
  rmSync(directory, { recursive: true, force: true })
}

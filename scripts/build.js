/**
 * Builds dist/ from nothing, so that no file outlives its source. It runs on any system that installs from git.
 *
 * Node spends far longer finding and linking a module than running it. So the code goes into a few files, chiefly
 * dist/bundle/library.js, and a public module is a list of re-exports, beside the declarations that tsc wrote.
 */
import { spawnSync } from "node:child_process"
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { isAbsolute, join, relative, resolve } from "node:path"
import { fileURLToPath } from "node:url"
import { rollup } from "rollup"

process.chdir(fileURLToPath(new URL("..", import.meta.url)))
rmSync("dist", { recursive: true, force: true })

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc")
const { status } = spawnSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" })
if (status !== 0) process.exit(status ?? 1)

/** @type {{ exports: Record<string, string>, bin: Record<string, string> }} */
const manifest = JSON.parse(readFileSync("package.json", "utf8"))
const barrel = resolve("dist/index.js")
const testing = resolve("dist/testing.js")
const commands = Object.values(manifest.bin).map((file) => resolve(file))
const modules = Object.values(manifest.exports)
  .map((file) => resolve(file))
  .filter((file) => file.endsWith(".js") && file !== barrel && file !== testing)

/** What the testing entry exports. The two barrels stay as they are, so that their members are the subpaths' very namespaces. */
const testingModules = [resolve("dist/layers/MockDriver.js")]

/**
 * The scripts that threads and child processes run. Each is started by a URL beside the code that starts it, so each is
 * bundled whole into dist/bundle/, and needs a file name of its own.
 */
const workers = [
  "native/cuda/driverWorker.js",
  "native/ffi/copy/copyWorker.js",
  "native/nvrtc/relayWorker.js",
  "native/nvrtc/childMain.js",
  "native/nccl/probeWorker.js",
  "native/nccl/probeMain.js"
].map((file) => resolve("dist", file))

/** @type {import("rollup").GetManualChunk} */
const chunkOf = (id, { getModuleInfo }) => {
  /** @type {(starts: Array<string>) => Set<string>} */
  const reachedFrom = (starts) => {
    const reached = new Set(starts)
    for (const each of reached) for (const next of getModuleInfo(each)?.importedIds ?? []) reached.add(next)
    return reached
  }
  if (!reachedFrom(modules).has(id)) return reachedFrom(testingModules).has(id) ? "mock" : "cli"
  // effect/Stream is large, so what needs it stays out of the file that every subpath loads.
  return reachedFrom([id]).has("effect/Stream") ? "streams" : "library"
}

/** Modules of types alone are empty. @type {Set<string | undefined>} */
const harmless = new Set(["EMPTY_BUNDLE", "UNUSED_EXTERNAL_IMPORT"])

/** Hands Rollup the maps that tsc wrote, so that the bundle's maps lead to the TypeScript. @type {import("rollup").Plugin} */
const withSourceMaps = {
  name: "with-source-maps",
  load: (file) => ({
    code: readFileSync(file, "utf8").replace(/^\/\/# sourceMappingURL=.*$/m, ""),
    map: readFileSync(`${file}.map`, "utf8")
  })
}

/**
 * Rollup keeps `const` and the names of classes, which the optimizer and stack traces depend on.
 * @param {Array<string>} entries
 * @param {import("rollup").OutputOptions} output
 */
const bundle = async (entries, output) => {
  const build = await rollup({
    input: entries,
    external: (id) => !id.startsWith(".") && !isAbsolute(id),
    plugins: [withSourceMaps],
    preserveEntrySignatures: "strict",
    treeshake: { moduleSideEffects: "no-external" },
    onwarn(warning) {
      if (!harmless.has(warning.code)) throw new Error(warning.message)
    }
  })
  const generated = await build.generate({
    dir: "dist",
    sourcemap: true,
    generatedCode: "es2015",
    hoistTransitiveImports: false,
    minifyInternalExports: false,
    chunkFileNames: "bundle/[name].js",
    ...output
  })
  return generated.output
}

const files = await Promise.all([
  bundle([...modules, ...testingModules, ...commands], {
    manualChunks: chunkOf,
    entryFileNames: ({ facadeModuleId }) => relative("dist", facadeModuleId ?? "").replaceAll("\\", "/")
  }),
  ...workers.map((worker) => bundle([worker], { entryFileNames: "bundle/[name].js" }))
])

const kept = [barrel, testing].flatMap((file) => [file, `${file}.map`])
for (const name of readdirSync("dist", { recursive: true, encoding: "utf8" })) {
  const file = resolve("dist", name)
  if (/\.js(\.map)?$/.test(name) && !kept.includes(file)) rmSync(file)
}
mkdirSync("dist/bundle")
for (const file of files.flat())
  writeFileSync(join("dist", file.fileName), file.type === "chunk" ? file.code : file.source)
for (const command of commands) chmodSync(command, 0o755)

/**
 * Builds dist/ from nothing, so that no file outlives its source. It runs on any system that installs from git.
 *
 * Node spends far longer finding and linking a module than running it. So the code goes into a few files, chiefly
 * dist/bundle/library.js, and a public module is a list of re-exports, beside the declarations that tsc wrote.
 */
import { spawnSync } from "node:child_process"
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path"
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

const compiled = readdirSync("dist", { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".js"))
  .map((name) => resolve("dist", name))

/**
 * The files that one file names, by a pattern whose group is a relative path.
 * @type {(file: string, pattern: RegExp) => Array<string>}
 */
const namedBy = (file, pattern) =>
  Array.from(readFileSync(file, "utf8").matchAll(pattern), ([, path = ""]) => join(dirname(file), path))

const programUrl = /new URL\("(\.\/[^"]+\.js)", import\.meta\.url\)/g

/** What threads and child processes run. Each is started by a URL beside its starter, so all go in dist/bundle/. */
const programs = new Set(compiled.flatMap((file) => namedBy(file, programUrl)))
if (new Set(Array.from(programs, (file) => basename(file))).size < programs.size) {
  throw new Error(`These files share a folder once built, so each needs a name of its own: ${[...programs].join(", ")}`)
}

/** The barrels stay as they are, so that their members are the very namespaces that the subpaths give. */
const testingModules = namedBy(testing, /from "(\.[^"]+)"/g)

/** Large dependencies. What needs one gets a file of its own, so that importing another subpath does not load it. */
const large = { streams: "effect/Stream", files: "@effect/platform/FileSystem" }

/** @type {import("rollup").GetManualChunk} */
const chunkOf = (id, { getModuleInfo }) => {
  /** @type {(starts: Array<string>) => Set<string>} */
  const reachedFrom = (starts) => {
    const reached = new Set(starts)
    for (const each of reached) for (const next of getModuleInfo(each)?.importedIds ?? []) reached.add(next)
    return reached
  }
  if (!reachedFrom(modules).has(id)) return reachedFrom(testingModules).has(id) ? "mock" : "cli"
  const needs = reachedFrom([id])
  return ["library", ...Object.entries(large).flatMap(([name, from]) => (needs.has(from) ? [name] : []))].join("-")
}

/** Modules of types alone are empty. @type {Set<string | undefined>} */
const harmless = new Set(["CIRCULAR_DEPENDENCY", "EMPTY_BUNDLE", "UNUSED_EXTERNAL_IMPORT"])

/**
 * Rollup keeps `const` and the names of classes, which the optimizer and stack traces depend on.
 * @param {Array<string>} entries
 * @param {import("rollup").OutputOptions} output
 */
const bundle = async (entries, output) => {
  const build = await rollup({
    input: entries,
    external: (id) => !id.startsWith(".") && !isAbsolute(id),
    preserveEntrySignatures: "strict",
    treeshake: { moduleSideEffects: "no-external" },
    onwarn(warning) {
      if (!harmless.has(warning.code)) throw new Error(warning.message)
    }
  })
  const generated = await build.generate({
    generatedCode: "es2015",
    hoistTransitiveImports: false,
    minifyInternalExports: false,
    chunkFileNames: "bundle/[name].js",
    ...output
  })
  return generated.output.filter((file) => file.type === "chunk")
}

const files = await Promise.all([
  bundle([...modules, ...testingModules, ...commands], {
    manualChunks: chunkOf,
    entryFileNames: ({ facadeModuleId }) => relative("dist", facadeModuleId ?? "").replaceAll("\\", "/")
  }),
  ...Array.from(programs, (program) => bundle([program], { entryFileNames: "bundle/[name].js" }))
])

const chunks = files.flat()
for (const { code, fileName } of chunks) {
  if (!fileName.startsWith("bundle/") && code.search(programUrl) >= 0) {
    throw new Error(`dist/${fileName} starts a thread or process, so it must be built into dist/bundle/`)
  }
}

for (const file of compiled) if (file !== barrel && file !== testing) rmSync(file)
mkdirSync("dist/bundle")
for (const { code, fileName } of chunks) {
  // The benchmark finds the package's imports in the form that tsc gives them.
  writeFileSync(join("dist", fileName), code.replace(/^((?:import|export) (?:.* from )?)'(.*)';$/gm, '$1"$2";'))
}
for (const command of commands) chmodSync(command, 0o755)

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
import ts from "typescript"
import { copyCommentsForEditors } from "./editorComments.js"

process.chdir(fileURLToPath(new URL("..", import.meta.url)))
rmSync("dist", { recursive: true, force: true })

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc")
const { status } = spawnSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" })
if (status !== 0) process.exit(status ?? 1)
copyCommentsForEditors("dist", "src")

/** @type {{ exports: Record<string, string>, bin: Record<string, string> }} */
const manifest = JSON.parse(readFileSync("package.json", "utf8"))
const barrel = resolve("dist/index.js")
const testing = resolve("dist/testing.js")
const commands = Object.values(manifest.bin).map((file) => resolve(file))
const modules = Object.values(manifest.exports)
  .map((file) => resolve(file))
  .filter((file) => file.endsWith(".js") && file !== barrel && file !== testing)

/** What the testing entry exports. The two barrels stay as they are, so that their members are the subpaths' very namespaces. */
const testingModules = ["MockCompiler", "MockDriver"].map((name) => resolve(`dist/layers/${name}.js`))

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

/** How the source names a script that a thread or a child process runs: see src/native/ffi/script.js. */
const SCRIPT_CALL = /\bscriptAt\("([^"]+)", import\.meta\.url\)/g

/**
 * Replaces each such call with the script itself. No line moves, so the source maps still hold.
 * @type {import("rollup").Plugin}
 */
const withEmbeddedScripts = {
  name: "with-embedded-scripts",
  async transform(source, file) {
    let code = source
    for (const [call, path = ""] of source.matchAll(SCRIPT_CALL)) {
      const script = { name: basename(path), code: await scriptText(resolve(dirname(file), path)) }
      code = code.replace(call, () => `(${JSON.stringify(script)})`)
    }
    return { code, map: null }
  },
  resolveImportMeta(property, { format, moduleId }) {
    if (property !== "filename")
      throw new Error(`${moduleId}: import.meta.${property} is lost in an application's bundle`)
    // Scripts are the only CommonJS, and have no file.
    return format === "cjs" ? "undefined" : null
  }
}

/**
 * Rollup keeps `const` and the names of classes, which the optimizer and stack traces depend on.
 * @param {Array<string>} entries
 */
const link = (entries) =>
  rollup({
    input: entries,
    external: (id) => !id.startsWith(".") && !isAbsolute(id),
    plugins: [withSourceMaps, withEmbeddedScripts],
    preserveEntrySignatures: "strict",
    treeshake: { moduleSideEffects: "no-external" },
    onwarn(warning) {
      if (!harmless.has(warning.code)) throw new Error(warning.message)
    }
  })

/**
 * A script with all that it imports, as CommonJS. An application's minifier cannot reach into a string, so the
 * comments go here.
 * @param {string} file
 * @returns {Promise<string>}
 */
const scriptText = async (file) => {
  const build = await link([file])
  const [{ code, imports }] = (await build.generate({ format: "cjs", generatedCode: "es2015", strict: false })).output
  const packages = imports.filter((name) => !name.startsWith("node:"))
  if (packages.length > 0) throw new Error(`${file} runs from a string, so it cannot import ${packages.join(", ")}`)
  const compilerOptions = { removeComments: true, target: ts.ScriptTarget.ESNext, newLine: ts.NewLineKind.LineFeed }
  return ts.transpileModule(code, { compilerOptions, fileName: file }).outputText
}

const library = await link([...modules, ...testingModules, ...commands])
const { output: files } = await library.generate({
  dir: "dist",
  sourcemap: true,
  generatedCode: "es2015",
  hoistTransitiveImports: false,
  minifyInternalExports: false,
  manualChunks: chunkOf,
  chunkFileNames: "bundle/[name].js",
  entryFileNames: ({ facadeModuleId }) => relative("dist", facadeModuleId ?? "").replaceAll("\\", "/")
})

const kept = [barrel, testing].flatMap((file) => [file, `${file}.map`])
for (const name of readdirSync("dist", { recursive: true, encoding: "utf8" })) {
  const file = resolve("dist", name)
  if (/\.js(\.map)?$/.test(name) && !kept.includes(file)) rmSync(file)
}
mkdirSync("dist/bundle")
for (const file of files) writeFileSync(join("dist", file.fileName), file.type === "chunk" ? file.code : file.source)
for (const command of commands) chmodSync(command, 0o755)

import { execFile } from "node:child_process"
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { promisify } from "node:util"
import ts from "typescript"
import { beforeAll, expect, it } from "vitest"
import { describeFake } from "./fakeDriver.js"

const root = join(import.meta.dirname, "../..")
const scenarios = join(import.meta.dirname, "scenarios.js")

/** Compiles the sources into a package of their own. The mock is large, and no scenario needs it. */
const compileTo = (directory: string) => {
  const compilerOptions = { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022, verbatimModuleSyntax: true }
  const files = readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" })
  for (const file of files.filter((name) => /^(?!mock).*\.[jt]s$/.test(name))) {
    const output = join(directory, file.replace(/\.ts$/, ".js"))
    const { outputText } = ts.transpileModule(readFileSync(join(root, "src", file), "utf8"), { compilerOptions })
    mkdirSync(dirname(output), { recursive: true })
    writeFileSync(output, outputText)
  }
  writeFileSync(join(directory, "package.json"), '{ "type": "module" }')
}

describeFake("in a process of its own", ({ build, directory }) => {
  const compiled = join(directory, "first")
  const copy = join(directory, "second")
  beforeAll(() => {
    symlinkSync(join(root, "node_modules"), join(directory, "node_modules"))
    compileTo(compiled)
    cpSync(compiled, copy, { recursive: true })
  })

  /** What a scenario printed. It fails unless the process ends by itself, with status 0 and a silent stderr. */
  const run = async (
    scenario: string,
    { env = {}, flags = [] as Array<string>, from = compiled, library = build() } = {}
  ) => {
    const args = [...flags, scenarios, scenario, from, library, copy]
    const options = { cwd: root, env: { ...process.env, ...env }, timeout: 50_000, killSignal: "SIGKILL" as const }
    const { stderr, stdout } = await promisify(execFile)(process.execPath, args, options)
    expect(stderr).toBe("")
    return stdout.trim()
  }

  it("loads no native code until first use", async () => expect(await run("lazy")).toBe("false true"))

  it("loads only koffi's addon on the application's thread", async () =>
    expect(await run("addonOnly")).toBe("koffi.node"))

  it("ends by itself with idle threads", async () => expect(await run("idle")).toBe("0"))

  it("stays open for a pending call", async () => expect(await run("pending")).toBe("0"))

  it("ends cleanly on process.exit while its threads are busy", async () => expect(await run("exit")).toBe("0"))

  it.each(["exitWhileOpening", "stopWhileOpening"])("lets a thread get out of koffi first: %s", async (name) => {
    const library = build({ name, flags: [`-DOPENING="${join(directory, name)}.opening"`] })
    expect(await run(name, { library })).toBe("")
  })

  it("runs from source under tsx", async () =>
    expect(await run("idle", { flags: ["--import", "tsx"], from: join(root, "src") })).toBe("0"))

  it("does not run the application's preloads on its threads", async () => {
    const preload = join(directory, "preload.cjs")
    writeFileSync(preload, 'if (!require("node:worker_threads").isMainThread) throw new Error("preloaded")')
    expect(await run("idle", { flags: ["-r", preload], env: { NODE_OPTIONS: `-r "${preload}"` } })).toBe("0")
  })

  it("works beside a second copy of the package", async () => expect(await run("twoCopies")).toBe("0 1 2 3"))

  it("works inside workers that come and go, and keeps the library loaded", async () =>
    expect(await run("workers")).toBe("0 1 2 3 4 5"))

  it("makes a terminated worker's last calls before its memory is freed, unless they were called off", async () =>
    expect(await run("lastCalls")).toBe("unregistered 7"))

  it("searches with the system's loader, and takes a stub only as a last resort", async (context) => {
    if (process.platform !== "linux") context.skip("the search by soname is Linux's")
    const flags = ["-Wl,-soname,libcuda.so.1"]
    const stub = build({ name: "stubs/libcuda.so.1", flags: [...flags, "-DINIT_STATUS=34"] })
    const real = build({ name: "lib/libcuda.so.580.1", flags })
    const found = (...files: Array<string>) =>
      run("path", { library: "", env: { LD_LIBRARY_PATH: files.map(dirname).join(":") } })
    // On a machine with a driver, the search ends at that one.
    const installed = await found()
    const withStub = await found(stub)
    expect(withStub).toBe(installed === "none" ? stub : installed)
    symlinkSync(real, join(dirname(real), "libcuda.so"))
    expect(await found(stub, real)).toBe(installed === "none" ? real : installed)
    symlinkSync(real, join(dirname(real), "libcuda.so.1"))
    expect(await found(real, stub)).toBe(real)
  })
})

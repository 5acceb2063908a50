/** Under Node's permission model the package gains nothing that was not granted, and each refusal names what to grant. */
import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { beforeAll, expect, it } from "vitest"
import { describeFake } from "../native/fakeDriver.js"
import { describeHeaders, nvrtc } from "../support/nvrtc.js"
import { describeWith } from "../support/toolkit.js"
import { Application, packed } from "./application.js"
import { effect3, findRuntime } from "./runtimes.js"

const app = new Application("permissions")
/** A folder that the application is not granted. */
const outside = join(packed.directory, "outside")
const header = join(outside, "private.h")

beforeAll(async () => {
  await app.install(packed.tarball, ...effect3)
  app.add("tasks.js")
  mkdirSync(outside)
  writeFileSync(header, "#define VALUE 9137\n")
})

const [ADDONS, WORKER, CHILD] = ["--allow-addons", "--allow-worker", "--allow-child-process"]
const reading = (folder: string) => `--allow-fs-read=${folder}/*`

const store = 'extern "C" __global__ void store(int* out) { *out = VALUE; }'

const nodes = [
  { name: "this Node", node: { path: process.execPath } },
  { name: "a current Node", node: findRuntime("EFFECT_CUDA_NEW_NODE") }
]

for (const { name, node } of nodes) {
  describeWith(`on ${name}`, { node }, ({ node }) => {
    let enable = "--permission"
    beforeAll(async () => {
      if ((await app.output(node, ["--version"])).startsWith("v20.")) enable = "--experimental-permission"
    })
    // The application may not write, so every compile really runs.
    const run = (flags: Array<string>, args: Array<string>, env = {}) =>
      app.output(node, [enable, reading(app.folder), ...flags, "tasks.js", ...args], env)

    describeFake("the driver", ({ build }) => {
      it.each([ADDONS, WORKER])("is refused without %s, and loads with it", async (flag) => {
        const env = { EFFECT_CUDA_LIBRARY: build() }
        const others = [ADDONS, WORKER].filter((other) => other !== flag)
        expect(await run(others, ["standIn"], env)).toMatch(RegExp(`^LibraryMissing: .*Start Node with ${flag}\\.$`))
        expect(await run([...others, flag], ["standIn"], env)).toMatch(/^0 1 /)
      })
    })

    describeHeaders("the compiler", () => {
      const toolkit = process.env["CUDA_HOME"] ?? dirname(dirname(nvrtc!.path))
      const granted = [ADDONS, WORKER, CHILD, reading(toolkit)]
      const without = (flag: string) => granted.filter((other) => other !== flag)
      const compile = (flags: Array<string>, source: string, options = {}) =>
        run(flags, ["compile", `${source}\n${store}`, JSON.stringify(options)])

      it.each([ADDONS, WORKER, CHILD])("is refused without %s", async (flag) => {
        expect(await compile(without(flag), "")).toMatch(RegExp(`^LibraryMissing: .*Start Node with ${flag}\\.$`))
        expect(await run(without(flag), ["probe"])).toBe("nvrtc: false")
      })

      it("runs with them all, toolkit headers included, and says what its cache needs", async () => {
        const printed = await compile(granted, "#include <cuda_fp16.h>\n#define VALUE 9001")
        expect(printed).toMatch(/Grant it with Node's --allow-fs-read and --allow-fs-write.*9001;/s)
        expect(await run(granted, ["probe"])).toBe("nvrtc: true")
      })

      it("says so when it cannot look where NVRTC is", async () => {
        const env = { EFFECT_CUDA_NVRTC: toolkit }
        expect(await run(without(reading(toolkit)), ["compile", store], env)).toMatch(
          /^LibraryMissing: .*--allow-fs-read/
        )
      })

      it.each([
        ["by its path", `#include "${header}"`, {}],
        ["through includePaths", '#include "private.h"', { includePaths: [outside] }],
        ["from the compiler's working directory", `#include "${header.slice(1)}"`, {}],
        ["through a macro", `#define HEADER "${header}"\n#include HEADER`, {}],
        ["with a digraph", `%:include "${header}"`, {}],
        ["with a keyword that is split over lines", `#inc\\\nlude "${header}"`, {}]
      ])("reads no header outside what is granted: %s", async (_, include, options) => {
        const printed = await compile(granted, include, options)
        expect(printed).toMatch(/^CompileFailure: .*--allow-fs-read/s)
        expect(printed).not.toContain("9137")
      })

      it("reads that header once it is granted", async () => {
        expect(await compile([...granted, reading(outside)], `#include "${header}"`)).toContain("9137;")
        const byMacro = `#define HEADER "${header}"\n#include HEADER`
        expect(await compile([ADDONS, WORKER, CHILD, "--allow-fs-read=*"], byMacro)).toContain("9137;")
      })

      it("takes such a header to be absent where the source only asks, or never reaches it", async () => {
        const source = `#if __has_include("${header}")\n#include "${header}"\n#else\n#define VALUE 9002\n#endif`
        expect(await compile(granted, source)).toContain("9002;")
      })

      it("writes no file through a flag", async () => {
        const trace = join(outside, "trace")
        const printed = await compile(granted, "#define VALUE 1", { flags: [`--fdevice-time-trace=${trace}`] })
        expect(printed).toMatch(/^InvalidArgument: .*--allow-fs-write/)
        expect(existsSync(`${trace}.json`)).toBe(false)
      })

      it("names the permission for a source file", async () =>
        expect(await run(granted, ["nvrtc", header])).toMatch(/^CompileFailure: .*Grant it with --allow-fs-read/))
    })
  })
}

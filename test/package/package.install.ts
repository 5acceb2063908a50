/** Installs the package as a user would, under each version of Effect, and uses it. */
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { beforeAll, describe, expect, it } from "vitest"
import { describeFake } from "../native/fakeDriver.js"
import { describeNvrtc } from "../support/nvrtc.js"
import { Application, packed } from "./application.js"
import { compile, errorsInEmitting } from "./declarations.js"
import { manifest } from "./process.js"

/** What the entries may reach besides each other: tables of names, files of types, and the parts of public modules. */
const alsoPublic = [
  "compiler/types",
  "engine/blas/types",
  "engine/code/types",
  "engine/context/types",
  "engine/ipc/handles",
  "engine/memory/types",
  "engine/tensorMap/types",
  "engine/texture/types",
  "errors/details",
  "errors/status",
  "layers/MockCompiler",
  "layers/MockDriver",
  "mock/types",
  "native/cuda/constants",
  "native/cuda/deviceAttributes",
  "native/cuda/signatures",
  "native/ffi/signature",
  "native/nccl/constants",
  "resources/buffer/files",
  "resources/buffer/transfers",
  "resources/communicator/service",
  "resources/context/current",
  "resources/context/settings",
  "resources/files/progress",
  "resources/internal/adapter/types",
  "resources/kernel/attributes",
  "resources/kernel/cover",
  "resources/kernel/fromSource",
  "resources/kernel/get",
  "resources/pipeline/bytes",
  "resources/pipeline/routing"
].map((name) => `dist/${name}.d.ts`)

const entries = Object.entries(manifest.exports).filter(([, file]) => file.endsWith(".js"))

const scriptsIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".js"))

const launcher = `import { readFileSync } from "node:fs"
import { main } from "./example.js"
console.log(await main(process.argv[2], readFileSync(process.argv[3], "utf8")))`

describeFake("the package", ({ build }) => {
  // The oldest Effect of each version that the package accepts, and then whichever npm chooses.
  describe.each([
    { name: "tarball-3", packages: [packed.tarball, "effect@3.22.0"] },
    { name: "tarball-4", packages: [packed.tarball, "effect@4.2.0"] },
    { name: "git", packages: [`git+${pathToFileURL(packed.clone).href}`] }
  ])("installed as $name", ({ name, packages }) => {
    const app = new Application(name)
    const dist = join(app.installed, "dist")
    let compiled: ReturnType<typeof compile>

    beforeAll(async () => {
      await app.install(...packages)
      app.write("main.js", launcher)
      const reexports = entries.map(([path], index) => `export * as m${index} from "effect-cuda${path.slice(1)}"`)
      compiled = compile([app.add("example.ts"), app.write("entries.ts", reexports.join("\n"))], app.installed)
    })

    const node = (args: Array<string>, env = {}) => app.output(process.execPath, args, env)
    const example = (mode: string, kernel: string, env = {}) => node(["main.js", mode, join(packed.clone, kernel)], env)

    it("holds the entries and the library, and nothing else", () => {
      const exported = entries.map(([, file]) => file.replace("./dist/", ""))
      const rest = ["cli/main.js", "layers/MockCompiler.js", "layers/MockDriver.js", "bundle/library.js"]
      expect(scriptsIn(dist).sort()).toEqual([...exported, ...rest].sort())
      const top = ["CHANGELOG.md", "LICENSE", "README.md", "dist", "docs", "examples", "package.json"]
      expect(readdirSync(app.installed).sort()).toEqual(top)
      expect(readdirSync(join(app.installed, "docs"))).toContain("tutorial.md")
    })

    it("brings no development dependency, and no optional one", () =>
      expect(existsSync(join(app.folder, "node_modules/@effect"))).toBe(false))

    it("has types that compile, and reach no internals, no koffi and no any", () => {
      const { reached, ...faults } = compiled
      expect(faults).toEqual({ errors: [], withAny: [], reachesKoffi: false })
      const exported = entries.map(([, file]) => file.replace(/^\.\/(.*)\.js$/, "$1.d.ts"))
      expect(reached.filter((file) => !alsoPublic.includes(file)).sort()).toEqual(exported.sort())
    })

    it("exports every type that a library needs for its own declarations", async () => {
      const script = `for (const [module, members] of Object.entries(await import("effect-cuda")))
        for (const name of Object.keys(members)) console.log(module + "." + name)`
      const names = (await node(["--input-type=module", "-e", script])).split("\n")
      expect(names).toContain("DeviceBuffer.from")
      // Inside an object a type is written out in full, and not as `typeof` the export.
      const lines = names.map((name, index) => `export const v${index} = { value: cuda.${name} }`)
      const library = app.write("library.ts", ['import * as cuda from "effect-cuda"', ...lines].join("\n"))
      expect(errorsInEmitting(library)).toEqual([])
    })

    it("gives the same modules by subpath as through the barrel, and no internals", async () => {
      const script = `const { m0: barrel, ...rest } = await import("./entries.js")
        const refusal = await import("effect-cuda/dist/bundle/library.js").catch((error) => error.code)
        console.log(Object.values(barrel).every((module) => Object.values(rest).includes(module)), refusal)`
      expect(await node(["--input-type=module", "-e", script])).toBe("true ERR_PACKAGE_PATH_NOT_EXPORTED")
    })

    it("has source maps that lead to the TypeScript", async () => {
      const script = `import { Half } from "effect-cuda"
        try { Half.encode("f8", []) } catch (error) { console.log(error.stack) }`
      const stack = await node(["--enable-source-maps", "--input-type=module", "-e", script])
      const line = Number(/src\/resources\/Half\.ts:(\d+)/.exec(stack)?.[1])
      const source = readFileSync(join(packed.clone, "src/resources/Half.ts"), "utf8").split("\n")
      expect(source[line - 1]).toContain("throw")
    })

    it("runs the example on the mock", async () =>
      expect(await example("mock", "test/fixtures/basics.ptx")).toBe("2 4 6"))

    it("takes the example through koffi and the driver thread to a native library", async () => {
      const EFFECT_CUDA_LIBRARY = build({ flags: ["-DINIT_STATUS=100"] })
      expect(await example("native", "test/fixtures/basics.ptx", { EFFECT_CUDA_LIBRARY })).toBe(
        "DeviceUnavailable CUDA_ERROR_NO_DEVICE"
      )
    })

    describeNvrtc("with NVRTC", () =>
      it("compiles the example's kernel", async () =>
        expect(await example("nvrtc", "examples/kernels/basics.cu")).toBe("2 4 6"))
    )

    it("runs the doctor", async () => {
      const path = build({ flags: ["-DINIT_STATUS=34"] })
      const doctor = join(app.folder, "node_modules/.bin/effect-cuda")
      const { status, stdout } = await app.execute(doctor, ["doctor", "--json"], { EFFECT_CUDA_LIBRARY: path })
      expect(JSON.parse(stdout)).toMatchObject({ usable: false, driver: { path }, failure: { code: 34 } })
      expect(status).toBe(1)
    })
  })
})

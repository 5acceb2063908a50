/** Installs the latest commit as a user would, far from the checkout and with no compiler to be found. */
import { copyFileSync, mkdirSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { beforeAll, describe, expect, it } from "vitest"
import { describeFake } from "../native/fakeDriver.js"
import { describeNvrtc } from "../support/nvrtc.js"
import { compile } from "./declarations.js"
import { execute, manifest, output, root } from "./process.js"

/** What the entries may reach besides each other: tables of names, and the parts that public modules re-export. */
const alsoPublic = [
  "driver/constants",
  "driver/deviceAttributes",
  "driver/signatures",
  "errors/status",
  "layers/MockDriver",
  "mock/types",
  "resources/context/binding",
  "resources/context/settings",
  "resources/internal/moduleSources",
  "resources/kernel/attributes",
  "resources/kernel/fromSource"
].map((name) => `dist/${name}.d.ts`)

const entries = Object.entries(manifest.exports).filter(([, file]) => file.endsWith(".js"))

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => /\.[jt]s$/.test(name))

const launcher = `import { readFileSync } from "node:fs"
import { main } from "./example.js"
console.log(await main(process.argv[2], readFileSync(process.argv[3], "utf8")))`

describeFake("the package", ({ build, directory }) => {
  const clone = join(directory, "clone")
  const tools = join(directory, "tools")
  // npm passes its settings to scripts as variables, and those that name the checkout must not come along.
  const env = { PATH: tools, npm_config_local_prefix: undefined, npm_config_prefix: undefined, CC: undefined }
  const npm = (cwd: string, ...args: Array<string>) =>
    output(join(tools, "npm"), [...args, "--no-audit", "--no-fund", "--prefer-offline"], { cwd, env })

  beforeAll(async () => {
    mkdirSync(tools)
    // git's own scripts need the last three.
    for (const tool of ["node", "npm", "git", "sh", "basename", "sed", "uname"]) {
      symlinkSync(realpathSync(await output("sh", ["-c", `command -v ${tool}`])), join(tools, tool))
    }
    await output("git", ["clone", "--quiet", root, clone])
  })

  const tarball = async () => {
    await npm(clone, "ci", "--ignore-scripts")
    mkdirSync(join(clone, "dist"), { recursive: true })
    writeFileSync(join(clone, "dist/stale.js"), "")
    await npm(clone, "pack", "--pack-destination", directory)
    return join(
      directory,
      readdirSync(directory).find((name) => name.endsWith(".tgz"))!
    )
  }

  describe.each([
    { from: "tarball", specifier: tarball },
    { from: "git", specifier: async () => `git+${pathToFileURL(clone).href}` }
  ])("installed from $from", ({ from, specifier }) => {
    const app = join(directory, from)
    const installed = join(app, "node_modules/effect-cuda")
    let compiled: ReturnType<typeof compile>

    beforeAll(async () => {
      mkdirSync(app)
      writeFileSync(join(app, "package.json"), '{ "type": "module", "private": true }')
      await npm(app, "install", await specifier())
      copyFileSync(join(import.meta.dirname, "example.ts"), join(app, "example.ts"))
      writeFileSync(join(app, "main.js"), launcher)
      const reexports = entries.map(([path], index) => `export * as m${index} from "effect-cuda${path.slice(1)}"`)
      writeFileSync(join(app, "entries.ts"), reexports.join("\n"))
      compiled = compile([join(app, "example.ts"), join(app, "entries.ts")], installed)
    })

    const node = (args: Array<string>, more = {}) =>
      output(process.execPath, args, { cwd: app, env: { ...env, ...more } })
    const example = (mode: string, kernel: string, more = {}) =>
      node(["main.js", mode, join(clone, "examples/kernels", kernel)], more)

    it("holds the entries and their bundles, the workers among them, and nothing else", () => {
      const built = filesIn(join(installed, "dist")).filter((name) => name.endsWith(".js"))
      const exported = entries.map(([, file]) => file.replace("./dist/", ""))
      const bundles = ["library", "driverWorker", "copyWorker", "relayWorker", "childMain", "probeWorker", "probeMain"]
      const rest = ["cli/main.js", "layers/MockDriver.js", ...bundles.map((name) => `bundle/${name}.js`)]
      expect(built.sort()).toEqual([...exported, ...rest].sort())
      expect(readdirSync(installed).filter((name) => name !== "README.md")).toEqual(["LICENSE", "dist", "package.json"])
    })

    it("brings no development dependency", () =>
      expect(readdirSync(join(app, "node_modules/@effect"))).toEqual(["platform"]))

    it("has types that compile, and reach no internals, no koffi and no any", () => {
      const { reached, ...faults } = compiled
      expect(faults).toEqual({ errors: [], withAny: [], reachesKoffi: false })
      const exported = entries.map(([, file]) => file.replace(/^\.\/(.*)\.js$/, "$1.d.ts"))
      expect(reached.filter((name) => !alsoPublic.includes(name)).sort()).toEqual(exported.sort())
    })

    it("gives the same modules by subpath as through the barrel, and no internals", async () => {
      const script = `const { m0: barrel, ...rest } = await import("./entries.js")
        const refusal = await import("effect-cuda/dist/driver/Backend.js").catch((error) => error.code)
        console.log(Object.values(barrel).every((module) => Object.values(rest).includes(module)), refusal)`
      expect(await node(["--input-type=module", "-e", script])).toBe("true ERR_PACKAGE_PATH_NOT_EXPORTED")
    })

    it("runs the example on the mock", async () => expect(await example("mock", "basics.ptx")).toBe("2 4 6"))

    it("takes the example through koffi and the driver thread to a native library", async () => {
      const EFFECT_CUDA_LIBRARY = build({ flags: ["-DINIT_STATUS=100"] })
      expect(await example("native", "basics.ptx", { EFFECT_CUDA_LIBRARY })).toBe(
        "DeviceUnavailable CUDA_ERROR_NO_DEVICE"
      )
    })

    describeNvrtc("with NVRTC", () =>
      it("compiles the example's kernel", async () => expect(await example("nvrtc", "basics.cu")).toBe("2 4 6"))
    )

    it("runs the doctor", async () => {
      const path = build({ flags: ["-DINIT_STATUS=34"] })
      const place = { cwd: app, env: { ...env, EFFECT_CUDA_LIBRARY: path } }
      const { status, stdout } = await execute(join(app, "node_modules/.bin/effect-cuda"), ["doctor", "--json"], place)
      expect(JSON.parse(stdout)).toMatchObject({ usable: false, driver: { path }, failure: { code: 34 } })
      expect(status).toBe(1)
    })
  })
})

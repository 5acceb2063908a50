/** Compiling on machines that have several NVRTCs, or the wrong one. */
import { Effect, Layer, Option } from "effect"
import { Capability, Compiler, Cuda, CudaModule, FallbackReason, Nvrtc } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { statSync, utimesSync, writeFileSync } from "node:fs"
import { expect, it } from "vitest"
import { command } from "../../src/cli/command.js"
import type { Diagnosis } from "../../src/cli/diagnose.js"
import { configLayer } from "../support/effect.js"
import { scratch } from "../support/nvrtc.js"
import { describeFakeNvrtc, machine } from "./fakeNvrtc.js"
import { alone, storing } from "./helpers.js"
import type { Release } from "./releases.js"

/** The folders under a prefix, in the order of the search. */
const folders = ["lib64", "lib", "lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"]

/** Compiles for a device, loads the result there, and says what made it. */
const buildFor = (device = 0) =>
  Effect.gen(function* () {
    const { architecture, image, log } = yield* Compiler.compile(storing(1))
    yield* CudaModule.load(image)
    return `${architecture} from ${log.split(" ")[0]}`
  }).pipe(Effect.scoped, Effect.provide(Cuda.layer({ device })))

const doctor = Effect.map(command(["doctor", "--json"], {}), ({ text }) => JSON.parse(text) as Diagnosis)

describeFakeNvrtc("NVRTC on other machines", (install) => {
  /** A prefix with these releases under it, and services that look nowhere else. */
  const prefixWith = (...found: Array<Release>) => {
    const path = scratch()
    const files = found.map((release, index) => install(release, path(folders[index])))
    const config = configLayer({ EFFECT_CUDA_NVRTC: path() })
    return { path, files, services: Layer.provideMerge(Nvrtc.layer(), config) }
  }

  const on = <A, E, R>(layer: Layer.Layer<R>, effect: Effect.Effect<A, E, NoInfer<R>>) =>
    Effect.runPromise(Effect.provide(effect, layer))

  it.each<[Array<Release>, string, string, string]>([
    [["13.2", "12.4"], "12.4", "9.0", "sm_90 from 12.4"],
    [["13.2", "12.9"], "13.0", "7.0", "sm_70 from 12.9"],
    [["12.4", "13.2", "12.8"], "12.9", "10.3", "sm_100 from 12.8"],
    [["13.2", "12.4"], "12.8", "12.0", "compute_90 from 12.4"]
  ])("among %j, a %s driver and a %s GPU load %s, and the doctor agrees", async (found, driver, gpu, expected) => {
    const { files, services } = prefixWith(...found)
    const [built, { nvrtc, problems }] = await on(
      Layer.merge(services, machine(driver, gpu)),
      Effect.all([buildFor(), doctor])
    )
    expect(built).toBe(expected)
    expect([nvrtc?.path, problems]).toEqual([files[found.findIndex((release) => expected.endsWith(release))], []])
  })

  it("gives each GPU its own, from one folder, at the same time", async () => {
    const { path, services } = prefixWith("13.2")
    install("12.4", path(folders[0]))
    const both = Effect.forEach([0, 1, 0, 1], buildFor, { concurrency: "unbounded" })
    const expected = ["sm_120 from 13.2", "sm_61 from 12.4"]
    expect(await on(Layer.merge(services, machine("13.0", "12.0", "6.1")), both)).toEqual([...expected, ...expected])
  })

  it("suits the driver when an architecture is named", async () => {
    const { services } = prefixWith("13.2", "12.4")
    const version = Effect.map(Compiler.compile(storing(1), { architecture: "sm_90a" }), ({ log }) => log.slice(0, 4))
    const program = Effect.all([version, Effect.provide(version, Cuda.layer())])
    expect(await on(Layer.merge(services, machine("12.4", "9.0")), program)).toEqual(["13.2", "12.4"])
  })

  it("serves the plain mock whatever its driver's version", async () => {
    const layer = Layer.merge(prefixWith("13.2").services, MockDriver.layer({ driverVersion: 12040 }))
    expect(await on(layer, buildFor())).toBe("compute_90 from 13.2")
  })

  it.each([
    ["12.4", "9.0", "LibraryMissing", "KernelUnavailable", "needs a driver for CUDA 13", "sm_90"],
    ["13.0", "7.0", "UnsupportedHardware", "UnsupportedHardware", "not for sm_70", "sm_70"]
  ])(
    "with 13 alone, a %s driver and a %s GPU give %s, and installing 12 cures it",
    async (driver, gpu, tag, code, why, cured) => {
      const { path, services } = prefixWith("13.2")
      const program = Effect.gen(function* () {
        const error = yield* Effect.flip(buildFor())
        expect(error).toMatchObject({ _tag: tag, message: expect.stringContaining(why) })
        expect(error.message).toMatch(/Install the latest NVRTC 12, .*cuda-nvrtc=12`.*nvidia-cuda-nvrtc-cu12/)
        expect(Option.getOrThrow(FallbackReason.fromError(error)).code).toBe(code)
        const { nvrtc, problems, usable } = yield* doctor
        expect([nvrtc?.version.major, usable, problems.map(({ id }) => id)]).toEqual([13, true, ["unsuited-nvrtc"]])
        expect(`${problems[0]!.message} ${problems[0]!.cure}`).toBe(error.message)

        install("12.9", path("lib"))
        return [yield* buildFor(), (yield* doctor).problems]
      })
      expect(await on(Layer.merge(services, machine(driver, gpu)), program)).toEqual([`${cured} from 12.9`, []])
    }
  )

  it("refuses PTX that the driver cannot read, before compiling it", async () => {
    const { files, services } = prefixWith("13.2")
    expect(await on(Layer.merge(services, machine("13.0", "13.0")), Effect.flip(buildFor()))).toMatchObject({
      _tag: "LibraryMissing",
      tried: [
        { path: files[0], reason: expect.stringContaining("only PTX for this GPU, which needs a driver for CUDA 13.2") }
      ],
      message: expect.stringContaining("Install the latest NVRTC 13")
    })
  })

  it.each([
    ["12.4", "cuda-nvrtc=12`"],
    ["13.0", "cuda-nvrtc=13`"]
  ])("with none, a %s driver is told which to install", async (driver, advice) => {
    const program = Effect.all([Effect.flip(buildFor()), doctor])
    const [error, { problems }] = await on(Layer.merge(prefixWith().services, machine(driver, "9.0")), program)
    expect(error).toMatchObject({ _tag: "LibraryMissing", message: expect.stringContaining(advice) })
    expect(problems).toMatchObject([{ id: "no-nvrtc", cure: expect.stringContaining(advice) }])
  })

  it("is reported by the probe as the first that loads where there is no GPU", async () => {
    const { files, services } = prefixWith("13.2", "12.4")
    const { nvrtc } = await on(Layer.merge(services, machine("12.4")), Capability.probe)
    expect(nvrtc).toEqual({ path: files[0], version: { major: 13, minor: 2 } })
  })

  it("is not loaded at all for a result on disk, which no other driver gets", async () => {
    const { files, path } = prefixWith("13.2", "12.4")
    for (const file of files) utimesSync(file, 1, 1)
    const compileOn = (driver: string) => {
      const made = Effect.map(Compiler.compile(storing(1)), ({ log, origin }) => `${log.slice(0, 4)} ${origin}`)
      const gpu = Layer.provide(Cuda.layer(), machine(driver, "9.0"))
      return alone(Effect.provide(made, gpu), Nvrtc.layerWithDiskCache({ library: path(), directory: path("cache") }))
    }
    expect([await compileOn("13.0"), await compileOn("12.4")]).toEqual(["13.2 compiler", "12.4 compiler"])
    // The files keep their size and time, which is all that the cache knows of them, but no longer load.
    for (const file of files) {
      writeFileSync(file, Buffer.alloc(statSync(file).size))
      utimesSync(file, 1, 1)
    }
    expect([await compileOn("13.0"), await compileOn("12.4")]).toEqual(["13.2 disk", "12.4 disk"])
  })

  it.each<[Release, boolean]>([
    ["12.8", false],
    ["12.9", true],
    ["13.2", true]
  ])("%s is given --no-cache: %s", async (release, expected) => {
    const { log } = await on(prefixWith(release).services, Compiler.compile(storing(1), { architecture: "sm_80" }))
    expect(log.includes("--no-cache")).toBe(expected)
  })
})

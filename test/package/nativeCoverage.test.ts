/** A test that passes on the mock alone proves only the mock, so every public value must also be tested on a GPU. */
import { readdirSync } from "node:fs"
import { join } from "node:path"
import * as Api from "effect-cuda"
import { describe, expect, it } from "vitest"
import { type Excuses, gaps } from "../support/gaps.js"
import { nativeUses } from "../support/nativeUses.js"
import { scratch } from "../support/nvrtc.js"

const excuses: Excuses = {
  "It needs two GPUs": ["CudaContext.enablePeerAccess"],
  "Its suite is skipped on a GPU below compute capability 9.0": ["Param.tensorMap"],
  "It is the key of a service, which the functions of its module look up": ["ContextCache.ContextCache"],
  "It calls no driver. test/profiling runs it on the real NVTX": ["Nvtx.layer"],
  "It only reads the options of `layer`, which test/surface/layerConfig.test.ts shows": [
    "Cublas.layerConfig",
    "Nccl.layerConfig",
    "Nvcc.layerConfig",
    "Nvrtc.layerConfig",
    "Nvtx.layerConfig"
  ],
  "It is plain data, and calls no driver": [
    "CudaError.CompileFailure",
    "CudaError.ContextNotCurrent",
    "CudaError.DeviceFault",
    "CudaError.DeviceUnavailable",
    "CudaError.DriverRuntimeFailure",
    "CudaError.InvalidArgument",
    "CudaError.LibraryMissing",
    "CudaError.ModuleLoadFailure",
    "CudaError.OutOfMemory",
    "CudaError.ResourceReleased",
    "CudaError.SymbolNotFound",
    "CudaError.UnsupportedHardware",
    "CudaError.UnsupportedOperation",
    "FallbackReason.FallbackReason",
    "FallbackReason.codes"
  ]
}

/** `effect-cuda/testing` is left out: it holds only the mock and its controls. */
const publicValues = Object.entries(Api).flatMap(([module, members]) =>
  Object.keys(members).map((member) => `${module}.${member}`)
)

const sourcesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => join(folder, file))

it("every public value is used by a test that runs on the native driver, or is excused", () => {
  const uses = nativeUses(sourcesIn(join(import.meta.dirname, "..")))
  expect(gaps(publicValues, uses, excuses)).toEqual({ missing: [], stale: [] })
})

describe("the check of public values", () => {
  const usesIn = (test: string) => {
    const imports = 'import { Device } from "effect-cuda"\n'
    const folder = scratch({
      "helpers.ts": `${imports} export const used = Device.get(0); export const unused = Device.count`,
      "a.test.ts": `${imports} import { used, unused } from "./helpers.js"\n${test}`
    })
    return [...nativeUses(sourcesIn(folder()))]
  }
  const inSuite = (body: string) => `conformance("a", ({ driver, test }) => { test("b", function* () { ${body} }) })`

  it("reports what is left out, and an excuse for what is covered or gone", () => {
    const found = gaps(["covered", "excused", "forgotten"], new Set(["covered"]), {
      why: ["excused", "covered", "gone"]
    })
    expect(found).toEqual({ missing: ["forgotten"], stale: ["covered", "gone"] })
  })

  it.each([
    ["a call", inSuite("const device = yield* Device.get(0)")],
    ["a helper of another file", inSuite("yield* used")],
    ["a destructured name", `const { count, get } = Device\n${inSuite("yield* get(0)")}`],
    ["a suite for the GPU alone", 'describeGpu("a", () => it("b", () => Device.get(0)))']
  ])("counts %s", (_, test) => expect(usesIn(test)).toEqual(["Device.get"]))

  it.each([
    ["an import, a comment, a string or a type", inSuite('/* Device.get */ f("Device.get" as typeof Device.get)')],
    ["a local of the same name", inSuite("const Device = {}; yield* Device.get(0)")],
    ["a helper that is never named", inSuite("const idle = () => Device.get(0)")],
    ["a test outside the suites", 'it("a", () => Device.get(0))'],
    ["a test on the mock", 'conformance("a", () => { onMock().test("b", () => Device.get(0)) })'],
    ["a test that provides the mock", inSuite("yield* Effect.provide(used, MockDriver.layer())")],
    ["a branch", inSuite("if (simulated) yield* used; yield* simulated ? used : unused; simulated && (yield* used)")],
    ["what follows an early return", inSuite('if (driver.name === "native") return; yield* used')],
    ["what follows a question about the driver", inSuite('const is = driver.name === "mock"; yield* when(used, is)')],
    ["what follows a skip", inSuite('context.skip("no"); yield* used')],
    ["a skipped test", 'conformance("a", () => { it.skip("b", () => { Device.get(0) }) })'],
    ["a skipped suite", `describe.skip("a", () => { ${inSuite("yield* used")} })`],
    ["a call that is only refused", inSuite('yield* refuses(Device.get(-1), "ordinal")')]
  ])("does not count %s", (_, test) => expect(usesIn(test)).toEqual([]))
})

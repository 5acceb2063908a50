/** Finding NVTX, doing without it, and its table against the real header. */
import { Effect, Exit, Layer, Logger } from "effect"
import { Nvtx } from "effect-cuda"
import { describe, expect, it } from "vitest"
import { nvtx } from "../../src/native/nvtx/descriptor.js"
import { type Claim, refutedClaims } from "../native/claims.js"
import { defectsOf, loggerLayer, recordingTracer, tracerLayer, withoutLogs } from "../support/effect.js"
import { scratch } from "../support/nvrtc.js"
import { describeWith, findCompiler } from "../support/toolkit.js"
import { nvtxHeader } from "./profiler.js"

it("the search for NVTX goes through toolkits, conda and pip, then asks the loader", async () => {
  const wheels = "venv/lib/python3.12/site-packages/nvidia"
  const files = [
    "home/lib64/libnvtx3interop.so.1",
    "conda/lib/libnvToolsExt.so.1.0.0",
    `${wheels}/cu13/lib/libnvtx3interop.so.1`,
    `${wheels}/nvtx/lib/libnvToolsExt.so.1`
  ]
  const others = ["home/lib64/libnvtx3interop.so.10", "home/bin/nvToolsExt64_1.dll"]
  const path = scratch(Object.fromEntries([...files, ...others].map((file) => [file, ""])))
  const env = { CUDA_HOME: path("home"), CONDA_PREFIX: path("conda"), VIRTUAL_ENV: path("venv") }
  const found = async (changes: object) => {
    const all = await nvtx.candidates({ platform: "linux", arch: "x64", env, library: undefined, ...changes })
    return all.filter((file) => !file.startsWith("/") || file.startsWith(path()))
  }
  expect(await found({})).toEqual([...files.map(path), "libnvtx3interop.so.1", "libnvToolsExt.so.1"])
  expect(await found({ platform: "win32" })).toEqual([path(others[1])])
  expect(await found({ library: path("conda") })).toEqual([path(files[1])])
})

describe("with no NVTX library, the Layer", () => {
  const Absent = Nvtx.layer({ library: "/absent/libnvtx3interop.so.1" })

  it.each<[string, (Tracing: Layer.Layer<never>) => Layer.Layer<never>]>([
    ["provided to it", (Tracing) => Layer.provide(Absent, Tracing)],
    ["merged before it", (Tracing) => Layer.merge(Tracing, Absent)],
    ["merged after it", (Tracing) => Layer.merge(Absent, Tracing)]
  ])("leaves the application's tracer alone, when that is %s", async (_, compose) => {
    const { tracer } = recordingTracer(Effect.runSync(Effect.tracer))
    const current = Effect.provide(Effect.tracer, compose(tracerLayer(tracer)))
    expect(await Effect.runPromise(withoutLogs(current))).toBe(tracer)
  })

  it("warns that the library it was told of did not load", async () => {
    const messages: Array<string> = []
    const logger = Logger.make(({ message }) => void messages.push(String(message)))
    await Effect.runPromise(Effect.provide(Effect.void, Layer.provide(Absent, loggerLayer(logger))))
    expect(messages).toEqual([expect.stringMatching(/could not load NVTX.*\/absent\/libnvtx3interop/)])
  })

  it("still refuses a bad option", async () => {
    const exit = await Effect.runPromiseExit(Effect.provide(Effect.void, Nvtx.layer({ library: "a\0b" })))
    expect(Exit.isFailure(exit) && defectsOf(exit.cause)).toMatchObject([{ _tag: "InvalidArgument" }])
  })
})

describeWith(
  "NVTX's table, against nvToolsExt.h",
  { cc: findCompiler("c++"), header: nvtxHeader },
  ({ cc, header }) => {
    const types = { string: "const char *", id: "uint64_t", void: "void" }
    type Kind = keyof typeof types

    const claim = (name: string, parameters: ReadonlyArray<Kind>, result: Kind): Claim => {
      const type = `${types[result]}(${parameters.map((kind) => types[kind]).join(", ")})`
      return { entry: name, subject: name, expression: `same<decltype(${name}), ${type}>` }
    }

    it("has every parameter and result right", () => {
      const { calls, results } = nvtx.abi
      const names = Object.keys(calls) as Array<keyof typeof calls>
      const claims = names.map((name) => claim(name, calls[name], results![name]))
      const wrong = claim("nvtxRangePushA", ["string"], "id")
      expect(refutedClaims(cc, header, [...claims, wrong])).toEqual(["nvtxRangePushA"])
    })
  }
)

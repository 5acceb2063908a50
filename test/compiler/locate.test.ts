import { Effect, Layer } from "effect"
import { Nvrtc } from "effect-cuda"
import { symlinkSync } from "node:fs"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { probeNvrtc } from "../../src/native/nvrtc/index.js"
import { candidates } from "../../src/native/nvrtc/locate.js"
import { toolkitFolders } from "../../src/native/nvrtc/toolkitHeaders.js"
import { configLayer } from "../support/effect.js"
import { describeNvrtc, nvrtc, scratch } from "../support/nvrtc.js"
import { alone, storing, toPtx } from "./helpers.js"

const linux = { platform: "linux", arch: "x64" }
const wheels = "lib/python3.12/site-packages/nvidia"

const empty = (...names: Array<string>) => Object.fromEntries(names.map((name) => [name, ""]))

describe("the search for NVRTC", () => {
  it("goes through toolkits, the library path, conda and pip, then asks the loader", async () => {
    const expected = [
      "home/lib64/libnvrtc.so.13",
      "home/lib64/libnvrtc.so.12.9.86",
      "path/lib/libnvrtc.so.12.4.127",
      "ld/libnvrtc.so.12",
      "conda/targets/x86_64-linux/lib/libnvrtc.so.13",
      `venv/${wheels}/cu13/lib/libnvrtc.so.13`,
      `venv/${wheels}/cuda_nvrtc/lib/libnvrtc.so.12`,
      `inactive/${wheels}/cu13/lib/libnvrtc.so.13`
    ]
    const passedOver = ["home/lib64/libnvrtc.so.12.4.127", "home/lib/libnvrtc.so.11.2", "ld/libnvrtc.alt.so.13"]
    const path = scratch(empty(...expected, ...passedOver))
    const env = {
      CUDA_HOME: path("home"),
      CUDA_PATH: path("path"),
      LD_LIBRARY_PATH: path("ld"),
      CONDA_PREFIX: path("conda"),
      VIRTUAL_ENV: path("venv"),
      PATH: path("inactive/bin")
    }
    const found = await candidates({ ...linux, env, library: undefined })
    expect(found.filter((file) => file.startsWith(path()))).toEqual(expected.map(path))
    expect(found.slice(-2)).toEqual(["libnvrtc.so.13", "libnvrtc.so.12"])
  })

  it("knows Windows' names", async () => {
    const path = scratch(empty("bin/x64/nvrtc64_130_0.dll", "bin/x64/nvrtc64_130_0.alt.dll"))
    const search = { platform: "win32", arch: "x64", env: { CUDA_PATH: path() }, library: undefined }
    expect(await candidates(search)).toEqual([path("bin/x64/nvrtc64_130_0.dll")])
  })

  it("tries only what is named: a file, its folder or its prefix", async () => {
    const path = scratch(empty("lib/libnvrtc.so.12", "other/lib/libnvrtc.so.13"))
    for (const library of [path("lib/libnvrtc.so.12"), path("lib"), path()]) {
      const search = { ...linux, env: { CUDA_HOME: path("other") }, library }
      expect(await candidates(search)).toEqual([path("lib/libnvrtc.so.12")])
    }
  })
})

describe("the search for headers", () => {
  it("joins the separate wheels of CUDA 12", async () => {
    const path = scratch(
      empty("cuda_runtime/include/cuda_fp16.h", "cuda_cccl/include/cuda/std/type_traits", "cuda_nvcc/include/crt/mma.h")
    )
    expect(await toolkitFolders({ ...linux, env: {} }, path("cuda_nvrtc/lib/libnvrtc.so.12"))).toEqual(
      ["cuda_runtime", "cuda_cccl", "cuda_nvcc"].map((wheel) => path(`${wheel}/include`))
    )
  })

  it("borrows what is missing only from a toolkit of the same major version", async () => {
    const toolkit = (version: number) => ({
      [`${version}/include/cuda_runtime_api.h`]: `#define CUDART_VERSION  ${version}`,
      ...empty(`${version}/include/crt/mma.h`, `${version}/include/cccl/cuda/std/type_traits`)
    })
    const path = scratch({ ...toolkit(12040), ...toolkit(13000), ...empty("cu13/include/cuda_fp16.h") })
    const env = { CUDA_HOME: path("12040"), CUDA_PATH: path("13000") }
    expect(await toolkitFolders({ ...linux, env }, path("cu13/lib/libnvrtc.so.13"))).toEqual(
      ["cu13/include", "13000/include", "13000/include/cccl"].map(path)
    )
  })
})

describe("a missing NVRTC", () => {
  it.each(["absent.so", "libnvrtc.so.13"])("is LibraryMissing, with how to install it: %s", async (name) => {
    const library = scratch({ "libnvrtc.so.13": "not a library" })(name)
    const config = configLayer({ EFFECT_CUDA_NVRTC: library })
    expect(await alone(Effect.flip(toPtx(storing(1))), Layer.provide(Nvrtc.layer(), config))).toMatchObject({
      _tag: "LibraryMissing",
      library: "nvrtc",
      tried: [{ path: library }],
      message: expect.stringMatching(/conda install.*pip install.*EFFECT_CUDA_NVRTC/)
    })
    expect(await probeNvrtc(library)).toBeUndefined()
  })
})

describeNvrtc("an installed NVRTC", () => {
  it("is found by the same Layer once it appears", async () => {
    const library = scratch()("libnvrtc.so.13")
    const program = Effect.gen(function* () {
      const before = yield* Effect.flip(toPtx(storing(1)))
      symlinkSync(nvrtc!.path, library)
      return [before._tag, (yield* toPtx(storing(1))).kind]
    })
    expect(await alone(program, Nvrtc.layer({ library }))).toEqual(["LibraryMissing", "ptx"])
  })

  it("is used, and its results are cached, when a broken file comes first", async () => {
    const path = scratch({ "broken/lib/libnvrtc.so.13": "not a library", "good/lib/keep": "" })
    symlinkSync(nvrtc!.path, path("good/lib/libnvrtc.so.13"))
    onTestFinished(() => void vi.unstubAllEnvs())
    vi.stubEnv("CUDA_HOME", path("broken")).stubEnv("CUDA_PATH", path("good"))
    const layer = Nvrtc.layerWithDiskCache({ directory: path("cache") }).pipe(Layer.provide(configLayer({})))
    const origin = Effect.map(toPtx(storing(1)), ({ origin }) => origin)
    expect([await alone(origin, layer), await alone(origin, layer)]).toEqual(["compiler", "disk"])
  })
})

/** Finding NCCL, loading the real one, and its tables against the real header. None of this needs a GPU. */
import { dirname, join } from "node:path"
import { Effect, Layer } from "effect"
import { Capability, Communicator, type Driver, NativeDriver, Nccl } from "effect-cuda"
import { describe, expect, it } from "vitest"
import { sharingOneGpu } from "../../examples/support/sharingOneGpu.js"
import { Config, DataType, ID_BYTES, nonBlockingConfig, ReduceOp } from "../../src/native/nccl/constants.js"
import { nccl } from "../../src/native/nccl/descriptor.js"
import { NcclStatus, signatures } from "../../src/native/nccl/signatures.js"
import { configLayer } from "../support/effect.js"
import { scratch } from "../support/nvrtc.js"
import { describeWith, findCompiler, findInToolkit } from "../support/toolkit.js"
import { callClaims, type Claim, refutedClaims } from "./claims.js"
import { describeFake } from "./fakeDriver.js"

Object.assign(process.env, sharingOneGpu(0))

describe("the search for NCCL", () => {
  it("goes through toolkits, conda and pip, then asks the loader", async () => {
    const files = [
      "home/lib64/libnccl.so.2",
      "conda/lib/libnccl.so.2.28.9",
      "venv/lib/python3.12/site-packages/nvidia/nccl/lib/libnccl.so.2"
    ]
    const path = scratch(Object.fromEntries([...files, "home/lib64/libnccl-net.so"].map((file) => [file, ""])))
    const env = { CUDA_HOME: path("home"), CONDA_PREFIX: path("conda"), VIRTUAL_ENV: path("venv") }
    const found = async (library?: string) =>
      (await nccl.candidates({ platform: "linux", arch: "x64", env, library })).filter(
        (file) => !file.startsWith("/") || file.startsWith(path())
      )
    expect(await found()).toEqual([...files.map(path), "libnccl.so.2"])
    expect(await found(path("venv"))).toEqual([path(files[2])])
  })
})

describeFake("NCCL beside a stand-in for the driver", ({ build, directory }) => {
  const run = <A, E>(effect: Effect.Effect<A, E, Nccl.Nccl | Driver.Driver>, location: string) =>
    effect.pipe(
      Effect.provide(
        Nccl.layer().pipe(
          Layer.provideMerge(NativeDriver.layer({ library: build() })),
          Layer.provideMerge(configLayer({ EFFECT_CUDA_NCCL: location }))
        )
      ),
      Effect.runPromise
    )

  it("is LibraryMissing where EFFECT_CUDA_NCCL names nothing", async () => {
    const absent = join(directory, "absent")
    expect(await run(Effect.flip(Communicator.makeId), absent)).toMatchObject({
      _tag: "LibraryMissing",
      library: "nccl",
      tried: [{ path: absent }],
      message: expect.stringMatching(/EFFECT_CUDA_NCCL.*pip install nvidia-nccl/)
    })
  })

  it("is LibraryMissing if it is too old", async () => {
    const error = await run(Effect.flip(Communicator.makeId), build({ flags: ["-DNCCL_VERSION=21701"] }))
    expect(error).toMatchObject({
      _tag: "LibraryMissing",
      message: expect.stringContaining("NCCL 2.17, which is too old")
    })
  })

  describeWith("the real library", { library: findInToolkit("lib/libnccl.so.2") }, ({ library }) => {
    it("is found in a folder, reported by the probe, and makes ids", async () => {
      const folder = dirname(dirname(library))
      const [report, first, second] = await run(
        Effect.all([Capability.probe, Communicator.makeId, Communicator.makeId]),
        folder
      )
      expect(report.nccl).toMatchObject({ path: expect.stringContaining("libnccl.so.2"), version: { major: 2 } })
      expect(first).toHaveLength(ID_BYTES)
      expect(first).not.toEqual(second)
    })
  })
})

const claim = (expression: string): Claim => ({ entry: expression, subject: "", expression })

describeWith(
  "NCCL's tables, against nccl.h",
  { cc: findCompiler("c++"), header: findInToolkit("include/nccl.h"), types: findInToolkit("include/driver_types.h") },
  ({ cc, header, types }) => {
    const prelude = `#include <nccl.h>
      struct k_uniqueId { template <class T> static constexpr bool fits = __is_same(T, ncclUniqueId); };
      constexpr ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;`
    const refuted = (claims: ReadonlyArray<Claim>) =>
      refutedClaims(cc, header, claims, prelude, [dirname(types), join(dirname(types), "cccl")])

    it("have every signature right", () => {
      const { ncclCommInitRankConfig, ncclGetLastError: _, ...plain } = signatures
      const withId = ncclCommInitRankConfig.map((kind) => (typeof kind === "string" ? kind : "uniqueId"))
      const lastError = claim("__is_same(decltype(&ncclGetLastError), const char* (*)(ncclComm_t))")
      const wrong = callClaims({ ncclSend: ["handle", "int", "int", "int", "handle", "handle"] })
      expect(refuted([...callClaims({ ...plain, ncclCommInitRankConfig: withId }), lastError, ...wrong])).toEqual([
        "ncclSend"
      ])
    })

    it("have every constant and status right", () => {
      const spellings = {
        ...{ i8: "Int8", u8: "Uint8", i32: "Int32", u32: "Uint32", i64: "Int64", u64: "Uint64" },
        ...{ f16: "Float16", f32: "Float32", f64: "Float64", bf16: "Bfloat16" },
        ...{ sum: "Sum", product: "Prod", max: "Max", min: "Min", mean: "Avg" }
      }
      const values = Object.entries({ ...DataType, ...ReduceOp, ...NcclStatus }).map(
        ([key, value]) => `nccl${Reflect.get(spellings, key) ?? key} == ${value}`
      )
      expect(refuted([...values, `sizeof(ncclUniqueId) == ${ID_BYTES}`, "ncclSum == 1"].map(claim))).toEqual([
        "ncclSum == 1"
      ])
    })

    it("lay out the settings as the header does, with its defaults", () => {
      const { at, size } = Config
      const config = new DataView(nonBlockingConfig().buffer)
      const claims = [
        `sizeof(ncclConfig_t) >= ${size}`,
        `defaults.magic == ${config.getUint32(at.magic, true)}u`,
        ...Object.entries(at).map(([field, offset]) => `__builtin_offsetof(ncclConfig_t, ${field}) == ${offset}`),
        ...(["cgaClusterSize", "minCTAs", "maxCTAs", "splitShare"] as const).map(
          (field) => `defaults.${field} == ${config.getInt32(at[field], true)}`
        )
      ]
      expect(refuted(claims.map(claim))).toEqual([])
    })
  }
)

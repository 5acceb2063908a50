/** Both drivers refuse the same modules and launches, for the same cause, and take the same. */
import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { CudaGraph, CudaLibrary, CudaModule, DeviceBuffer, Kernel, Nvrtc, Param } from "effect-cuda"
import { conformance, fails, read } from "../support/conformance.js"
import { gpu } from "../support/drivers.js"
import { assemble, illegalModules, legalModules, moduleOf, type Parts, sharing, sm90 } from "../support/legality.js"
import { describeHeaders } from "../support/nvrtc.js"
import { describeWith, findInToolkit } from "../support/toolkit.js"

type Settable =
  Kernel.SettableAttribute | Extract<Kernel.AnyAttribute, `requiredCluster${string}` | `${string}Preference`>

type Settings = Partial<Record<Settable, number>>

interface Launch extends Parts {
  readonly settings?: Settings
  readonly config: Partial<Kernel.LaunchConfig>
}

const signature = [Param.ptr("i32")] as const

const kernelOf = (parts: Parts, settings: Settings = {}) =>
  Effect.gen(function* () {
    const kernel = yield* Kernel.get(yield* CudaModule.load(moduleOf(parts)), "k", signature)
    for (const [name, value] of Object.entries(settings))
      yield* Kernel.setAttribute(kernel, name as keyof Settings, value)
    return kernel
  })

/** The launch, and a way to read what it leaves in `r`. */
const prepare = ({ config, settings, ...parts }: Launch) =>
  Effect.gen(function* () {
    const kernel = yield* kernelOf(parts, settings)
    const data = yield* DeviceBuffer.from(Int32Array.of(2, -7))
    const launch = Kernel.launch(kernel, { grid: 1, block: 1, ...config }, data)
    return { launch, result: Effect.map(read(data), ([, result]) => result) }
  })

const resultOf = (given: Launch) =>
  Effect.flatMap(prepare(given), ({ launch, result }) => Effect.andThen(launch, result))

const clusterOf = (width: number): Settings => ({
  requiredClusterWidth: width,
  requiredClusterHeight: 1,
  requiredClusterDepth: 1
})

const fixed = { header: sm90, directives: ".explicitcluster .reqnctapercluster 2" }
const ranked = { header: sm90, directives: ".maxclusterrank 2" }
const explicit = { header: sm90, directives: ".explicitcluster" }

/** `cure` is what the message says to change, after which the launch runs. */
type Refusal = readonly [name: string, launch: Launch, argument: string, cause: RegExp, cure: Partial<Launch>]

const refusals: ReadonlyArray<Refusal> = [
  [
    "a smaller block than required",
    { directives: ".reqntid 128", config: { block: 64 } },
    "block",
    /must be 128 for k.*\.reqntid.*got 64/,
    { config: { block: 128 } }
  ],
  [
    "a larger block than required",
    { directives: ".reqntid 128", config: { block: 256 } },
    "block",
    /must be 128 for k/,
    { config: { block: 128 } }
  ],
  [
    "a block of another shape",
    { directives: ".reqntid 8, 4", config: { block: 32 } },
    "block",
    /must be \[8, 4, 1\] for k/,
    { config: { block: [8, 4, 1] } }
  ],
  [
    "a required block that no device has",
    { directives: ".reqntid 2048", config: {} },
    "block",
    /this device has no such block/,
    { directives: ".reqntid 1024" }
  ],
  [
    "a block past its bound",
    { directives: ".maxntid 8, 4", config: { block: 33 } },
    "block",
    /at most 32 threads/,
    { config: { block: 32 } }
  ],
  [
    "static and dynamic shared memory that pass 48 KiB together",
    { body: sharing(40_000), config: { sharedBytes: 9153 } },
    "sharedBytes",
    /at most 9152 for k, which has 40000 bytes of static.*raises maxDynamicSharedBytes/,
    { settings: { maxDynamicSharedBytes: 9153 } }
  ],
  [
    "more shared memory than the device has",
    { config: { sharedBytes: 2 ** 20 } },
    "sharedBytes",
    /on this device for k, even with/,
    { config: { sharedBytes: 1024 } }
  ],
  [
    "a cooperative grid that cannot run at once",
    { config: { grid: 100_000, block: 32, cooperative: true } },
    "grid",
    /at most \d+ blocks of this size for a cooperative launch of k/,
    { config: { grid: 2, block: 32, cooperative: true } }
  ]
]

const clusterRefusals: ReadonlyArray<Refusal> = [
  [
    "a grid that a fixed cluster does not divide",
    { ...fixed, config: { grid: 3 } },
    "grid",
    /whole clusters of 2 for k/,
    { config: { grid: 4 } }
  ],
  [
    "another cluster than the fixed one",
    { ...fixed, config: { grid: 4, cluster: 4 } },
    "cluster",
    /must be 2 or left out/,
    { config: { grid: 4 } }
  ],
  [
    "another cluster than the attributes'",
    { settings: clusterOf(2), config: { grid: 4, cluster: 1 } },
    "cluster",
    /must be 2 or left out/,
    { config: { grid: 4, cluster: 2 } }
  ],
  [
    "a cluster with only a width",
    { settings: { requiredClusterWidth: 2 }, config: { grid: 4 } },
    "kernel",
    /all to 0, or all above it/,
    { settings: clusterOf(2) }
  ],
  [
    "a cluster past its bound",
    { ...ranked, config: { grid: 4, cluster: 4 } },
    "cluster",
    /at most 2 blocks for k.*\.maxclusterrank/,
    { config: { grid: 4, cluster: 2 } }
  ],
  [
    "a fixed cluster that is not portable",
    { header: sm90, directives: ".reqnctapercluster 16", config: { grid: 16 } },
    "cluster",
    /at most 8 blocks.*nonPortableClusterSizeAllowed to 1/,
    { settings: { nonPortableClusterSizeAllowed: 1 } }
  ]
]

/** A GPU takes a graph's node that has these faults. */
const refusalsOnStreams: ReadonlyArray<Refusal> = [
  [
    "no cluster where one is needed",
    { ...explicit, config: { grid: 4 } },
    "cluster",
    /must be given for k.*\.explicitcluster/,
    { config: { grid: 4, cluster: 2 } }
  ],
  [
    "a cluster that the device cannot hold",
    { settings: { nonPortableClusterSizeAllowed: 1 }, config: { grid: 32, cluster: 32 } },
    "cluster",
    /32 blocks, more than this device allows/,
    { config: { grid: 32, cluster: 8 } }
  ]
]

conformance("what is legal", ({ driver, test }) => {
  for (const [name, parts, cause] of illegalModules) {
    test(`a module with ${name} is refused`, () =>
      Effect.gen(function* () {
        const fields = { code: 218, log: expect.stringMatching(cause) }
        yield* fails(CudaModule.load(moduleOf(parts)), "ModuleLoadFailure", fields)
        const fromLibrary = Effect.flatMap(CudaLibrary.load(moduleOf(parts)), (library) =>
          Kernel.get(library, "k", signature)
        )
        yield* fails(fromLibrary, "ModuleLoadFailure", fields)
      }))
  }

  for (const [name, parts, result] of legalModules) {
    test(`a module with ${name} runs`, () =>
      Effect.map(resultOf({ ...parts, config: {} }), (actual) => expect(actual).toBe(result)))
  }

  const testRefusal = ([name, given, argument, cause, cure]: Refusal, inGraphsToo: boolean) =>
    test(`a launch with ${name} is refused, and runs once cured`, () =>
      Effect.gen(function* () {
        const { launch, result } = yield* prepare(given)
        const fields = { argument, message: expect.stringMatching(cause) }
        yield* fails(launch, "InvalidArgument", fields)
        if (inGraphsToo) yield* fails(CudaGraph.capture(launch), "InvalidArgument", fields)
        expect(yield* result).toBe(-7)
        expect(yield* resultOf({ ...given, ...cure })).toBe(2)
      }))

  for (const refusal of refusals) testRefusal(refusal, true)

  test("a block of one thread stands for the required block, which no attribute tells", () =>
    Effect.gen(function* () {
      const parts = { directives: ".reqntid 8, 4", body: "mov.u32 r, %ntid.x; mov.u32 s, %ntid.y; mul.lo.u32 r, r, s;" }
      expect(yield* resultOf({ ...parts, config: { block: 1 } })).toBe(32)
      expect(yield* Kernel.getAttribute(yield* kernelOf(parts), "maxThreadsPerBlock")).toBe(1024)
    }))

  test("a library's kernel names its required block too, and the error keeps the driver's code", () =>
    Effect.gen(function* () {
      const kernel = yield* Kernel.get(yield* CudaLibrary.load(moduleOf({ directives: ".reqntid 64" })), "k", signature)
      const launch = Kernel.launch(kernel, { grid: 1, block: 32 }, yield* DeviceBuffer.zeros("i32", 2))
      const message = expect.stringContaining("block must be 64 for k")
      yield* fails(launch, "InvalidArgument", { call: "cuLaunchKernelEx", code: 1, message })
    }))

  describeHeaders("from source", () =>
    test("static shared memory past 48 KiB is refused, and dynamic shared memory is the cure", () =>
      Effect.gen(function* () {
        const build = (declaration: string) =>
          Kernel.fromSource(
            `__global__ void k(int* out) { ${declaration}; tile[out[0]] = 6; __syncthreads(); out[1] = tile[15000]; }`,
            "k",
            signature
          )
        const error = yield* Effect.flip(build("__shared__ int tile[16384]"))
        expect(error.message).toContain("uses too much shared data")
        const kernel = yield* build("extern __shared__ int tile[]")
        yield* Kernel.setAttribute(kernel, "maxDynamicSharedBytes", 65_536)
        const data = yield* DeviceBuffer.from(Int32Array.of(15_000, 0))
        yield* Kernel.launch(kernel, { grid: 1, block: 1, sharedBytes: 65_536 }, data)
        expect(yield* read(data)).toEqual([15_000, 6])
      }).pipe(Effect.provide(Nvrtc.layer())))
  )

  const lacksSm90 = driver.name === "native" && gpu.device?.computeCapability.major !== 9

  describe.skipIf(lacksSm90)(`on sm_90${lacksSm90 ? " (skipped, no such GPU)" : ""}`, () => {
    for (const refusal of clusterRefusals) testRefusal(refusal, true)
    for (const refusal of refusalsOnStreams) testRefusal(refusal, false)

    test("the driver compiles PTX of any target with more than 48 KiB of static shared memory", () =>
      Effect.gen(function* () {
        expect(yield* resultOf({ body: sharing(60_000), config: { sharedBytes: 4 } })).toBe(2)
      }))

    test("a kernel says whether it needs a cluster size, and a graph's node may lack one", () =>
      Effect.gen(function* () {
        expect(yield* Kernel.getAttribute(yield* kernelOf(explicit), "clusterSizeMustBeSet")).toBe(1)
        for (const cluster of [2, undefined]) {
          const { launch, result } = yield* prepare({ ...explicit, config: { grid: 4, cluster } })
          yield* CudaGraph.launch(yield* CudaGraph.capture(launch))
          expect(yield* result).toBe(2)
        }
      }))

    describeWith("with ptxas", { ptxas: findInToolkit("bin/ptxas") }, ({ ptxas }) =>
      test("a cubin's kernel names its required block and its largest cluster", () =>
        Effect.gen(function* () {
          const { cubin } = assemble(
            ptxas,
            moduleOf({ header: sm90, directives: ".reqntid 64 .maxclusterrank 2" }),
            "sm_90"
          )
          const kernel = yield* Kernel.get(yield* CudaModule.load(cubin!), "k", signature)
          const data = yield* DeviceBuffer.zeros("i32", 2)
          for (const [config, cause] of [
            [{ grid: 4, block: 32 }, "block must be 64 for k"],
            [{ grid: 4, block: 64, cluster: 4 }, "cluster must be at most 2 blocks for k"]
          ] as const) {
            yield* fails(Kernel.launch(kernel, config, data), "InvalidArgument", {
              message: expect.stringContaining(cause)
            })
          }
        }))
    )

    test("an attribute cannot contradict the code's cluster", () =>
      Effect.gen(function* () {
        for (const [parts, cause] of [
          [fixed, "must be 2 for k"],
          [ranked, "at most 2 for k"]
        ] as const) {
          const fields = { argument: "value", message: expect.stringContaining(cause) }
          yield* fails(kernelOf(parts, clusterOf(4)), "InvalidArgument", fields)
          expect(yield* resultOf({ ...parts, settings: clusterOf(2), config: { grid: 4 } })).toBe(2)
        }
      }))
  })
})

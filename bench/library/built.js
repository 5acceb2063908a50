/**
 * The package as users get it. This folder is JavaScript so that plain `node` runs it, with no loader between the
 * measurement and dist/.
 */
import { readFileSync } from "node:fs"
import { pathToFileURL } from "node:url"
import { parseArgs } from "node:util"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

const { values } = parseArgs({
  options: { mock: { type: "boolean" }, "copy-threads": { type: "string" }, dist: { type: "string" } }
})

export const entry =
  values.dist === undefined ? new URL("../../dist/index.js", import.meta.url) : pathToFileURL(`${values.dist}/index.js`)

/** @type {typeof import("effect-cuda")} */
export const library = await import(entry.href)

export const mock = values.mock === true

const driverLayer = async () => {
  const threads = values["copy-threads"]
  if (!mock) return library.NativeDriver.layer({ copyThreads: threads === undefined ? undefined : Number(threads) })
  /** @type {typeof import("effect-cuda/testing")} */
  const testing = await import(new URL("testing.js", entry).href)
  return testing.MockDriver.layer()
}

/** @type {Layer.Layer<import("effect-cuda").Driver.Driver>} */
const driver = await driverLayer()

export const Gpu = Layer.provide(library.Cuda.layer(), driver)

const image = readFileSync(new URL("../kernels.ptx", import.meta.url))

export const loadKernels = Effect.gen(function* () {
  const { CudaModule, Kernel, Param } = library
  const { constPtr, f32, i32, ptr, u64 } = Param
  const module = yield* CudaModule.load(image)
  return {
    saxpy: yield* Kernel.get(module, "saxpy", [f32, constPtr("f32"), ptr("f32"), i32]),
    twice: yield* Kernel.get(module, "twice", [constPtr("f32"), ptr("f32"), i32]),
    spin: yield* Kernel.get(module, "spin", [u64]),
    slowIncrement: yield* Kernel.get(module, "slowIncrement", [constPtr("u32"), ptr("u32"), i32, u64])
  }
})

export const ONE_THREAD = { grid: 1, block: 1 }

/** @typedef {Effect.Effect.Success<typeof loadKernels>} Kernels */
/** @typedef {import("effect-cuda").CudaContext.CudaContext | import("effect/Scope").Scope} Services */
/** @typedef {import("effect-cuda").CudaError.ResourceError} Failure */
/** @typedef {import("../harness/Contestant.js").Request} Request */
/** @typedef {import("../harness/Contestant.js").Series} Series */
/** @typedef {Effect.Effect<unknown, Failure, Services>} Step */
/** @typedef {(request: Request) => Effect.Effect<Series, Failure, Services>} Round */
/**
 * Sets a work up once, in the process's scope, and gives the function that runs a round of it.
 * @typedef {(kernels: Kernels, size: number) => Effect.Effect<Round, Failure, Services>} Work
 */

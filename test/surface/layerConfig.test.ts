/** Each Layer over an optional library looks where its configuration says, and nowhere else. */
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Compiler, Cublas, Nccl, Nvcc, Nvrtc, Nvtx } from "effect-cuda"
import { BlasTag } from "../../src/resources/internal/blasTag.js"
import { NcclTag } from "../../src/resources/communicator/service.js"
import { fails, warningsOf } from "../support/conformance.js"
import { configLayer, stringConfig } from "../support/effect.js"
import { ABSENT, SOURCE } from "./fixtures.js"

const place = stringConfig("PLACE")

const configured = <A, E>(layer: Layer.Layer<A, E>) => Layer.provide(layer, configLayer({ PLACE: ABSENT }))

const compilers = { Nvcc: Nvcc.layerConfig({ program: place }), Nvrtc: Nvrtc.layerConfig({ library: place }) }
const cublas = Cublas.layerConfig({ library: place })
const nccl = Nccl.layerConfig({ library: place })
const nvtx = Nvtx.layerConfig({ library: place })

for (const [name, layer] of Object.entries(compilers)) {
  it.live(`${name} tries only the configured place`, () => {
    const compiling = Effect.provide(Compiler.compile(SOURCE, { architecture: "compute_80" }), configured(layer))
    return fails(compiling, "LibraryMissing", { tried: [{ path: ABSENT }] })
  })
}

// The mock loads neither library, and the native driver needs a GPU before it looks for them.
it.live("Cublas and Nccl keep the configured place for their first use", () =>
  Effect.gen(function* () {
    expect(yield* Effect.provide(BlasTag, configured(cublas))).toMatchObject({ location: ABSENT })
    expect(yield* Effect.provide(NcclTag, configured(nccl))).toMatchObject({ location: ABSENT })
  })
)

it.live("Nvtx tries the configured place", () =>
  Effect.gen(function* () {
    expect(yield* warningsOf(Effect.provide(Effect.void, configured(nvtx)))).toEqual([expect.stringContaining(ABSENT)])
  })
)

for (const [name, layer] of Object.entries({ ...compilers, Cublas: cublas, Nccl: nccl, Nvtx: nvtx })) {
  it.live(`${name} fails if the configuration lacks its value`, () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(Effect.provide(Effect.void, Layer.provide(layer, configLayer({}))))
      expect(error.message).toContain("PLACE")
    })
  )
}

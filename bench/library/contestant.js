/** This library as a contestant, under Effect 3 or 4. See ../harness/Contestant.ts for the protocol. */
import { relative } from "node:path"
import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { entry, Gpu, library, loadKernels } from "./built.js"
import { copies } from "./copies.js"
import { endurance } from "./endurance.js"
import { graphs } from "./graphs.js"
import { loops } from "./loops.js"
import { reply } from "./measure.js"
import { pipelines } from "./pipelines.js"
import { requests } from "./requests.js"

const works = { ...requests, ...loops, ...graphs, ...copies, ...pipelines, ...endurance }
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]()
const nextLine = Effect.promise(() => lines.next())

const serve = Effect.gen(function* () {
  const kernels = yield* loadKernels
  const { computeCapability, name, totalMemory } = (yield* library.CudaContext.CudaContext).device
  const loaded = relative(fileURLToPath(new URL("../..", import.meta.url)), fileURLToPath(entry))
  reply({ facts: { loaded, gpu: name, totalMemory, computeCapability } })

  /** @type {Map<string, import("./built.js").Round>} */
  const rounds = new Map()
  for (let line = yield* nextLine; line.done !== true; line = yield* nextLine) {
    const [work = "", count, size, verify] = line.value.split(" ")
    const setup = works[work]
    if (setup === undefined) return yield* Effect.die(`unknown work ${work}`)
    const round = rounds.get(`${work} ${size}`) ?? (yield* setup(kernels, Number(size)))
    rounds.set(`${work} ${size}`, round)
    const request = { work, count: Number(count), size: Number(size), verify: verify === "1" }
    reply({ series: yield* Effect.scoped(round(request)) })
  }
})

await serve.pipe(
  // Said before the finalizers run, which may be what is broken.
  Effect.matchCause({ onFailure: (cause) => reply({ error: Cause.pretty(cause) }), onSuccess: () => {} }),
  Effect.scoped,
  Effect.provide(Gpu),
  Effect.match({
    onFailure: ({ _tag, message }) =>
      reply({ [_tag === "LibraryMissing" || _tag === "DeviceUnavailable" ? "missing" : "error"]: message }),
    onSuccess: () => {}
  }),
  Effect.runPromise
)
process.stdin.destroy()

/** A compile from start to end: gather the headers, look in the caches, and only then run NVRTC. */
import * as Effect from "effect/Effect"
import { keyOf } from "../../../compiler/cache/entry.js"
import { MemoryCache } from "../../../compiler/cache/MemoryCache.js"
import { parseDiagnostics } from "../../../compiler/diagnostics.js"
import { explainThrown, fromOutcome, unsupported } from "../../../compiler/failures.js"
import { asBuffer } from "../../../compiler/image/steps.js"
import type { Request } from "../../../compiler/request.js"
import { gather } from "../../../compiler/source/gather.js"
import type { Job, Need, Output } from "../../../native/nvrtc/protocol.js"
import type { Identity, Toolchain } from "../../../native/nvrtc/Toolchain.js"
import type { Architecture, Compiled, CompileError, Compiler } from "../../Compiler.js"
import { catchAll } from "../adapter/index.js"
import { failure } from "../bridge.js"
import type { DiskCache } from "./diskCache.js"
import { makeSingleFlight } from "./singleFlight.js"

const MEMORY_BYTES = 64 * 2 ** 20

export const failWith = (thrown: unknown, need?: Need): Effect.Effect<never, CompileError> =>
  failure(explainThrown(thrown, need))

const attempt = <A>(need: Need, task: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, CompileError> =>
  catchAll(Effect.tryPromise({ try: task, catch: (thrown) => ({ thrown }) }), ({ thrown }) => failWith(thrown, need))

interface Plan {
  readonly identity: Identity
  readonly job: Job
  /** Absent when not every input is known. */
  readonly key: string | undefined
}

interface Found {
  readonly output: Output
  readonly origin: Compiled["origin"]
}

/** Every caller gets an image of its own, so that none can change what is cached. */
const present = ({ origin, output: { architecture, bytes, log, names } }: Found): Compiled => ({
  ...(architecture.startsWith("sm")
    ? { kind: "cubin", image: new Uint8Array(bytes) }
    : { kind: "ptx", image: asBuffer(bytes).toString() }),
  architecture: architecture as Architecture,
  log,
  warnings: parseDiagnostics(log),
  names: new Map(names),
  origin
})

export const makeCompiler = (toolchain: Toolchain, disk: DiskCache): Compiler => {
  const memory = new MemoryCache(MEMORY_BYTES)
  const once = makeSingleFlight<Found | undefined, CompileError>()

  const makePlan = async (request: Request, signal: AbortSignal): Promise<Plan> => {
    const identity = await toolchain.identify(request.need, signal)
    const { folders, program, stamps } = await gather(request.program, request.includePaths, identity.headerFolders)
    const flags = [...request.flags, ...folders.map((folder) => `--include-path=${folder}`)]
    const job = { ...program, ...request.need, flags, names: request.names }
    // Code for a named architecture is the same with any driver or none, so a cache can be filled without a GPU.
    const keyed = typeof job.target === "string" ? { ...job, driver: undefined } : job
    return { identity, job, key: stamps && (await keyOf(keyed, [identity.stamp, ...stamps])) }
  }

  /** Gives nothing if the plan was made for the wrong NVRTC. */
  const build = ({ identity, job, key }: Plan): Effect.Effect<Found | undefined, CompileError> =>
    Effect.gen(function* () {
      const choice = yield* attempt(job, (signal) => toolchain.select(job, signal))
      if (choice.type === "unsupported") return yield* failWith(unsupported(choice, job))
      const { path } = choice.nvrtc
      // The likeliest file did not load or did not suit, so the key and the headers were the wrong library's.
      if (path !== identity.path) return undefined
      const outcome = yield* attempt(job, (signal) => toolchain.compile(job, signal))
      if (outcome.type !== "compiled") return yield* failWith(fromOutcome(job, path, outcome))
      if (key !== undefined) {
        memory.set(key, outcome.output)
        yield* disk.set(key, outcome.output)
      }
      return { output: outcome.output, origin: "compiler" }
    })

  const lookUp = (plan: Plan, key: string): Effect.Effect<Found | undefined, CompileError> =>
    Effect.suspend(() => {
      const remembered = memory.get(key)
      if (remembered !== undefined) return Effect.succeed({ output: remembered, origin: "memory" })
      const fromDisk = Effect.flatMap(disk.get(key), (output) => {
        if (output === undefined) return build(plan)
        memory.set(key, output)
        return Effect.succeed<Found>({ output, origin: "disk" })
      })
      return once(key, fromDisk)
    })

  const find = (request: Request): Effect.Effect<Found, CompileError> =>
    attempt(request.need, (signal) => makePlan(request, signal)).pipe(
      Effect.flatMap((plan) => (plan.key === undefined ? build(plan) : lookUp(plan, plan.key))),
      Effect.flatMap((found) => (found === undefined ? find(request) : Effect.succeed(found)))
    )

  return { _tag: "Compiler", compile: (request) => Effect.map(find(request), present) }
}

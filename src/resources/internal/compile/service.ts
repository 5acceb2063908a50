/** A compile from start to end: gather the headers, look in the caches, and only then run NVRTC. */
import * as Effect from "effect/Effect"
import { keyOf } from "../../../compiler/cache/entry.js"
import { MemoryCache } from "../../../compiler/cache/MemoryCache.js"
import { parseDiagnostics } from "../../../compiler/diagnostics.js"
import { explainThrown, fromOutcome } from "../../../compiler/failures.js"
import { asBuffer } from "../../../compiler/image/steps.js"
import type { Request } from "../../../compiler/request.js"
import { gather } from "../../../compiler/source/gather.js"
import type { Job, Output } from "../../../native/nvrtc/protocol.js"
import type { Identity, Toolchain } from "../../../native/nvrtc/Toolchain.js"
import type { Architecture, Compiled, CompileError, Compiler } from "../../Compiler.js"
import { catchAll } from "../adapter/index.js"
import { failure } from "../bridge.js"
import type { DiskCache } from "./diskCache.js"
import { makeSingleFlight } from "./singleFlight.js"

const MEMORY_BYTES = 64 * 2 ** 20

export const failWith = (thrown: unknown): Effect.Effect<never, CompileError> => failure(explainThrown(thrown))

const attempt = <A>(task: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, CompileError> =>
  catchAll(Effect.tryPromise({ try: task, catch: (thrown) => ({ thrown }) }), ({ thrown }) => failWith(thrown))

interface Plan {
  readonly request: Request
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
  const once = makeSingleFlight<Found, CompileError>()

  const makePlan = async (request: Request, signal: AbortSignal): Promise<Plan> => {
    const identity = await toolchain.identify(signal)
    const { folders, program, stamps } = await gather(request.program, request.includePaths, identity.headerFolders)
    const flags = [...request.flags, ...folders.map((folder) => `--include-path=${folder}`)]
    const job = { ...program, target: request.target, flags, names: request.names }
    return { request, identity, job, key: stamps && (await keyOf(job, [identity.stamp, ...stamps])) }
  }

  const build = ({ identity, job, key, request }: Plan): Effect.Effect<Found, CompileError> =>
    Effect.gen(function* () {
      const { path } = yield* attempt((signal) => toolchain.open(signal))
      // The first file found did not load and another did, so the key and the headers were the wrong library's.
      if (path !== identity.path) return yield* find(request)
      const outcome = yield* attempt((signal) => toolchain.compile(job, signal))
      if (outcome.type !== "compiled") return yield* failWith(fromOutcome(job, path, outcome))
      if (key !== undefined) {
        memory.set(key, outcome.output)
        yield* disk.set(key, outcome.output)
      }
      return { output: outcome.output, origin: "compiler" }
    })

  const lookUp = (plan: Plan, key: string): Effect.Effect<Found, CompileError> =>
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
    Effect.flatMap(
      attempt((signal) => makePlan(request, signal)),
      (plan) => (plan.key === undefined ? build(plan) : lookUp(plan, plan.key))
    )

  return { _tag: "Compiler", compile: (request) => Effect.map(find(request), present) }
}

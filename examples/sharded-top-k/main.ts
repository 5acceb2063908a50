/** Searches with two ranks and with one, and fails unless the answers are the same. */
import { deepStrictEqual } from "node:assert"
import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { Console, Effect, Layer, Option } from "effect"
import { Communicator, CudaContext, Device, Nccl, PrimaryContext } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { run } from "../support/run.js"
import { sharingOneGpu } from "../support/sharingOneGpu.js"
import type { Assignment } from "./rank.js"
import { elementAt, type Hit, search } from "./topK.js"

const SIZE = 2

const problem = { rows: 20_001, dimensions: 32, k: 10 }

const query = Float32Array.from({ length: problem.dimensions }, (_, column) => elementAt(12_345, column))

const inChildProcess = (assignment: Assignment, env: NodeJS.ProcessEnv) =>
  Effect.promise(async (signal) => {
    const file = fileURLToPath(new URL("rank.ts", import.meta.url))
    const args = [...process.execArgv, file, JSON.stringify(assignment)]
    const { stdout } = await promisify(execFile)(process.execPath, args, { env, signal })
    // With NCCL_DEBUG set, NCCL prints lines of its own.
    return JSON.parse(stdout.split("\n").findLast((line) => line.startsWith("[{"))!) as Array<Hit>
  })

/** This process is rank 0, and starts a process for each of the others. */
const withProcesses = Effect.gen(function* () {
  const devices = yield* Device.count
  const settingsOf = (rank: number) => (devices < SIZE ? sharingOneGpu(rank) : {})
  Object.assign(process.env, settingsOf(0))
  const id = yield* Communicator.makeId
  const takePart = (rank: number) => {
    if (rank === 0)
      return Effect.flatMap(Communicator.make({ id, rank, size: SIZE }), (own) => search(own, problem, query))
    const assignment = { id: Buffer.from(id).toString("base64"), rank, size: SIZE, device: rank % devices, problem }
    return inChildProcess(assignment, { ...process.env, ...settingsOf(rank) })
  }
  return yield* Effect.forEach(Array(SIZE).keys(), (rank) => Effect.scoped(takePart(rank)), { concurrency: SIZE })
})

/** Each rank is a fiber, with a simulated GPU of its own. */
const withFibers = Effect.gen(function* () {
  const communicators = yield* Communicator.makeAll(yield* Effect.forEach(yield* Device.list, PrimaryContext.retain))
  return yield* Effect.forEach(communicators, (own) => search(own, problem, own.rank === 0 ? query : undefined), {
    concurrency: SIZE
  })
}).pipe(Effect.scoped, Effect.provide(Layer.fresh(MockDriver.layer({ devices: Array(SIZE).fill({}) }))))

const program = Effect.gen(function* () {
  const isSimulated = Option.isSome(yield* Effect.serviceOption(MockDriver.MockDriver))
  const answers = isSimulated ? yield* withFibers : yield* withProcesses
  const [alone] = yield* Communicator.makeAll([yield* CudaContext.CudaContext])
  const expected = yield* search(alone, problem, query)
  for (const answer of answers) deepStrictEqual(answer, expected)
  yield* Console.log(expected.map(({ row, score }) => `row ${row}: ${score}`).join("\n"))
  yield* Console.log(`Each of ${answers.length} ranks has the single rank's answer.`)
})

run(Effect.provide(program, Nccl.layer()))

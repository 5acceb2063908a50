/** One of the ranks above 0, in a process of its own. main.ts starts it, and it prints its answer. */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Console, Effect, Layer } from "effect"
import { Communicator, Cuda, NativeDriver, Nccl } from "effect-cuda"
import { type Problem, search } from "./topK.js"

export interface Assignment {
  /** In base64. */
  readonly id: string
  readonly rank: number
  readonly size: number
  readonly device: number
  readonly problem: Problem
}

const { device, id, problem, rank, size } = JSON.parse(process.argv[2]!) as Assignment

const Gpu = Layer.provideMerge(Nccl.layer(), Layer.provideMerge(Cuda.layer({ device }), NativeDriver.layer()))

Effect.gen(function* () {
  const communicator = yield* Communicator.make({ id: Buffer.from(id, "base64"), rank, size })
  yield* Console.log(JSON.stringify(yield* search(communicator, problem)))
}).pipe(Effect.scoped, Effect.provide(Gpu), NodeRuntime.runMain)

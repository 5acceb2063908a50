/** Sends five requests at once, of which the third faults. */
import { Console, Effect, Option } from "effect"
import { MockDriver } from "effect-cuda/testing"
import { run } from "../support/run.js"
import { inProcessOfItsOwn, onMock } from "./children.js"
import * as Supervisor from "./Supervisor.js"
import * as Weights from "./weights.js"

const program = Effect.gen(function* () {
  const isSimulated = Option.isSome(yield* Effect.serviceOption(MockDriver.MockDriver))
  const weights = yield* Weights.load(4096, 256)
  const supervisor = yield* Supervisor.make({ weights, startChild: isSimulated ? onMock : inProcessOfItsOwn })

  const describe = (tokens: ReadonlyArray<number>) =>
    Effect.match(supervisor.embed(tokens), {
      onSuccess: ([first]) => `mean of ${tokens.join(", ")}: ${first}`,
      onFailure: ({ _tag, message }) => `mean of ${tokens.join(", ")}: ${_tag}: ${message}`
    })
  const requests = [[1, 3], [10], [Weights.BAD_TOKEN], [20, 40], [7, 8, 9]]
  yield* Console.log((yield* Effect.forEach(requests, describe, { concurrency: "unbounded" })).join("\n"))
})

run(program)

/**
 * A child of examples/supervised in a real process, with no GPU. The mock shares nothing between real processes, so this
 * loads the table again in a Layer of its own, and puts that handle in place of the parent's.
 */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Effect, Layer } from "effect"
import { Cuda, Ipc } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import * as Child from "../../examples/supervised/Child.js"
import type { Embed, Reply, Start } from "../../examples/supervised/protocol.js"
import * as Weights from "../../examples/supervised/weights.js"
import { toParent } from "../../examples/support/worker.js"

Effect.gen(function* () {
  const table = yield* Ipc.exportBuffer((yield* Weights.load(64, 4)).table)
  const parent = yield* toParent<Start | Embed, Reply>()
  const receive = Effect.map(parent.receive, (message) => (message._tag === "Start" ? { ...message, table } : message))
  yield* Effect.provide(Child.serve({ ...parent, receive }), MockDriver.layer())
}).pipe(Effect.scoped, Effect.provide(Layer.provide(Cuda.layer(), MockDriver.layer())), NodeRuntime.runMain)

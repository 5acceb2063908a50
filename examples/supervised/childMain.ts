/** The entry point of a child process. */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Effect } from "effect"
import { NativeDriver } from "effect-cuda"
import { toParent } from "../support/worker.js"
import * as Child from "./Child.js"
import type { Embed, Reply, Start } from "./protocol.js"

toParent<Start | Embed, Reply>().pipe(
  Effect.flatMap(Child.serve),
  Effect.scoped,
  Effect.provide(NativeDriver.layer()),
  NodeRuntime.runMain
)

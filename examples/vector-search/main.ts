/** Serves a seeded corpus until it is interrupted. README.md lists the settings. */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Console, Effect } from "effect"
import { NativeDriver } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import * as Backend from "./Backend.js"
import * as Server from "./Server.js"
import { VectorIndex } from "./VectorIndex.js"

const { MOCK, PORT = "8080", ROWS } = process.env

const serve = Effect.fnUntraced(function* (port: number) {
  const { device, dimensions, rows } = yield* VectorIndex
  const { url } = yield* Server.start({ port })
  yield* Console.log(`Searching ${rows} x ${dimensions} on ${device} at ${url}`)
  return yield* Effect.never
}, Effect.scoped)

const corpus = (usualRows: number) => ({ rows: Number(ROWS ?? usualRows), dimensions: 384, seed: 1 })

const index = /^(true|yes|on|1)$/.test(MOCK ?? "")
  ? Backend.layer(MockDriver.layer(), corpus(1_000))
  : Backend.layer(NativeDriver.layer(), corpus(1_000_000), corpus(20_000))

NodeRuntime.runMain(Effect.provide(serve(Number(PORT)), index))

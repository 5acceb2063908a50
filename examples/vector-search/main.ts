/** Serves a seeded corpus until it is interrupted. README.md lists the settings. */
import { NodeRuntime } from "@effect/platform-node"
import { Config, Console, Effect, Option } from "effect"
import { NativeDriver } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import * as Backend from "./Backend.js"
import * as Server from "./Server.js"
import { VectorIndex } from "./VectorIndex.js"

const settings = Config.all({
  port: Config.integer("PORT").pipe(
    Config.validate({ message: "Expected a port from 0 to 65535", validation: (port) => port >= 0 && port <= 65535 }),
    Config.withDefault(8080)
  ),
  rows: Config.option(Config.integer("ROWS")),
  mock: Config.withDefault(Config.boolean("MOCK"), false)
})

const serve = Effect.fnUntraced(function* (port: number) {
  const { device, dimensions, rows } = yield* VectorIndex
  const { url } = yield* Server.start({ port })
  yield* Console.log(`Searching ${rows} x ${dimensions} on ${device} at ${url}`)
  return yield* Effect.never
}, Effect.scoped)

const main = Effect.flatMap(settings, ({ mock, port, rows }) => {
  const corpus = (usual: number) => ({ rows: Option.getOrElse(rows, () => usual), dimensions: 384, seed: 1 })
  const index = mock
    ? Backend.layer(MockDriver.layer(), corpus(1_000))
    : Backend.layer(NativeDriver.layer(), corpus(1_000_000), corpus(20_000))
  return Effect.provide(serve(port), index)
})

NodeRuntime.runMain(main)

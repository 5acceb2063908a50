/**
 * Measures an all-reduce between two processes that share one GPU, against CuPy and PyTorch on the same set-up. The peers
 * run in `$PYTHON`, or `python3`, and take turns with this package. It needs a GPU and NCCL.
 *
 *     npm run bench:collectives
 */
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Layer } from "effect"
import { Communicator, NativeDriver, Nccl } from "effect-cuda"
import { sharingOneGpu } from "../examples/support/sharingOneGpu.js"
import { converse } from "./harness/converse.js"
import { median } from "./library/measure.js"

const ROUNDS = 5

const cases = [
  { title: "4 KiB", length: 2 ** 10, count: 50 },
  { title: "1 MiB", length: 2 ** 18, count: 30 },
  { title: "64 MiB", length: 2 ** 24, count: 4 }
]

/** Milliseconds for each call. */
const measures = { awaited: "each awaited", inBurst: "in a burst", onHost: "until it is queued" }

type Times = Record<keyof typeof measures, number>

/** Starts two ranks. What is said goes to both, and what is heard is rank 0's answer. */
const startPair = Effect.fnUntraced(function* (name: string, command: (rank: number) => ReadonlyArray<string>) {
  const ranks = yield* Effect.forEach([0, 1], (rank) => {
    const settings = Object.entries(sharingOneGpu(rank)).map(([variable, value]) => `${variable}=${value}`)
    return converse("env", [...settings, ...command(rank)])
  })
  const hear = <A>() =>
    Effect.map(
      Effect.forEach(ranks, (rank) => rank.hear<A>()),
      ([first]) => first
    )
  yield* hear()
  const ask = <A>(message: unknown) =>
    Effect.andThen(
      Effect.forEach(ranks, ({ say }) => say(message)),
      hear<A>()
    )
  return { name, ask }
})

const main = Effect.gen(function* () {
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "effect-cuda-"))),
    (path) => Effect.sync(() => rmSync(path, { recursive: true }))
  )
  Object.assign(process.env, sharingOneGpu(0))
  const id = Buffer.from(yield* Communicator.makeId).toString("base64")
  const node = [process.execPath, ...process.execArgv]
  const ours = yield* startPair("effect-cuda", (rank) => [...node, "bench/collectives/rank.ts", String(rank), id])
  const python = [process.env["PYTHON"] ?? "python3", "bench/peers/collectives.py"]
  const peers = yield* Effect.forEach(["CuPy", "PyTorch"], (name) =>
    startPair(name, (rank) => [...python, name, String(rank), join(folder, name)])
  )
  const contestants = [ours, ...peers]

  for (const { count, length, title } of cases) {
    const round = Effect.forEach(contestants, ({ ask }) => ask<Times>({ length, count }))
    const rounds = yield* Effect.replicateEffect(round, ROUNDS)
    for (const [measure, words] of Object.entries(measures) as Array<[keyof Times, string]>) {
      const medians = contestants.map((_, index) => median(rounds.map((times) => times[index]![measure])))
      const figures = contestants.map(({ name }, index) => `${name} ${medians[index]!.toFixed(3)} ms`)
      const ratio = medians[0]! / Math.min(...medians.slice(1))
      yield* Console.log(
        `${`${title}, ${words}`.padEnd(28)}${figures.join(", ")}: ${ratio.toFixed(2)}× the better peer's time`
      )
    }
  }
  for (const [phase, gap] of Object.entries(yield* ours.ask<Record<string, number>>(null))) {
    yield* Console.log(`longest gap of the event loop, ${phase}: ${gap.toFixed(1)} ms`)
  }
})

NodeRuntime.runMain(Effect.provide(Effect.scoped(main), Layer.provideMerge(Nccl.layer(), NativeDriver.layer())))

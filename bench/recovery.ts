/**
 * Measures how examples/supervised recovers from a kernel's fault, and its memory over 20 faults.
 *
 *     npm run bench:recovery [-- --quick]
 *
 * `--quick` is a rehearsal at tiny sizes, on the mock if there is no GPU.
 */
import type { ChildProcess } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { parseArgs } from "node:util"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Console, Effect, Layer } from "effect"
import { Cuda, CudaContext } from "effect-cuda"
import { forkChild, onMock, type StartChild } from "../examples/supervised/children.js"
import * as Supervisor from "../examples/supervised/Supervisor.js"
import * as Weights from "../examples/supervised/weights.js"
import { spawn } from "../examples/support/worker.js"
import { chooseDriver } from "./harness/driver.js"
import { expect } from "./library/measure.js"

const { values: flags } = parseArgs({ options: { quick: { type: "boolean" } } })

/** The full table is 1 GiB. Each fault with no spare costs a child's start, so there are fewer of those. */
const size = flags.quick
  ? { rows: 64, width: 32, faults: 3, faultsWithNoSpare: 1 }
  : { rows: 2 ** 18, width: 1024, faults: 20, faultsWithNoSpare: 5 }

const TARGET_MS = 1000

setFlagsFromString("--expose-gc")
const collectGarbage = runInNewContext("gc") as () => void

const children = new Set<ChildProcess>()

const startWatchedProcess: StartChild = spawn(() => {
  const child = forkChild()
  children.add(child)
  return child.once("exit", () => children.delete(child))
})

/** Only Linux says, so elsewhere it is 0. */
const residentBytesOf = ({ pid }: ChildProcess): number => {
  const path = `/proc/${pid}/status`
  return existsSync(path) ? 1024 * Number(/VmRSS:\s*(\d+)/.exec(readFileSync(path, "utf8"))?.[1] ?? 0) : 0
}

/** In MiB. The device's figure is that of every process on it. */
const memory = Effect.gen(function* () {
  const { free, total } = yield* CudaContext.memoryInfo(yield* CudaContext.CudaContext)
  collectGarbage()
  const { heapUsed, rss } = process.memoryUsage()
  const ofChildren = Array.from(children, residentBytesOf).reduce((sum, bytes) => sum + bytes, 0)
  return [total - free, rss, heapUsed, ofChildren].map((bytes) => bytes / 2 ** 20)
})

/** Sends a request that faults, with a good one waiting behind it. The times are in ms from then. */
const oneFault = Effect.fnUntraced(function* ({ embed, status }: Supervisor.Supervisor) {
  const before = yield* status
  const start = performance.now()
  const elapsed = () => performance.now() - start
  const failing = Effect.map(Effect.flip(embed([Weights.BAD_TOKEN])), ({ _tag }) => {
    expect(_tag === "DeviceFault", "the request that faults")
    return elapsed()
  })
  const waiting = Effect.map(embed([10, 20]), (values) => {
    expect(values.length === size.width && values.every((value) => value === 15), "the request that waits")
    return elapsed()
  })
  const [failed, served] = yield* Effect.all([failing, waiting], { concurrency: 2 })
  expect(failed <= served, "the order of the answers")
  while ((yield* status).started === before.started) yield* Effect.sleep(1)
  return { failed, served, replaced: elapsed() }
}, Effect.timeout("60 seconds"))

const headings = [
  "fault",
  "failed ms",
  "served ms",
  "replaced ms",
  "device MiB",
  "parent MiB",
  "its heap",
  "children MiB"
]

const line = (cells: ReadonlyArray<string | number>) =>
  Console.log(cells.map((cell) => (typeof cell === "number" ? cell.toFixed(1) : cell).padStart(13)).join(""))

const report = Effect.fnUntraced(function* (options: Supervisor.Options, faults: number) {
  const supervisor = yield* Supervisor.make(options)
  yield* Console.log(`\nSpare children: ${options.spares}`)
  yield* line(headings)
  yield* line(["none", "", "", "", ...(yield* memory)])
  const times: Array<number> = []
  for (let fault = 1; fault <= faults; fault++) {
    const { failed, replaced, served } = yield* oneFault(supervisor)
    times.push(served)
    yield* line([String(fault), failed, served, replaced, ...(yield* memory)])
  }
  times.sort((first, second) => first - second)
  const [median, worst] = [times[times.length >> 1]!, times.at(-1)!].map((time) => time.toFixed(0))
  yield* Console.log(`The next request is served after ${median} ms, at worst ${worst}. The target is ${TARGET_MS}.`)
}, Effect.scoped)

const measure = Effect.fnUntraced(function* (startChild: StartChild) {
  const weights = yield* Weights.load(size.rows, size.width)
  const { byteLength, context } = weights.table
  yield* Console.log(`${context.device.name}, with ${(byteLength / 2 ** 20).toFixed(0)} MiB of weights`)
  yield* report({ weights, startChild, spares: 1 }, size.faults)
  yield* report({ weights, startChild, spares: 0 }, size.faultsWithNoSpare)
}, Effect.scoped)

const main = Effect.flatMap(chooseDriver(flags.quick === true), ({ driver, onGpu }) =>
  Effect.provide(measure(onGpu ? startWatchedProcess : onMock), Layer.provide(Cuda.layer(), driver))
)

NodeRuntime.runMain(main)

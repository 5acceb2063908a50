/** The real NCCL. The ranks are processes that share the one GPU, and talk over the loopback interface. */
import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import { Effect, Layer } from "effect"
import { Communicator, NativeDriver, Nccl } from "effect-cuda"
import { expect, it, onTestFinished } from "vitest"
import { sharingOneGpu } from "../../examples/support/sharingOneGpu.js"
import { describeGpu } from "../support/drivers.js"
import type { Task } from "./rankProgram.js"
import { scenarios } from "./scenarios.js"

Object.assign(process.env, sharingOneGpu(0))

const startRank = (task: Task, id: string, rank: number, size: number) => {
  const file = fileURLToPath(new URL("rankProgram.ts", import.meta.url))
  const child = spawn(process.execPath, ["--import", "tsx", file, task, id, String(rank), String(size)], {
    env: { ...process.env, ...sharingOneGpu(rank) },
    stdio: ["pipe", "pipe", "inherit"],
    timeout: 90_000,
    killSignal: "SIGKILL"
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  const lines: Array<unknown> = []
  const output = createInterface({ input: child.stdout })
  output.on("line", (line) => lines.push(/^["{]/.test(line) ? JSON.parse(line) : line))
  const ended = once(child, "close").then(([code]) => ({ code, lines }))
  return { child, ended, hasSpoken: Promise.race([once(output, "line"), ended]) }
}

const startRanks = async (task: Task, size = 2) => {
  const bytes = await Effect.runPromise(
    Effect.provide(Communicator.makeId, Layer.provideMerge(Nccl.layer(), NativeDriver.layer()))
  )
  return Array.from({ length: size }, (_, rank) => startRank(task, Buffer.from(bytes).toString("base64"), rank, size))
}

const survived = (message: RegExp) => ({
  tag: "DeviceUnavailable",
  message: expect.stringMatching(message),
  leaked: 0,
  afterwards: [7]
})

describeGpu("ranks that are processes", () => {
  it.for([2, 3])("do what every rank must, when there are %i", async (size) => {
    const results = await Promise.all((await startRanks("scenarios", size)).map(({ ended }) => ended))
    expect(results).toEqual(Array(size).fill({ code: 0, lines: Object.keys(scenarios) }))
  })

  it.for(["killed", "killed in a graph"] as const)("end cleanly when the other is %s", async (task) => {
    const [survivor, victim] = await startRanks(task)
    await Promise.all([survivor.hasSpoken, victim.hasSpoken])
    victim.child.kill("SIGKILL")
    expect(await survivor.ended).toEqual({ code: 0, lines: ["in flight", survived(/Another rank has died/)] })
  })

  it.for(["silent from the start", "silent later"] as const)("end cleanly when the other is %s", async (task) => {
    const [survivor, silent] = await startRanks(task)
    expect(await survivor.ended).toEqual({ code: 0, lines: [survived(/waited 5 s in allReduce \(sum\) of 4 f32/)] })
    silent.child.stdin.end()
    expect(await silent.ended).toEqual({ code: 0, lines: [] })
  })
})

/** What needs a process of its own: a fault spoils one for good, and an exit ends one. */
import { spawn } from "node:child_process"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { expect, it } from "@effect/vitest"
import { describeGpu, onBothDrivers } from "../support/drivers.js"
import { INTERRUPTED_STATUS } from "../support/effect.js"

const runProgram = async (name: string, args: ReadonlyArray<string>, signal?: NodeJS.Signals) => {
  const file = fileURLToPath(new URL(`programs/${name}.ts`, import.meta.url))
  const child = spawn(process.execPath, ["--import", "tsx", file, ...args], { timeout: 100_000, killSignal: "SIGKILL" })
  let output = ""
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += String(data)))
  if (signal !== undefined) child.stdout.once("data", () => child.kill(signal))
  const [code] = (await once(child, "close")) as [number | null]
  const parse = (line: string): unknown => (/^["{]/.test(line) ? JSON.parse(line) : line)
  return { code, lines: output.trim().split("\n").map(parse) }
}

const slow = { timeout: 120_000 }

onBothDrivers("a process", ({ name }) => {
  it("fails every waiter with one DeviceFault, runs every finalizer and exits", slow, async () => {
    const tags = Array.from({ length: 7 }, () => "DeviceFault")
    expect(await runProgram("fault", [name])).toEqual({
      code: 0,
      lines: [{ tags, distinct: 1, finalizers: 2, afterwards: "DeviceFault" }]
    })
  })

  it.for([
    { ending: "completion", code: 0, lines: ["in flight", "finalized"] },
    { ending: "signal", code: INTERRUPTED_STATUS, lines: ["in flight", "finalized"] },
    { ending: "exit", code: 7, lines: ["in flight"] },
    { ending: "unclosed", code: 0, lines: ["in flight"] }
  ])("ends cleanly with work in flight: $ending", slow, async ({ code, ending, lines }) => {
    expect(await runProgram("exit", [name, ending], ending === "signal" ? "SIGINT" : undefined)).toEqual({
      code,
      lines
    })
  })

  it("has a kernel's printf out when any wait for it ends", slow, async () => {
    const waits = ["stream", "stream, later", "borrowed stream", "isolated", "context", "event", "download", "pinned"]
    expect(await runProgram("printf", [name])).toEqual({ code: 0, lines: waits.flatMap((wait) => ["kernel", wait]) })
  })

  it("uses the library from several worker threads at once", slow, async () => {
    const results = [1, 2, 3, 4].map((value) => ({ bound: true, result: [value, value], exit: 0 }))
    expect(await runProgram("workers", [name])).toEqual({ code: 0, lines: [{ results, mainBound: false }] })
  })
})

describeGpu("threads that share a driver, which the mock's never do,", () => {
  it("copy after others were terminated, which leave no freed memory registered", slow, async () => {
    const workers = Array.from({ length: 15 }, () => "14 CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED")
    expect(await runProgram("terminated", ["native"])).toEqual({ code: 0, lines: [{ workers, main: [14, 14, 14] }] })
  })

  it("build graphs while another waits for the context", slow, async () => {
    expect(await runProgram("captures", ["native"])).toEqual({ code: 0, lines: [{ waits: 300 }] })
  })
})

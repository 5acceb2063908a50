/**
 * A compile against its cache hits, and the longest that each holds up the event loop. It needs NVRTC and its headers,
 * and no GPU. Run `npx tsx bench/compile.ts`, with `--json` for JSON.
 */
import { NodeFileSystem } from "@effect/platform-node"
import { Effect, Layer, ManagedRuntime } from "effect"
import { Compiler, Nvrtc } from "effect-cuda"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { cpus, tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { probeNvrtc } from "../src/native/nvrtc/index.js"
import { median, watchEventLoop } from "./library/measure.js"

const ROUNDS = 9

const softmax = readFileSync(new URL("../examples/kernels/softmax.cu", import.meta.url), "utf8")

const kernels: Record<string, { source: string; names?: Array<string> }> = {
  "one line": { source: 'extern "C" __global__ void scale(float* x) { x[threadIdx.x] *= 2; }' },
  "half-precision softmax": { source: softmax, names: ["softmax<__half, 128>"] },
  "cooperative groups": {
    source: `#include <cooperative_groups.h>
      #include <cooperative_groups/reduce.h>
      namespace cg = cooperative_groups;
      extern "C" __global__ void sum(const float* x, float* total) {
        auto warp = cg::tiled_partition<32>(cg::this_thread_block());
        float value = cg::reduce(warp, x[threadIdx.x], cg::plus<float>());
        if (warp.thread_rank() == 0) atomicAdd(total, value);
      }`
  }
}

interface Sample {
  readonly ms: number
  /** The longest gap between the ticks of a 1 ms timer, less that millisecond. */
  readonly stallMs: number
}

const measure = async (task: () => Promise<unknown>): Promise<Sample> => {
  const longestGap = watchEventLoop()
  const start = performance.now()
  let gap = 0
  await task().finally(() => (gap = longestGap()))
  return { ms: performance.now() - start, stallMs: Math.max(0, gap - 1) }
}

const round = (value: number) => Number(value.toFixed(2))

const summarise = (samples: Array<Sample>) => ({
  ms: round(median(samples.map(({ ms }) => ms))),
  medianStallMs: round(median(samples.map(({ stallMs }) => stallMs))),
  worstStallMs: round(Math.max(...samples.map(({ stallMs }) => stallMs)))
})

/** "First" is a Layer's first request, which also finds NVRTC, and on a miss starts it. "Later" is its next. */
const benchmark = async (directory: string, { names, source }: (typeof kernels)[string]) => {
  const samples: Record<string, Array<Sample>> = {}
  const layer = Layer.provide(Nvrtc.layerWithDiskCache({ directory }), NodeFileSystem.layer)

  const session = async (steps: Array<[label: string, variant: number, origin: Compiler.Compiled["origin"]]>) => {
    const runtime = ManagedRuntime.make(layer)
    await runtime.runPromise(Effect.void)
    for (const [label, variant, expected] of steps) {
      const compile = Compiler.compile(source, { architecture: "sm_90", defines: { VARIANT: variant }, names })
      const sample = await measure(async () => {
        const { origin } = await runtime.runPromise(compile)
        if (origin !== expected) throw new Error(`${label} came from ${origin}`)
      })
      ;(samples[label] ??= []).push(sample)
    }
    await runtime.dispose()
  }

  for (let variant = 0; variant < 2 * ROUNDS; variant += 2) {
    await session([
      ["firstCompile", variant, "compiler"],
      ["laterCompile", variant + 1, "compiler"]
    ])
    await session([
      ["firstDiskHit", variant, "disk"],
      ["laterDiskHit", variant + 1, "disk"],
      ["memoryHit", variant, "memory"]
    ])
  }
  const times = Object.fromEntries(Object.entries(samples).map(([label, taken]) => [label, summarise(taken)]))
  const ratio = (when: string) => round(times[`${when}Compile`]!.ms / times[`${when}DiskHit`]!.ms)
  return { times, diskHitSpeedup: { first: ratio("first"), later: ratio("later") } }
}

const nvrtc = await probeNvrtc()
if (nvrtc === undefined) {
  console.error("NVRTC was not found. Set EFFECT_CUDA_NVRTC, or source .ci/toolkit.")
  process.exit(1)
}

const directory = mkdtempSync(join(tmpdir(), "effect-cuda-bench-"))
const results: Record<string, Awaited<ReturnType<typeof benchmark>>> = {}
try {
  for (const [name, kernel] of Object.entries(kernels)) results[name] = await benchmark(directory, kernel)
} finally {
  rmSync(directory, { recursive: true })
}

// What this machine does to an event loop that has nothing to do.
const idle: Array<Sample> = []
while (idle.length < ROUNDS) idle.push(await measure(() => sleep(200)))

const host = { nvrtc: `${nvrtc.version.major}.${nvrtc.version.minor}`, node: process.version, cpu: cpus()[0]?.model }
if (process.argv.includes("--json")) {
  // A row has a value for each kernel, first and later.
  const all = Object.values(results)
  const rows = [
    ["disk hit's speed-up", "times", all.flatMap(({ diskHitSpeedup }) => Object.values(diskHitSpeedup))],
    ["longest stall", "ms", all.flatMap(({ times }) => Object.values(times).map((time) => time.worstStallMs))]
  ].map(([name, unit, values]) => ({ name: `compile: ${String(name)}`, unit, values: { "effect-cuda": values } }))
  console.log(JSON.stringify({ rows, ...host, rounds: ROUNDS, idle: summarise(idle), results }, null, 2))
} else {
  console.log(`NVRTC ${host.nvrtc}, Node ${host.node}, ${host.cpu}. Medians of ${ROUNDS}, for sm_90.`)
  for (const [name, { diskHitSpeedup, times }] of Object.entries(results)) {
    console.log(`\n${name}: a disk hit is ${diskHitSpeedup.first}x faster at first, ${diskHitSpeedup.later}x later`)
    console.table(times)
  }
  console.log(`\nIdle, the event loop stalled for at most ${summarise(idle).worstStallMs} ms.`)
}

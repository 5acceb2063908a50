/**
 * How fast the mock driver runs kernels, against the same work as a plain JavaScript loop.
 *
 *   npx tsx bench/ptx.ts [--json]
 *
 * saxpy is over 1,000,000 elements, and the tiled matrix product is 256×256.
 * Each figure is the least processor time of several runs, and leaves out translation and copies.
 */
import { load } from "../test/ptx/engine.js"
import { compiled } from "../test/ptx/fixtures.js"

const RUNS = 12
const json = process.argv.includes("--json")

const fastest = (prepare: () => () => unknown): number =>
  Math.min(
    ...Array.from({ length: RUNS }, () => {
      const work = prepare()
      const start = process.cpuUsage()
      work()
      const { system, user } = process.cpuUsage(start)
      return (system + user) / 1000
    }).filter((milliseconds) => milliseconds > 0)
  )

const random = (length: number) => Float32Array.from({ length }, () => Math.random())

const saxpyLoop = (a: number, x: Float32Array, y: Float32Array) => {
  for (let i = 0; i < x.length; i++) y[i] = a * x[i]! + y[i]!
}

const matmulLoop = (a: Float32Array, b: Float32Array, c: Float32Array, n: number) => {
  for (let row = 0; row < n; row++) {
    for (let column = 0; column < n; column++) {
      let sum = 0
      for (let k = 0; k < n; k++) sum += a[row * n + k]! * b[k * n + column]!
      c[row * n + column] = sum
    }
  }
}

const ptx = compiled("algebra", "13-sm75")
const module = load(ptx)

const rows: Array<{ name: string; unit: string; values: { "effect-cuda": [number] } }> = []

const note = (name: string, unit: string, value: number) => {
  rows.push({ name, unit, values: { "effect-cuda": [value] } })
  if (!json) console.log(`${name}: ${value.toFixed(1)} ${unit}`)
}

const report = (name: string, loop: () => void, ...launch: Parameters<typeof module.start>) => {
  const plain = fastest(() => loop)
  const mock = fastest(() => {
    const { run } = module.start(...launch)
    return () => run.step(Infinity)
  })
  note(`mock: ${name}`, "ms", mock)
  note(`mock: ${name} over a plain loop`, "times", mock / plain)
}

// First, because the peak never goes down.
for (const blocks of [100, 100_000]) {
  module.run("saxpy", { grid: blocks, block: 256 }, 0, random(1), random(1), 0)
  note(`mock: peak memory after ${blocks} blocks`, "MiB", process.resourceUsage().maxRSS / 1024)
}

const n = 1_000_000
const [x, y] = [random(n), random(n)]
const bitsOfA = new Int32Array(Float32Array.of(1.7).buffer)[0]!
report("saxpy", () => saxpyLoop(1.7, x, y), "saxpy", { grid: Math.ceil(n / 256), block: 256 }, bitsOfA, x, y, n)

const [a, b, c] = [random(256 * 256), random(256 * 256), random(256 * 256)]
report(
  "matrix product",
  () => matmulLoop(a, b, c, 256),
  "matmulTiled",
  { grid: [16, 16, 1], block: [16, 16, 1] },
  a,
  b,
  c,
  256
)

const debug = compiled("cub", "13-sm80-debug")
const parsing = fastest(() => () => load(debug))
note("mock: parsing", "MB/s", debug.length / parsing / 1000)
if (json) console.log(JSON.stringify({ rows }))

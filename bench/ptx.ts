/**
 * How fast the mock driver runs kernels, against the same work as a plain JavaScript loop.
 *
 *   npx tsx bench/ptx.ts
 *
 * Each figure is the least processor time of several runs, and leaves out translation and copies.
 */
import { load } from "../test/ptx/engine.js"
import { compiled } from "../test/ptx/fixtures.js"

const RUNS = 12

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

const report = (name: string, limit: number, loop: () => void, ...launch: Parameters<typeof module.start>) => {
  const plain = fastest(() => loop)
  const mock = fastest(() => {
    const { run } = module.start(...launch)
    return () => run.step(Infinity)
  })
  console.log(
    `${name}: ${mock.toFixed(1)} ms, loop ${plain.toFixed(2)} ms, ${(mock / plain).toFixed(1)}x (target ${limit}x)`
  )
}

// First, because the peak never goes down.
for (const blocks of [100, 100_000]) {
  module.run("saxpy", { grid: blocks, block: 256 }, 0, random(1), random(1), 0)
  console.log(`peak resident memory after ${blocks} blocks: ${(process.resourceUsage().maxRSS / 1024).toFixed(0)} MiB`)
}

const n = 1_000_000
const [x, y] = [random(n), random(n)]
const bitsOfA = new Int32Array(Float32Array.of(1.7).buffer)[0]!
report(
  "saxpy, 1,000,000 elements",
  20,
  () => saxpyLoop(1.7, x, y),
  "saxpy",
  { grid: Math.ceil(n / 256), block: 256 },
  bitsOfA,
  x,
  y,
  n
)

const [a, b, c] = [random(256 * 256), random(256 * 256), random(256 * 256)]
report(
  "tiled matrix product, 256x256",
  100,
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
console.log(`parsing: ${(debug.length / parsing / 1000).toFixed(0)} MB/s (${(debug.length / 1e6).toFixed(1)} MB)`)

/** What the library's works share: timing, test data and the check of a result. */
import * as Effect from "effect/Effect"

/**
 * The milliseconds that each of `count` runs takes, after one that warms up. `between` is not timed.
 * @param {number} count
 * @param {import("./built.js").Step} step
 * @param {import("./built.js").Step} between
 */
export const sample = (count, step, between = Effect.void) =>
  Effect.gen(function* () {
    const times = []
    while (times.length <= count) {
      const start = performance.now()
      yield* step
      times.push(performance.now() - start)
      yield* between
    }
    return times.slice(1)
  })

/** @type {(correct: boolean, what: string) => void} */
export const expect = (correct, what) => {
  if (!correct) throw new Error(`wrong result of ${what}`)
}

/** @type {<A extends Uint32Array>(array: A) => A} */
export const fillPattern = (array) => {
  for (let index = 0; index < array.length; index++) array[index] = index + 1
  return array
}

/** @type {(array: Uint32Array, offset?: number) => boolean} */
export const hasPattern = (array, offset = 0) => {
  for (let index = 0; index < array.length; index++) if (array[index] !== index + 1 + offset) return false
  return true
}

/** @type {(values: ReadonlyArray<number>) => number} */
export const median = (values) => {
  const sorted = values.toSorted((a, b) => a - b)
  return ((sorted[(sorted.length - 1) >> 1] ?? NaN) + (sorted[sorted.length >> 1] ?? NaN)) / 2
}

/** Starts a 1 ms timer. The result stops it, and gives the longest gap between two ticks, in milliseconds. */
export const watchEventLoop = () => {
  let [last, gap] = [performance.now(), 0]
  const tick = () => {
    const now = performance.now()
    gap = Math.max(gap, now - last)
    last = now
  }
  const timer = setInterval(tick, 1)
  return () => {
    tick()
    clearInterval(timer)
    return gap
  }
}

/** Collects garbage, if `--expose-gc` allows it. Array buffers are swept in the background, hence the pause. */
export const collect = Effect.andThen(
  Effect.sync(() => globalThis.gc?.()),
  Effect.sleep(10)
)

/** @type {(fields: object) => void} */
export const reply = (fields) => void process.stdout.write(`${JSON.stringify(fields)}\n`)

import { setImmediate } from "node:timers/promises"

/** Work that yields wherever it may be paused. */
export type Steps<A> = Generator<void, A, void>

/** How many bytes one step handles: little enough for code that is not yet optimised. */
export const sliceBytes = 32 * 1024

const turnMillis = 1

export const runAtOnce = <A>(steps: Steps<A>): A => {
  for (;;) {
    const step = steps.next()
    if (step.done) return step.value
  }
}

/** Runs the steps, and lets the event loop turn about once a millisecond. The first step is taken synchronously. */
export const runInTurns = async <A>(steps: Steps<A>): Promise<A> => {
  let deadline = performance.now() + turnMillis
  for (;;) {
    const step = steps.next()
    if (step.done) return step.value
    if (performance.now() < deadline) continue
    await setImmediate()
    deadline = performance.now() + turnMillis
  }
}

/** The same memory, with `Buffer`'s native searches and decoders. */
export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)

/** The first index below `bytes.length` of a slice's hit, or -1. */
export function* search(bytes: Buffer, find: (slice: Buffer) => number): Steps<number> {
  const stride = 16 * sliceBytes
  for (let start = 0; start < bytes.length; start += stride) {
    const hit = find(bytes.subarray(start, start + stride))
    if (hit >= 0) return start + hit
    yield
  }
  return -1
}

/**
 * One burst of a parallel copy, as it lies in shared memory. The calling thread and the copy threads all run `drain`.
 * A thread claims a chunk first and reads the burst's addresses after. The burst cannot end while it holds that chunk,
 * so a thread that wakes late never acts on an earlier burst's addresses.
 */
import { koffiNow } from "../sharedLibrary.js"

/** Indexes into `words`. Each counter, and each thread's record, has a cache line to itself. */
const LINE = 16
export const UNCLAIMED = LINE
export const UNFINISHED = 2 * LINE
/** 1 while the thread may hold a chunk. @param {number} slot */
export const busyAt = (slot) => (3 + slot) * LINE
/** The thread's Linux task id, or 0 where there is none. @param {number} slot */
export const taskAt = (slot) => busyAt(slot) + 1

export class Burst {
  /** @param {number} threads */
  static allocate(threads) {
    return new Burst(new SharedArrayBuffer(4 * busyAt(threads)))
  }

  /** @param {SharedArrayBuffer} memory */
  constructor(memory) {
    this.memory = memory
    this.words = new Int32Array(memory)
    /** Target, source, length and the length of a chunk, in bytes. */
    this.range = new Float64Array(memory, 0, 4)
    /** @type {(target: number, source: number, bytes: number) => void} */
    this.memcpy = koffiNow()
      .load(process.platform === "win32" ? "msvcrt.dll" : null)
      .func("memcpy", "void", ["int64", "int64", "int64"])
  }

  /**
   * Offers a copy to the threads. The burst before it must be finished.
   * @param {number} target
   * @param {number} source
   * @param {number} bytes
   * @param {number} chunk
   */
  publish(target, source, bytes, chunk) {
    const chunks = Math.ceil(bytes / chunk)
    this.range[0] = target
    this.range[1] = source
    this.range[2] = bytes
    this.range[3] = chunk
    Atomics.store(this.words, UNFINISHED, chunks)
    Atomics.store(this.words, UNCLAIMED, chunks)
    Atomics.notify(this.words, UNCLAIMED, chunks - 1)
  }

  /** Copies chunks until none is left to claim. */
  drain() {
    const { range, words } = this
    for (let left = Atomics.load(words, UNCLAIMED); left > 0; left = Atomics.load(words, UNCLAIMED)) {
      if (Atomics.compareExchange(words, UNCLAIMED, left, left - 1) !== left) continue
      const bytes = range[2] ?? 0
      const chunk = range[3] ?? 0
      const offset = (Math.ceil(bytes / chunk) - left) * chunk
      this.memcpy((range[0] ?? 0) + offset, (range[1] ?? 0) + offset, Math.min(chunk, bytes - offset))
      if (Atomics.sub(words, UNFINISHED, 1) === 1) Atomics.notify(words, UNFINISHED)
    }
  }

  /**
   * Polls a counter for a moment, since sleeping and waking take longer than most waits here.
   * @param {number} index
   * @param {boolean} zero Whether to wait for it to be zero, or for it not to be.
   * @param {number} milliseconds
   * @returns {boolean} Whether that happened.
   */
  spin(index, zero, milliseconds) {
    const deadline = performance.now() + milliseconds
    do {
      for (let i = 0; i < 200; i++) if ((Atomics.load(this.words, index) === 0) === zero) return true
    } while (performance.now() < deadline)
    return false
  }
}

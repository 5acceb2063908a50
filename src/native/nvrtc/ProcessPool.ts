import { availableParallelism } from "node:os"
import { warmUpMessagePorts } from "../ffi/threads.js"
import { afterTimers } from "../ffi/turn.js"
import { CompilerProcess } from "./CompilerProcess.js"

/** A compiler process holds a few hundred megabytes, so there are few, and they do not linger. */
const MAX_PROCESSES = 4
const IDLE_MILLIS = 30_000

/** Lends compiler processes, first come first served, and starts them as they are needed. */
export class ProcessPool {
  private free = Math.min(MAX_PROCESSES, availableParallelism())
  private readonly queue = new Set<() => void>()
  private readonly idle = new Map<CompilerProcess, NodeJS.Timeout>()
  private readonly stopping = new Set<Promise<void>>()
  private closed = false

  /** Runs `task` with a process to itself. Aborting kills that process, or leaves the queue and rejects. */
  async use<A>(
    candidates: ReadonlyArray<string>,
    signal: AbortSignal,
    task: (process: CompilerProcess) => Promise<A>
  ): Promise<A> {
    await this.turn(signal)
    try {
      if (this.findIdle(candidates) === undefined) {
        // Starting a process's thread takes a millisecond or two, so it shares no turn with the caller's work.
        await afterTimers()
        warmUpMessagePorts()
        await afterTimers()
      }
      signal.throwIfAborted()
      const process = this.take(candidates)
      const kill = () => this.stop(process)
      signal.addEventListener("abort", kill)
      try {
        return await task(process)
      } finally {
        signal.removeEventListener("abort", kill)
        if (this.closed || !process.alive) kill()
        else this.idle.set(process, setTimeout(kill, IDLE_MILLIS).unref())
      }
    } finally {
      this.passTurn()
    }
  }

  /** Stops the idle processes. From now on, each one is stopped when its task ends. */
  async close(): Promise<void> {
    this.closed = true
    for (const process of this.idle.keys()) this.stop(process)
    await Promise.all(this.stopping)
  }

  private turn(signal: AbortSignal): Promise<void> {
    if (this.free > 0) {
      this.free--
      return Promise.resolve()
    }
    return new Promise((resolve, reject) => {
      this.queue.add(resolve)
      signal.addEventListener("abort", () => this.queue.delete(resolve) && reject(signal.reason), { once: true })
    })
  }

  private passTurn(): void {
    const [next] = this.queue
    if (next === undefined) this.free++
    else if (this.queue.delete(next)) next()
  }

  private findIdle(candidates: ReadonlyArray<string>): CompilerProcess | undefined {
    return [...this.idle.keys()].findLast((process) => process.serves(candidates))
  }

  private take(candidates: ReadonlyArray<string>): CompilerProcess {
    const process = this.findIdle(candidates)
    if (process !== undefined) {
      this.forget(process)
      return process
    }
    // Any idle process has another NVRTC. If one more would pass the limit, the one that has waited longest makes way.
    const [oldest] = this.idle.keys()
    if (oldest !== undefined && this.idle.size > this.free) this.stop(oldest)
    return new CompilerProcess(candidates)
  }

  private forget(process: CompilerProcess): void {
    clearTimeout(this.idle.get(process))
    this.idle.delete(process)
  }

  private stop(process: CompilerProcess): void {
    this.forget(process)
    const stopped = process.stop().finally(() => this.stopping.delete(stopped))
    this.stopping.add(stopped)
  }
}

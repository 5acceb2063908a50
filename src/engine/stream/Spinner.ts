/** The first moments of a wait for a stream. A tiny kernel ends sooner than the event loop can turn, so they are spun. */
import { performance } from "node:perf_hooks"
import type { StreamImpl } from "./Stream.js"

export class Spinner {
  private lastMs = 0
  /** The stream's `submitted` at the last spin. The same work is never spun for twice. */
  private spunFor = -1

  constructor(private readonly stream: StreamImpl) {}

  /** Workloads repeat, so the length of the stream's last wait is the best guess at its next. */
  get lastWaitMs(): number {
    return this.lastMs
  }

  /** Notes a wait that outlasted its spin and then polled for this long. */
  notePolledWait(milliseconds: number): void {
    this.lastMs = this.stream.core.backend.spinLimits.usualMs + milliseconds
  }

  /**
   * Whether the stream is idle, now or after a spin. It does not spin while other tasks are waiting for the GPU. A
   * borrowed stream is waited for only by its marks.
   */
  becomesIdle(): boolean {
    if (this.stream.borrowed) return false
    const { captureMode } = this.stream.core.session
    // Each query would otherwise change the thread's mode, and change it back.
    captureMode.relax()
    try {
      return this.spin()
    } finally {
      captureMode.restore()
    }
  }

  private spin(): boolean {
    const { core, progress } = this.stream
    if (progress.query()) return true
    if (!core.session.poller.idle || this.spunFor === progress.submitted) return false
    this.spunFor = progress.submitted
    const { afterShortWaitMs, usualMs } = core.backend.spinLimits
    const limit = this.lastMs < afterShortWaitMs ? afterShortWaitMs : usualMs
    const started = performance.now()
    for (let spent = 0; spent < limit; spent = performance.now() - started) {
      if (!progress.query()) continue
      this.lastMs = spent
      return true
    }
    return false
  }
}

import { Status } from "../../errors/status.js"
import type { Library } from "../../native/Backend.js"
import { CaptureMode } from "../../native/cuda/constants.js"
import type { QuickApi } from "../../native/cuda/signatures.js"

/**
 * The thread's stream capture mode. While other code captures in global mode, a query or an allocation on any thread
 * fails and spoils that capture, unless the thread is in relaxed mode. The mode is other code's too, so it is put back.
 */
export class ThreadCaptureMode {
  private readonly api: QuickApi
  /** The driver swaps this value with the thread's mode. */
  private readonly mode = new Int32Array(new ArrayBuffer(4))
  private readonly address: number
  private depth = 0
  private swapped = false

  constructor(library: Library) {
    this.api = library.api
    this.address = library.addressOf(this.mode.buffer)
  }

  /** Call `restore` in the same synchronous step. Pairs may nest, and only the outermost makes calls. */
  relax(): void {
    if (this.depth++ > 0) return
    this.mode[0] = CaptureMode.relaxed
    this.swapped = this.api.cuThreadExchangeStreamCaptureMode(this.address) === Status.SUCCESS
  }

  restore(): void {
    if (--this.depth === 0 && this.swapped) this.api.cuThreadExchangeStreamCaptureMode(this.address)
  }
}

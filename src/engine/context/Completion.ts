/**
 * Asks whether work is done. A query alone leaves two things undone: kernels' `printf` is not written out, and a pool
 * cannot return memory that was freed. `Synchronize` does both, and on work that is done it does not wait. It takes
 * about 2 µs, so it follows a query only where one of the two needs it.
 */
import { Status } from "../../errors/status.js"
import type { Core } from "./Core.js"

type Kind = "event" | "stream"

const queries = { event: "cuEventQuery", stream: "cuStreamQuery" } as const

export class Completion {
  private mayPrint = false

  constructor(private readonly core: Core) {}

  /** Call when the context may get work that prints. */
  expectPrinting(): void {
    this.mayPrint = true
  }

  /** Whether all the work before an event, or on a stream, is done. `synchronize` is for work with frees, or not ours. */
  isDone(kind: Kind, handle: number, synchronize = false): boolean {
    const { calls, session } = this.core
    const synchronizes = synchronize || this.mayPrint
    // `Synchronize` would block for as long as the driver thread is in a pool, so the answer waits until then.
    if (synchronizes && session.isInPool) return false
    const first = this.query(kind, handle, synchronizes)
    const status = calls.retryIfAboutContext(first, () => this.query(kind, handle, synchronizes))
    if (status === Status.NOT_READY) return false
    calls.check(queries[kind], status)
    return true
  }

  private query(kind: Kind, handle: number, synchronizes: boolean): number {
    const { api, captureMode } = this.core.session
    captureMode.relax()
    const status = kind === "event" ? api.cuEventQuery(handle) : api.cuStreamQuery(handle)
    if (status === Status.SUCCESS && synchronizes) {
      if (kind === "event") api.cuEventSynchronize(handle)
      else api.cuStreamSynchronize(handle)
    }
    captureMode.restore()
    return status
  }
}

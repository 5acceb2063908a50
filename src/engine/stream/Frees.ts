/** The frees that were queued on one stream. The pool cannot return their memory until it has been shown that they ran. */

/** Less than this is not worth slowing a wait for. `CudaContext.trimMemory` shows it, if the stream is idle then. */
const WORTH_SHOWING_BYTES = 2 ** 21

export class Frees {
  private latestSequence = 0
  /** The number of the last work before the latest unbroken run of frees. */
  private beforeRun = 0
  private unshownBytes = 0

  /** The sequence number of the latest free. */
  get latest(): number {
    return this.latestSequence
  }

  get areShown(): boolean {
    return this.unshownBytes === 0
  }

  get areWorthShowing(): boolean {
    return this.unshownBytes >= WORTH_SHOWING_BYTES
  }

  /** The number of the latest work that is not a free. `submitted` is the number of the stream's latest work of any kind. */
  latestOtherWork(submitted: number): number {
    return submitted === this.latestSequence ? this.beforeRun : submitted
  }

  add(sequence: number, bytes: number): void {
    if (sequence !== this.latestSequence + 1) this.beforeRun = sequence - 1
    this.latestSequence = sequence
    this.unshownBytes += bytes
  }

  /** Notes that the pool has been shown the work up to `sequence`. */
  noteShown(sequence: number): void {
    if (sequence >= this.latestSequence) this.unshownBytes = 0
  }
}

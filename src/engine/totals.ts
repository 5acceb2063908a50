/** Running totals of what this thread holds. `CudaMetrics` shows them as gauges. */

export class Total {
  private sum = 0
  /** For a gauge that cannot ask for the value, and must be told of each change. */
  observer: ((change: number) => void) | undefined = undefined

  get value(): number {
    return this.sum
  }

  add(change: number): void {
    this.sum += change
    this.observer?.(change)
  }
}

export const totals = { deviceBytes: new Total(), pinnedBytes: new Total(), liveResources: new Total() }

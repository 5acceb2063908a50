import type { Output } from "../../native/nvrtc/protocol.js"

const ENTRY_OVERHEAD = 1024

const sizeOf = (output: Output) => ENTRY_OVERHEAD + output.bytes.length + 2 * output.log.length

/** The most recently used outputs, up to a total size. */
export class MemoryCache {
  /** Least recently used first. */
  private readonly outputs = new Map<string, Output>()
  private bytes = 0

  constructor(private readonly maxBytes: number) {}

  get(key: string): Output | undefined {
    const output = this.outputs.get(key)
    if (output !== undefined) this.set(key, output)
    return output
  }

  set(key: string, output: Output): void {
    if (sizeOf(output) > this.maxBytes) return
    this.delete(key)
    this.outputs.set(key, output)
    this.bytes += sizeOf(output)
    for (const oldest of this.outputs.keys()) {
      if (this.bytes <= this.maxBytes) break
      this.delete(oldest)
    }
  }

  private delete(key: string): void {
    const output = this.outputs.get(key)
    if (output !== undefined) this.bytes -= sizeOf(output)
    this.outputs.delete(key)
  }
}

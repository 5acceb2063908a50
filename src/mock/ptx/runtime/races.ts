/** Finds accesses to one block's shared memory that no barrier or warp-wide instruction puts in order. */
import type { KernelFault } from "../types.js"
import type { Region } from "./region.js"
import type { Access } from "./site.js"
import type { Thread } from "./thread.js"

interface Visit {
  readonly thread: number
  readonly name: string
  readonly time: number
  readonly access: Access
}

/** For each byte: its last write, and two of the reads since. */
const SLOTS = 3

export class RaceDetector {
  private time = 0
  private readonly history = new Map<Region, Array<Visit | undefined>>()
  /** For each warp, the time up to which it is ordered after each other warp. */
  private readonly byWarp: ReadonlyArray<Float64Array>
  /** For each thread, the time up to which it is ordered after each lane of its warp. */
  private readonly byLane: ReadonlyArray<Float64Array>
  /** A write that follows another with nothing between them. It is harmless if it stores the same value. */
  private overwrite:
    { readonly bytes: Uint8Array; readonly before: Uint8Array; readonly fault: KernelFault } | undefined

  constructor(warps: number) {
    this.byWarp = Array.from({ length: warps }, () => new Float64Array(warps))
    this.byLane = Array.from({ length: warps * 32 }, () => new Float64Array(32))
  }

  reset(): void {
    this.history.clear()
  }

  orderWarps(warps: ReadonlyArray<number>): void {
    this.join(this.byWarp, 0, warps)
  }

  orderLanes(warp: number, lanes: ReadonlyArray<number>): void {
    this.join(this.byLane, warp * 32, lanes)
  }

  /** Called just before the access is made. */
  record(thread: Thread, region: Region, offset: number, access: Access): void {
    this.settle()
    let history = this.history.get(region)
    if (history === undefined) this.history.set(region, (history = Array.from({ length: region.size * SLOTS })))
    const visit: Visit = { thread: thread.index, name: thread.name, time: this.time, access }
    for (let at = offset * SLOTS; at < (offset + access.bytes) * SLOTS; at += SLOTS) {
      const write = this.unordered(thread, history[at])
      const read = this.unordered(thread, history[at + 1]) ?? this.unordered(thread, history[at + 2])
      if (access.action === "read") {
        if (write !== undefined) throw this.fault(thread, access, write)
        // Keep one reader from another warp if there is one, since a warp's own lanes are ordered sooner.
        const kept = this.unordered(thread, history[at + 1])
        history[kept !== undefined && kept.thread >> 5 !== thread.index >> 5 ? at + 2 : at + 1] = visit
        if (kept !== undefined && history[at + 1] === visit) history[at + 2] = kept
        continue
      }
      if (read !== undefined) throw this.fault(thread, access, read)
      if (write !== undefined && this.overwrite === undefined) {
        const bytes = region.u8.subarray(offset, offset + access.bytes)
        this.overwrite = { bytes, before: bytes.slice(), fault: this.fault(thread, access, write) }
      }
      history[at] = visit
    }
  }

  /** Judges the last write, now that it has been made. */
  settle(): void {
    const { overwrite } = this
    this.overwrite = undefined
    if (overwrite?.before.some((byte, at) => byte !== overwrite.bytes[at])) throw overwrite.fault
  }

  private unordered(thread: Thread, visit: Visit | undefined): Visit | undefined {
    if (visit === undefined || visit.thread === thread.index) return undefined
    const warp = thread.index >> 5
    if (visit.time < this.byWarp[warp]![visit.thread >> 5]!) return undefined
    return visit.thread >> 5 === warp && visit.time < this.byLane[thread.index]![visit.thread & 31]! ? undefined : visit
  }

  private join(clocks: ReadonlyArray<Float64Array>, first: number, members: ReadonlyArray<number>): void {
    const merged = new Float64Array(clocks[first]!.length)
    for (const member of members) {
      const clock = clocks[first + member]!
      for (let at = 0; at < merged.length; at++) merged[at] = Math.max(merged[at]!, clock[at]!)
    }
    this.time++
    for (const member of members) merged[member] = this.time
    for (const member of members) clocks[first + member]!.set(merged)
  }

  private fault(thread: Thread, access: Access, earlier: Visit): KernelFault {
    const { action, position } = earlier.access
    const source = position.source === undefined ? "" : ` (${position.source.file}:${position.source.line})`
    return thread.describeFault(
      "race",
      `This ${access.action} of shared memory races with a ${action} by ${earlier.name} at PTX line ${position.line}${source}. ` +
        "Put __syncthreads() or __syncwarp() between them",
      access.position
    )
  }
}

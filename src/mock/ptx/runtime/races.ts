/** Finds accesses to one block's shared memory that no barrier, warp-wide instruction or fence puts in order. */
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

/** For each byte: its last write, two of its reads, and two of its atomic updates. */
const SLOTS = 5
const [READS, ATOMICS] = [1, 3]

const raise = (clock: Float64Array, to: Float64Array): void => {
  for (let at = 0; at < clock.length; at++) clock[at] = Math.max(clock[at]!, to[at]!)
}

export class RaceDetector {
  private time = 0
  private readonly history = new Map<Region, Array<Visit | undefined>>()
  /** For each warp, the time up to which it is ordered after each other warp. */
  private readonly byWarp: ReadonlyArray<Float64Array>
  /** For each thread, the time up to which it is ordered after each lane of its warp. */
  private readonly byLane: ReadonlyArray<Float64Array>
  /** For each warp, the time of its last fence. Any thread that polls afterwards is taken to be ordered after it. */
  private readonly published: Float64Array
  /** A write that follows another with nothing between them. It is harmless if it stores the same value. */
  private overwrite:
    { readonly bytes: Uint8Array; readonly before: Uint8Array; readonly fault: KernelFault } | undefined

  constructor(warps: number) {
    this.byWarp = Array.from({ length: warps }, () => new Float64Array(warps))
    this.published = new Float64Array(warps)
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

  release({ warp }: Thread): void {
    raise(this.published, this.byWarp[warp.index]!)
    this.published[warp.index] = ++this.time
  }

  acquire({ warp }: Thread): void {
    raise(this.byWarp[warp.index]!, this.published)
  }

  /** Called just before the access is made. */
  record(thread: Thread, region: Region, offset: number, access: Access): void {
    this.settle()
    let history = this.history.get(region)
    if (history === undefined) this.history.set(region, (history = Array<Visit | undefined>(region.size * SLOTS)))
    const visit: Visit = { thread: thread.index, name: thread.name, time: this.time, access }
    for (let at = offset * SLOTS; at < (offset + access.bytes) * SLOTS; at += SLOTS) {
      const write = this.unordered(thread, history[at])
      const [read, atomic] = [READS, ATOMICS].map(
        (slot) => this.unordered(thread, history[at + slot]) ?? this.unordered(thread, history[at + slot + 1])
      )
      const isRead = access.action === "read"
      const conflict = access.action === "write" ? (read ?? atomic) : (write ?? (isRead ? atomic : read))
      if (conflict !== undefined) throw this.fault(thread, access, conflict)
      if (access.action !== "write") {
        this.keep(thread, history, at + (isRead ? READS : ATOMICS), visit)
        continue
      }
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

  /** Of the earlier visitors it keeps one from another warp if it can, since a warp's own lanes are ordered sooner. */
  private keep(thread: Thread, history: Array<Visit | undefined>, slot: number, visit: Visit): void {
    const [latest, other] = [this.unordered(thread, history[slot]), this.unordered(thread, history[slot + 1])]
    history[slot + 1] = other !== undefined && other.thread >> 5 !== thread.index >> 5 ? other : (latest ?? other)
    history[slot] = visit
  }

  private unordered(thread: Thread, visit: Visit | undefined): Visit | undefined {
    if (visit === undefined || visit.thread === thread.index) return undefined
    const warp = thread.index >> 5
    if (visit.time < this.byWarp[warp]![visit.thread >> 5]!) return undefined
    return visit.thread >> 5 === warp && visit.time < this.byLane[thread.index]![visit.thread & 31]! ? undefined : visit
  }

  private join(clocks: ReadonlyArray<Float64Array>, first: number, members: ReadonlyArray<number>): void {
    const merged = new Float64Array(clocks[first]!.length)
    for (const member of members) raise(merged, clocks[first + member]!)
    this.time++
    for (const member of members) merged[member] = this.time
    for (const member of members) clocks[first + member]!.set(merged)
  }

  private fault(thread: Thread, access: Access, earlier: Visit): KernelFault {
    const { action, position } = earlier.access
    const source = position.source === undefined ? "" : ` (${position.source.file}:${position.source.line})`
    const barrier = earlier.thread >> 5 === thread.index >> 5 ? "__syncthreads() or __syncwarp()" : "__syncthreads()"
    return thread.describeFault(
      "race",
      `This ${access.action} of shared memory races with the ${action} by ${earlier.name} at PTX line ${position.line}${source}. ` +
        `Put ${barrier} between them`,
      access.position
    )
  }
}

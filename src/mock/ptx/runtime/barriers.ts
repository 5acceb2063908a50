/**
 * The sixteen barriers of a block. As on a GPU they count whole warps, and do not wait for threads that have exited.
 * A waiting thread holds the barrier's number in `a`, the thread count (0 for all) in `b`, its predicate in `c`, and
 * in `flag` whether it waits or only arrives.
 */
import type { Block } from "./block.js"
import type { Thread } from "./thread.js"
import { lowestLane, type Warp } from "./warp.js"

class Barrier {
  arrived: Array<Warp> = []
  waiting: Array<Warp> = []
  count = 0
  threads = 0
  votes = 0
}

export class Barriers {
  private barriers: Array<Barrier | undefined> = []
  private liveWarps = 0

  constructor(private readonly block: Block) {}

  reset(): void {
    this.barriers = []
    this.liveWarps = this.block.warps.length
  }

  warpExited(): void {
    this.liveWarps--
    for (let id = 0; id < this.barriers.length; id++) this.tryRelease(id)
  }

  /** Called once every live lane of the warp is at a barrier. */
  arrive(warp: Warp): void {
    const first = warp.lanes[lowestLane(warp.live)]!
    const id = first.a
    if (id >>> 0 > 15 || first.b % 32 !== 0) {
      first.fault("deadlock", "A barrier needs a number from 0 to 15, and a multiple of 32 threads", first.position)
    }
    const barrier = (this.barriers[id] ??= new Barrier())
    for (let rest = warp.live; rest !== 0; rest &= rest - 1) {
      const lane = warp.lanes[lowestLane(rest)]!
      if (lane.a !== id) {
        lane.fault(
          "deadlock",
          `It waits at barrier ${lane.a}, but ${first.name} of its warp is at barrier ${id}`,
          lane.position
        )
      }
      barrier.threads++
      barrier.votes += lane.c
    }
    barrier.count = first.b
    barrier.arrived.push(warp)
    if (first.flag === 1) barrier.waiting.push(warp)
    else this.wake(warp, barrier)
    this.tryRelease(id)
  }

  explain(thread: Thread): string {
    const absent = this.block.threads.find(
      ({ a, lane, warp }) => (warp.live & (1 << lane)) !== 0 && ((warp.atBarrier & (1 << lane)) === 0 || a !== thread.a)
    )
    const why =
      absent === undefined
        ? `it expects ${thread.b} threads, and no more can arrive`
        : `${absent.name} waits at PTX line ${absent.position.line}`
    return `Barrier ${thread.a} can never complete: ${why}`
  }

  private tryRelease(id: number): void {
    const barrier = this.barriers[id]
    if (barrier === undefined || barrier.arrived.length < (barrier.count === 0 ? this.liveWarps : barrier.count / 32))
      return
    this.barriers[id] = undefined
    this.block.races?.orderWarps(barrier.arrived.map(({ index }) => index))
    for (const warp of barrier.waiting) this.wake(warp, barrier)
  }

  /** Gives each lane the number of true predicates in `result`, and in `flag` whether all were true. */
  private wake(warp: Warp, { threads, votes }: Barrier): void {
    for (const lane of warp.lanes) {
      lane.result = votes
      lane.flag = votes === threads ? 1 : 0
    }
    warp.atBarrier = 0
    warp.wake(warp.live)
  }
}

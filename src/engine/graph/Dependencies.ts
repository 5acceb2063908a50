/**
 * Finds the edges of a parallel graph. A node follows the last one that wrote any byte that it touches. If it writes, it
 * also follows those that have read such a byte since.
 */
import type { Step } from "./Recording.js"

/**
 * Exact edges can number the square of the nodes, as when each of many reads covers each of many written slices. Past this
 * many, one node is made to stand between the two groups. That only ever adds order.
 */
const MAX_FAN = 64

/** The nodes that used something last. */
interface Users {
  writer: number | undefined
  readers: Array<number>
}

/** A run of addresses that all have the same users. It ends where the next one starts. */
interface Segment extends Users {
  readonly start: number
}

const use = (users: Users, node: number, writes: boolean, parents: Set<number>): void => {
  // Readers follow the writer already, so a write that follows them needs no edge to it.
  if (writes && users.readers.some((reader) => reader !== node)) for (const reader of users.readers) parents.add(reader)
  else if (users.writer !== undefined) parents.add(users.writer)
  if (!writes) return void users.readers.push(node)
  users.writer = node
  users.readers = []
}

export class Dependencies {
  /** In rising order. Device and page-locked memory share one address space, so two names for the same bytes meet here. */
  private readonly segments: Array<Segment> = [{ start: 0, writer: undefined, readers: [] }]
  /** The users of what has no addresses: a module, or the `sequence` of some steps. */
  private readonly usersByObject = new Map<object, Users>()

  /** Notes the next node, and gives the nodes that it must follow. */
  add(node: number, { command, sequence }: Step): Array<number> {
    const parents = new Set<number>()
    if (sequence !== undefined) use(this.usersOf(sequence), node, true, parents)
    for (const { extent, resource, writes } of command.accesses) {
      if (extent === undefined) use(this.usersOf(resource), node, writes, parents)
      else if (extent.byteLength > 0) this.useRange(extent.raw, extent.byteLength, node, writes, parents)
    }
    parents.delete(node)
    return Array.from(parents).sort((first, second) => first - second)
  }

  private usersOf(object: object): Users {
    const users = this.usersByObject.get(object) ?? { writer: undefined, readers: [] }
    this.usersByObject.set(object, users)
    return users
  }

  private useRange(address: number, bytes: number, node: number, writes: boolean, parents: Set<number>): void {
    const { segments } = this
    this.splitAt(address)
    this.splitAt(address + bytes)
    const first = this.indexOf(address)
    const touched = segments.slice(first, this.indexOf(address + bytes - 1) + 1)
    const countsAsWrite = writes || touched.length > MAX_FAN
    for (const segment of touched) use(segment, node, countsAsWrite, parents)
    // After a write they all have the same users, so the first can stand for them.
    if (countsAsWrite) segments.splice(first + 1, touched.length - 1)
  }

  /** The index of the segment that holds the address. */
  private indexOf(address: number): number {
    const { segments } = this
    let [low, high] = [0, segments.length]
    while (high - low > 1) {
      const middle = (low + high) >> 1
      if ((segments[middle] as Segment).start <= address) low = middle
      else high = middle
    }
    return low
  }

  /** Makes a segment start at the address. One with many readers stays whole, so work on a part counts for all of it. */
  private splitAt(address: number): void {
    const index = this.indexOf(address)
    const { readers, start, writer } = this.segments[index] as Segment
    if (start === address || readers.length > MAX_FAN) return
    this.segments.splice(index + 1, 0, { start: address, writer, readers: readers.slice() })
  }
}

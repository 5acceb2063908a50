/**
 * Finds the edges of a parallel graph. A node follows the last one that wrote any byte that it touches. If it writes, it
 * also follows those that have read such a byte since.
 */
import type { Step } from "./Recording.js"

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
  /** Modules and chains, which have no addresses. */
  private readonly wholes = new Map<object, Users>()

  /** Notes the next node, and gives the nodes that it must follow. */
  add(node: number, { chain, command }: Step): Array<number> {
    const parents = new Set<number>()
    if (chain !== undefined) use(this.usersOf(chain), node, true, parents)
    for (const { extent, resource, writes } of command.accesses) {
      const touched = extent === undefined ? [this.usersOf(resource)] : this.segmentsIn(extent.raw, extent.byteLength)
      for (const users of touched) use(users, node, writes, parents)
    }
    parents.delete(node)
    return Array.from(parents).sort((first, second) => first - second)
  }

  private usersOf(whole: object): Users {
    const users = this.wholes.get(whole) ?? { writer: undefined, readers: [] }
    this.wholes.set(whole, users)
    return users
  }

  private segmentsIn(address: number, bytes: number): Array<Segment> {
    const first = this.splitAt(address)
    return this.segments.slice(first, this.splitAt(address + bytes))
  }

  /** Makes a segment start at the address, and gives its index. */
  private splitAt(address: number): number {
    const { segments } = this
    let [low, high] = [0, segments.length]
    while (high - low > 1) {
      const middle = (low + high) >> 1
      if ((segments[middle] as Segment).start <= address) low = middle
      else high = middle
    }
    const { readers, start, writer } = segments[low] as Segment
    if (start === address) return low
    segments.splice(low + 1, 0, { start: address, writer, readers: readers.slice() })
    return low + 1
  }
}

/** Compares the nodes of a graph with those that an update would give it. */
import { areSameCopy, areSameFill } from "../memory/shapes.js"
import type { Node } from "./nodes.js"

const haveSameParents = ({ parents }: Node, next: Node): boolean =>
  parents.length === next.parents.length && parents.every((parent, index) => parent === next.parents[index])

/**
 * Whether the driver can be trusted to change the one into the other. It reports success but keeps the old cluster size,
 * which a launch or its kernel may have chosen.
 */
const canBecome = ({ work }: Node, { work: next }: Node): boolean =>
  work.kind === "kernel" && next.kind === "kernel" ? work.hasSameClusters(next) : work.kind === next.kind

/** A new buffer can have a released one's address, but the node must be told of the new memory. */
const useSameResources = ({ command }: Node, next: Node): boolean => {
  const { accesses } = next.command
  if (accesses === command.accesses) return true
  return (
    command.accesses.length === accesses.length &&
    command.accesses.every(({ resource }, index) => resource === accesses[index]?.resource)
  )
}

const doSameWork = ({ work }: Node, { work: next }: Node): boolean => {
  if (work.kind === "kernel") return next.kind === "kernel" && work.block.hasSameValues(next.block)
  if (work.kind === "copy") return next.kind === "copy" && areSameCopy(work.shape, next.shape)
  return next.kind === "fill" && areSameFill(work.shape, next.shape)
}

/** The indexes of the nodes that differ. It gives nothing if the graph must be built anew. */
export const changedNodes = (old: ReadonlyArray<Node>, next: ReadonlyArray<Node>): Array<number> | undefined => {
  if (old.length !== next.length) return undefined
  const changed: Array<number> = []
  for (let index = 0; index < old.length; index++) {
    const before = old[index] as Node
    const after = next[index] as Node
    if (!canBecome(before, after) || !haveSameParents(before, after)) return undefined
    if (!doSameWork(before, after) || !useSameResources(before, after)) changed.push(index)
  }
  return changed
}

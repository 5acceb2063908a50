/** How many places a graph's launch takes in the driver's queue. The shares are measured, and rounded up. */
import { PreparedImpl } from "../code/PreparedLaunch.js"
import { ARGUMENT_BYTES_PER_PLACE } from "../stream/QueueLimit.js"
import type { Node, Plan } from "./nodes.js"

/** The first launch sends each node to the device through the queue, and the first after an update a little of each. */
const placesPerNode = { new: 1 / 3, updated: 1 / 64 }

/** Nothing is known of other native code's work, so each piece counts as this many copies. */
const FOREIGN_COPIES = 2

/** How many lines the nodes fall into, if each continues the line of a parent that no other has continued. */
const countBranches = (nodes: ReadonlyArray<Node>): number => {
  const isContinued = new Uint8Array(nodes.length)
  const canContinue = (index: number) => isContinued[index] === 0
  let branches = 0
  for (const { parents } of nodes) {
    const parent = parents.find(canContinue)
    if (parent === undefined) branches++
    else isContinued[parent] = 1
  }
  return branches
}

const countCopies = (works: ReadonlyArray<{ readonly kind: string }>): number =>
  works.reduce((count, { kind }) => count + (kind === "copy" ? 1 : 0), 0)

/** A replay takes at most one place for each branch, and one more for each copy. */
export const replayWeight = ({ nodes, steps }: Plan): number => {
  if (nodes !== undefined) return Math.max(1, countBranches(nodes)) + countCopies(nodes.map(({ work }) => work))
  const copiesIn = steps.map(({ command }) => (command.toNodes ? countCopies(command.toNodes()) : FOREIGN_COPIES))
  return copiesIn.reduce((sum, copies) => sum + copies, 1)
}

/** What the next launch takes besides. */
export const uploadWeight = ({ steps }: Plan, state: keyof typeof placesPerNode): number => {
  let argumentBytes = 0
  for (const { command } of steps) if (command instanceof PreparedImpl) argumentBytes += command.kernel.argumentBytes
  return Math.ceil(steps.length * placesPerNode[state] + argumentBytes / ARGUMENT_BYTES_PER_PLACE)
}

/** A graph as plain data: what each node does, and which nodes it follows. */
import type { PreparedImpl } from "../code/PreparedLaunch.js"
import type { CopyShape, FillShape } from "../memory/shapes.js"
import type { Command } from "../stream/Command.js"
import { Dependencies } from "./Dependencies.js"
import type { Step } from "./Recording.js"

export type NodeWork =
  | PreparedImpl
  | { readonly kind: "copy"; readonly shape: CopyShape }
  | { readonly kind: "fill"; readonly shape: FillShape }

export class Node {
  constructor(
    readonly work: NodeWork,
    /** The command that it is all or part of. */
    readonly command: Command,
    /** The indexes of the earlier nodes that it waits for, in rising order. */
    readonly parents: ReadonlyArray<number>
  ) {}
}

export interface Plan {
  readonly steps: ReadonlyArray<Step>
  /** Undefined if some step is other native code's. The steps are then captured, in one line. */
  readonly nodes: ReadonlyArray<Node> | undefined
}

/** Whether each step uses just what the one in its place did. It goes by identity, so it may say no though they do. */
export const haveSameAccesses = (old: ReadonlyArray<Step>, next: ReadonlyArray<Step>): boolean =>
  old.length === next.length &&
  old.every(({ chain, command }, index) => {
    const step = next[index] as Step
    return step.command.accesses === command.accesses && step.chain === chain
  })

const nodesOf = (steps: ReadonlyArray<Step>, parentsOf: (index: number, step: Step) => ReadonlyArray<number>) => {
  const nodes: Array<Node> = []
  for (const step of steps) {
    const { command } = step
    if (command.toNodes === undefined) return undefined
    for (const work of command.toNodes()) nodes.push(new Node(work, command, parentsOf(nodes.length, step)))
  }
  return nodes
}

/** The edges of a `previous` plan are kept if the steps use the same memory. */
export const planOf = (steps: ReadonlyArray<Step>, parallel: boolean, previous?: Plan): Plan => {
  const known = previous?.nodes
  if (known !== undefined && haveSameAccesses(previous?.steps ?? [], steps)) {
    return { steps, nodes: nodesOf(steps, (index) => (known[index] as Node).parents) }
  }
  if (!parallel) return { steps, nodes: nodesOf(steps, (index) => (index === 0 ? [] : [index - 1])) }
  const dependencies = new Dependencies()
  return { steps, nodes: nodesOf(steps, (index, step) => dependencies.add(index, step)) }
}

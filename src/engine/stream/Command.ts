/** Work for a stream, with the resources that it uses. */
import type { ContextImpl } from "../context/Context.js"
import type { NodeWork } from "../graph/nodes.js"
import type { Scratch } from "../memory/scratch.js"
import type { Resource } from "../Resource.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { Prerequisites } from "./Prerequisites.js"
import type { StreamImpl } from "./Stream.js"

export interface Access {
  /** Is kept alive, and ordered, until the work is done. */
  readonly resource: Resource
  readonly writes: boolean
  /** The addresses that it touches. Without this it touches the whole resource. */
  readonly extent?: { readonly raw: number; readonly byteLength: number } | undefined
  /** Whether it overwrites the whole resource without reading it. */
  readonly replaces?: boolean
  /** The name that `check` gives the resource in its error. */
  readonly argument?: string | undefined
  /** Throws unless the resource can be used now. */
  readonly check: () => void
  /** For a resource of another context: throws unless the work can still reach it. */
  readonly checkPeerAccess?: (() => void) | undefined
}

/** Checked work that can be queued any number of times. */
export interface Command {
  readonly context: ContextImpl
  readonly accesses: ReadonlyArray<Access>
  /** How many places it takes in the driver's queue, if more than one. */
  readonly weight?: number
  issue(stream: StreamImpl): void
  /** Takes the place of `issue` when the queue has no room for the work, so that the call may block. It does not count the work. */
  issueSlowly?(stream: StreamImpl): Task<void>
  /** Whether the call may block even if the queue has room, so that `issueSlowly` must make it. */
  readonly mayBlock?: boolean
  /** For work that needs device memory of its own. What is queued is the command that this makes from that memory. */
  readonly scratch?: Scratch
  /** The form that a graph holds, where that differs. It throws if a graph cannot hold the work. */
  forGraph?(): Command
  /** The work as a graph's nodes. Other native code's work has none, and can only be captured. */
  toNodes?(): ReadonlyArray<NodeWork>
}

type Uses = Pick<Command, "accesses">

export const assertUsable = ({ accesses, context }: Pick<Command, "accesses" | "context">): void => {
  for (let index = 0; index < accesses.length; index++) {
    const access = accesses[index] as Access
    access.check()
    access.checkPeerAccess?.()
  }
  context.assertLive()
}

/** Whether no other operation has a claim that the command must wait for. */
export const isUnclaimed = ({ accesses }: Command): boolean => {
  for (let index = 0; index < accesses.length; index++) {
    const { resource, writes } = accesses[index] as Access
    if (!resource.usage.isUnclaimed(writes)) return false
  }
  return true
}

/** The work of other contexts that the command's results will depend on, if there is any. */
const prerequisitesOf = ({ accesses }: Uses, { core }: StreamImpl): Prerequisites | undefined => {
  let all: Prerequisites | undefined
  for (let index = 0; index < accesses.length; index++) {
    const { replaces, resource } = accesses[index] as Access
    if (replaces === true || resource.usage.isSettledFor(core)) continue
    all = resource.usage.addPrerequisitesTo(all ?? new Prerequisites(), core)
  }
  return all?.isEmpty === true ? undefined : all
}

/** Makes the stream wait for the work that the command must follow. */
export const orderBefore = (stream: StreamImpl, { accesses }: Uses): void => {
  for (let index = 0; index < accesses.length; index++) {
    const { resource, writes } = accesses[index] as Access
    resource.usage.before(stream, writes)
  }
}

/** Notes that the work just queued on the stream is this command's. */
export const noteQueued = (stream: StreamImpl, command: Uses): void => {
  const { accesses } = command
  const prerequisites = prerequisitesOf(command, stream)
  if (prerequisites !== undefined) stream.prerequisites.addAll(prerequisites)
  for (let index = 0; index < accesses.length; index++) {
    const { resource, writes } = accesses[index] as Access
    resource.usage.after(stream, writes)
    if (!writes) continue
    resource.usage.prerequisites = prerequisites && new Prerequisites().addAll(prerequisites)
    if (prerequisites !== undefined) stream.core.hostResults.noteWrite(resource, stream)
  }
}

/** Queues a command behind the work that it depends on. The stream has just admitted it, and no claim is in its way. */
export const issue = (stream: StreamImpl, command: Command): void => {
  assertUsable(command)
  orderBefore(stream, command)
  const before = stream.progress.submitted
  try {
    command.issue(stream)
  } finally {
    // A command of several calls can fail after the first, and what it did queue still uses the resources.
    if (stream.progress.submitted > before) noteQueued(stream, command)
  }
}

/** As `issue`, for a command whose call may block. The call goes on even if the waiting task is cancelled. */
export const issueOnDriverThread = (stream: StreamImpl, command: Command, call: Task<void>): Task<void> => {
  assertUsable(command)
  orderBefore(stream, command)
  // It is counted first, so that a release during the call waits for the work.
  stream.progress.count(command.weight)
  stream.core.queueLimit.addUnreserved(stream)
  noteQueued(stream, command)
  return stream.core.jobs.add(new Job(call)).join()
}

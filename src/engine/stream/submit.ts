/** Sends commands where their route leads: into a capture, or onto a stream once it admits them. */
import { Step } from "../graph/Recording.js"
import type { Task } from "../scheduling/task.js"
import { type Access, assertUsable, type Command, issue, issueOnDriverThread, isUnclaimed } from "./Command.js"
import { admittedStream, directStreamFor, recordingOf, type Route } from "./Route.js"
import type { StreamImpl } from "./Stream.js"
import type { Usage } from "./Usage.js"

type Claim = readonly [usage: Usage, writes: boolean]

/** One claim for each resource, in the order in which they must be taken. */
const claimsOf = (accesses: ReadonlyArray<Access>): Array<Claim> => {
  const claims = new Map<Usage, boolean>()
  for (const { resource, writes } of accesses) claims.set(resource.usage, writes || claims.get(resource.usage) === true)
  return Array.from(claims).sort(([first], [second]) => first.rank - second.rank)
}

/** Runs a task while no other operation can queue work that conflicts with these accesses. */
export function* whileClaimed<A>(accesses: ReadonlyArray<Access>, task: Task<A>): Task<A> {
  const held: Array<Claim> = []
  try {
    for (const [usage, writes] of claimsOf(accesses)) {
      yield* usage.claim(writes)
      held.push([usage, writes])
    }
    return yield* task
  } finally {
    for (const [usage, writes] of held) usage.releaseClaim(writes)
  }
}

/** Runs `queue` at a moment when the route's stream admits the command and no other operation's claim is in its way. */
function* whenAdmitted<A>(route: Route | undefined, command: Command, queue: (stream: StreamImpl) => A): Task<A> {
  const { core } = command.context
  assertUsable(command)
  const stream = yield* admittedStream(route, core, command.weight)
  if (isUnclaimed(command)) return queue(stream)

  // An update during the waits gives a graph other resources, which must then be claimed instead.
  function* queueIfUnchanged(claimed: ReadonlyArray<Access>): Task<{ readonly result: A } | undefined> {
    const admitted = yield* admittedStream(route, core, command.weight)
    return command.accesses === claimed ? { result: queue(admitted) } : undefined
  }
  for (;;) {
    const queued = yield* whileClaimed(command.accesses, queueIfUnchanged(command.accesses))
    if (queued !== undefined) return queued.result
  }
}

/** Queues a copy or a fill, and gives the stream that took it. */
export const submitToStream = (route: Route | undefined, command: Command): Task<StreamImpl> =>
  whenAdmitted(route, command, (stream) => {
    issue(stream, command)
    stream.admission.markBeforeNextLaunchIfShared()
    return stream
  })

/** Records or queues a copy or a fill. */
export function* submit(route: Route | undefined, command: Command): Task<void> {
  if (recordingOf(route)?.checkOverdue() === true) yield* command.context.core.pacer.yieldIfOverdue()
  const recording = recordingOf(route)
  if (recording === undefined) yield* submitToStream(route, command)
  else recording.add(command)
}

const tryQueueNow = (route: Route | undefined, command: Command): boolean => {
  const stream = directStreamFor(route, command.context.core)
  if (stream === undefined || command.mayBlock === true || !isUnclaimed(command)) return false
  if (!stream.admission.tryAdmitLaunch(command.weight ?? 1)) return false
  issue(stream, command)
  return true
}

/** Records or queues launches for as long as none has to wait, and gives how many that was. */
export const submitLaunchesNow = (route: Route | undefined, commands: ReadonlyArray<Command>): number => {
  const recording = recordingOf(route)
  if (recording !== undefined) {
    recording.addAll(commands.map((command) => new Step(command)))
    return commands.length
  }
  for (let index = 0; index < commands.length; index++) {
    if (!tryQueueNow(route, commands[index] as Command)) return index
  }
  return commands.length
}

/** Queues a launch that has just been admitted. If that takes the driver thread, it gives the wait for that. */
export const launchAdmitted = (stream: StreamImpl, command: Command): Task<void> | undefined => {
  const { admission } = stream
  if (command.issueSlowly !== undefined && (command.mayBlock === true || !admission.tryReserve(command.weight ?? 1))) {
    return issueOnDriverThread(stream, command, command.issueSlowly(stream))
  }
  admission.startRunOfLaunches()
  issue(stream, command)
  return undefined
}

/** Queues the launches that `submitLaunchesNow` left. */
export function* submitLaunchesLater(route: Route | undefined, commands: ReadonlyArray<Command>): Task<void> {
  for (const command of commands) {
    if (tryQueueNow(route, command)) continue
    const slowCall = yield* whenAdmitted(route, command, (stream) => launchAdmitted(stream, command))
    if (slowCall !== undefined) yield* slowCall
  }
}

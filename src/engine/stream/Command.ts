/** Work for a stream, and where a fiber's work goes: to a stream, or into the graph that it is capturing. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { type ResourceError, UnsupportedOperation } from "../../errors/CudaError.js"
import { type Caller, failure, run } from "../../resources/internal/bridge.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import type { Resource } from "../Resource.js"
import type { StreamImpl } from "./Stream.js"
import type { Task } from "../scheduling/task.js"

export interface Access {
  /** Is kept alive, and ordered, until the work is done. */
  readonly resource: Resource
  readonly writes: boolean
  /** The context that it was reached through. */
  readonly context: ContextImpl
  /** Anything more that must hold when the work is queued. */
  readonly check?: () => void
}

/** Checked work that can be queued any number of times. */
export interface Command {
  readonly context: ContextImpl
  readonly accesses: ReadonlyArray<Access>
  issue(stream: StreamImpl): void
}

/** Collects the commands of a capture. */
export interface Recording {
  readonly core: Core
  readonly commands: Array<Command>
  open: boolean
}

/** The enclosing `CudaStream.use` and `CudaGraph.capture` calls, innermost first. */
export interface Route {
  readonly stream: StreamImpl | undefined
  readonly recording: Recording | undefined
  readonly outer: Route | undefined
}

export const RouteTag = Context.GenericTag<Route>("effect-cuda/Route")

const routeKey = RouteTag.key

export const routeOf = (caller: Caller): Route | undefined =>
  caller.currentContext.unsafeMap.get(routeKey) as Route | undefined

/** The innermost stream of this context, or else its own. */
export const streamFor = (route: Route | undefined, core: Core): StreamImpl => {
  for (let at = route; at !== undefined; at = at.outer) {
    const { stream } = at
    if (stream?.core === core && (stream.ended === undefined || !stream.transient)) return stream
  }
  return core.stream
}

/** A fiber that was forked inside a capture can outlive it, and then works as usual. */
export const recordingOf = (route: Route | undefined): Recording | undefined =>
  route?.recording?.open === true ? route.recording : undefined

/** For operations that wait for the GPU or touch the host, which a graph cannot do. */
export const refuseInCapture = (caller: Caller, operation: string): void => {
  if (recordingOf(routeOf(caller)) === undefined) return
  throw new UnsupportedOperation({
    message:
      `${operation} cannot be part of a graph: captured work does not run until the graph is launched. ` +
      "Do it before or after the capture. To move data inside one, use `DeviceBuffer.copy` with a PinnedBuffer."
  })
}

export const assertUsable = ({ accesses, context }: Command): void => {
  for (let index = 0; index < accesses.length; index++) {
    const access = accesses[index] as Access
    if (access.resource.ended !== undefined) access.resource.assertLive()
    if (access.context !== context) access.context.assertLive()
    access.check?.()
  }
  context.assertLive()
}

/** Queues a command behind the work that it depends on. The stream has just admitted it. */
export const issue = (stream: StreamImpl, command: Command): void => {
  assertUsable(command)
  const { accesses } = command
  for (let index = 0; index < accesses.length; index++) {
    const { resource, writes } = accesses[index] as Access
    resource.usage.before(stream, writes)
  }
  const before = stream.submitted
  try {
    command.issue(stream)
  } finally {
    // A command of several calls can fail after the first.
    for (let index = 0; index < accesses.length && stream.submitted > before; index++) {
      const { resource, writes } = accesses[index] as Access
      resource.usage.after(stream, writes)
    }
  }
}

/** Adds commands to the fiber's capture, if it has one. */
export const record = (route: Route | undefined, commands: ReadonlyArray<Command>): boolean => {
  const recording = recordingOf(route)
  if (recording === undefined) return false
  for (const command of commands) {
    assertUsable(command)
    if (command.context.core === recording.core) continue
    throw new UnsupportedOperation({
      message: "A graph holds the work of one context. Move work on other contexts out of the capture."
    })
  }
  for (const command of commands) recording.commands.push(command)
  return true
}

function* issueRest(route: Route | undefined, commands: ReadonlyArray<Command>): Task<void> {
  for (const command of commands) {
    const stream = streamFor(route, command.context.core)
    if (!stream.admitsLaunch()) yield* stream.admitLaunch()
    issue(stream, command)
  }
}

/** Records or queues launches. It stays one effect primitive for as long as none has to wait. */
export const submitLaunches = (
  check: (route: Route | undefined) => ReadonlyArray<Command>
): Effect.Effect<void, ResourceError> =>
  Effect.withFiberRuntime((fiber) => {
    try {
      const route = routeOf(fiber)
      const commands = check(route)
      if (record(route, commands)) return Exit.void
      for (let index = 0; index < commands.length; index++) {
        const command = commands[index] as Command
        const stream = streamFor(route, command.context.core)
        if (!stream.admitsLaunch()) return run(() => issueRest(route, commands.slice(index)))
        issue(stream, command)
      }
      return Exit.void
    } catch (thrown) {
      return failure(thrown)
    }
  })

/** Records or queues a copy or a fill. */
export function* submit(caller: Caller, command: Command): Task<void> {
  const route = routeOf(caller)
  if (record(route, [command])) return
  assertUsable(command)
  const stream = streamFor(route, command.context.core)
  yield* stream.admit()
  issue(stream, command)
  stream.suggestMark()
}

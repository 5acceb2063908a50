/** Sends commands where their route leads: into a capture, or onto a stream once it admits them. */
import type { Task } from "../scheduling/task.js"
import { assertUsable, type Command, issue } from "./Command.js"
import { recordingOf, type Route, streamFor } from "./Route.js"

/** Records or queues a copy or a fill. */
export function* submit(route: Route | undefined, command: Command): Task<void> {
  const recording = recordingOf(route)
  if (recording !== undefined) return recording.add([command])
  assertUsable(command)
  const stream = streamFor(route, command.context.core)
  yield* stream.admission.admit()
  issue(stream, command)
  stream.admission.markBeforeNextLaunchIfShared()
}

/** Records or queues launches for as long as none has to wait, and gives how many that was. */
export const submitLaunchesNow = (route: Route | undefined, commands: ReadonlyArray<Command>): number => {
  const recording = recordingOf(route)
  if (recording !== undefined) {
    recording.add(commands)
    return commands.length
  }
  for (let index = 0; index < commands.length; index++) {
    const command = commands[index] as Command
    const stream = streamFor(route, command.context.core)
    if (!stream.admission.tryAdmitLaunch()) return index
    issue(stream, command)
  }
  return commands.length
}

/** Queues the launches that `submitLaunchesNow` left. */
export function* submitLaunchesLater(route: Route | undefined, commands: ReadonlyArray<Command>): Task<void> {
  for (const command of commands) {
    const stream = streamFor(route, command.context.core)
    if (!stream.admission.tryAdmitLaunch()) yield* stream.admission.admitLaunch()
    issue(stream, command)
  }
}

/** Sends one launch where its route leads. */
import type { Task } from "../scheduling/task.js"
import { admittedStream, directStreamFor, recordingOf, type Route } from "../stream/Route.js"
import { submitLaunchesLater } from "../stream/submit.js"
import type { KernelImpl } from "./Kernel.js"
import type { LaunchConfig } from "./types.js"

type Args = ReadonlyArray<unknown>

/** The usual launch, in one step. It gives false, having queued nothing, if `launchLater` is needed. */
export const tryLaunchNow = (
  route: Route | undefined,
  kernel: KernelImpl,
  config: LaunchConfig,
  args: Args
): boolean => {
  if (route?.recording !== undefined) return false
  const stream = directStreamFor(route, kernel.core)
  return (
    stream !== undefined && stream.admission.tryAdmitLaunch(kernel.weight) && kernel.tryLaunch(stream, config, args)
  )
}

/** A launch that has something to wait for, or that goes into a graph. */
export function* launchLater(
  route: Route | undefined,
  kernel: KernelImpl,
  config: LaunchConfig,
  args: Args
): Task<void> {
  const recording = recordingOf(route)
  if (recording !== undefined) return recording.add([kernel.prepare(config, args)])
  kernel.assertLive()
  const stream = yield* admittedStream(route, kernel.core, kernel.weight)
  stream.admission.startRunOfLaunches()
  if (!kernel.tryLaunch(stream, config, args)) yield* submitLaunchesLater(route, [kernel.prepare(config, args)])
}

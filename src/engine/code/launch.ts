/** Sends one launch where its route leads. */
import type { Task } from "../scheduling/task.js"
import { admittedStream, directStreamFor, recordingOf, type Route } from "../stream/Route.js"
import { submitLaunchesLater } from "../stream/submit.js"
import type { KernelImpl } from "./Kernel.js"
import type { LaunchConfig } from "./types.js"

type Args = ReadonlyArray<unknown>

/** Queues or records the usual launch, in one step. It gives false, having queued nothing, if `launchLater` is needed. */
export const tryLaunchNow = (
  route: Route | undefined,
  kernel: KernelImpl,
  config: LaunchConfig,
  args: Args
): boolean => {
  const recording = recordingOf(route)
  if (recording !== undefined) {
    if (recording.checkOverdue()) return false
    recording.addLaunch(kernel, config, args)
    return true
  }
  const stream = directStreamFor(route, kernel.core)
  return (
    stream !== undefined && stream.admission.tryAdmitLaunch(kernel.weight) && kernel.tryLaunch(stream, config, args)
  )
}

/** A launch that has something to wait for. */
export function* launchLater(
  route: Route | undefined,
  kernel: KernelImpl,
  config: LaunchConfig,
  args: Args
): Task<void> {
  if (recordingOf(route) !== undefined) yield* kernel.core.pacer.yieldIfOverdue()
  // The capture may have ended during that wait.
  const recording = recordingOf(route)
  if (recording !== undefined) return recording.addLaunch(kernel, config, args)
  kernel.assertLive()
  const stream = yield* admittedStream(route, kernel.core, kernel.weight)
  stream.admission.startRunOfLaunches()
  if (!kernel.tryLaunch(stream, config, args)) yield* submitLaunchesLater(route, [kernel.prepare(config, args)])
}

import type * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Command } from "../../engine/stream/Command.js"
import type { Route } from "../../engine/stream/Route.js"
import { submitLaunchesLater, submitLaunchesNow } from "../../engine/stream/submit.js"
import type { ResourceError } from "../../errors/CudaError.js"
import { withCaller } from "./adapter/index.js"
import { failure, run } from "./bridge.js"
import { routeOf } from "./services.js"

/** Records or queues the launches that `check` gives. It stays one Effect primitive for as long as none has to wait. */
export const submitLaunches = (
  check: (route: Route | undefined) => ReadonlyArray<Command>
): Effect.Effect<void, ResourceError> =>
  withCaller<void, ResourceError>((caller) => {
    try {
      const route = routeOf(caller)
      const commands = check(route)
      const submitted = submitLaunchesNow(route, commands)
      if (submitted === commands.length) return Exit.void
      return run(() => submitLaunchesLater(route, commands.slice(submitted)))
    } catch (thrown) {
      return failure(thrown)
    }
  })

import * as Effect from "effect/Effect"
import type { ContextImpl } from "../../engine/context/Context.js"
import type { Task } from "../../engine/scheduling/task.js"
import { type DriverError, DriverRuntimeFailure, type InitError, ResourceReleased } from "../../errors/CudaError.js"
import { type Caller, catchAll } from "./adapter/index.js"
import { run } from "./bridge.js"

/**
 * Runs a task that makes, retains or borrows a context. Other native code can destroy the context meanwhile. The caller
 * has no resource yet that could have been released, so that is a `DriverRuntimeFailure`.
 */
export const openContext = <E extends InitError = DriverError>(
  task: (caller: Caller) => Task<ContextImpl>
): Effect.Effect<ContextImpl, E | DriverRuntimeFailure> =>
  catchAll(run<ContextImpl, E | ResourceReleased>(task), (error) => {
    if (!(error instanceof ResourceReleased)) return Effect.fail<E | DriverRuntimeFailure>(error)
    const { call, code, codeName, message } = error
    return Effect.fail(new DriverRuntimeFailure({ call, code, codeName, message }))
  })

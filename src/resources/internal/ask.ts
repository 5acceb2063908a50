/** Effects that wait until the driver may be called, and then make their calls. */
import type * as Effect from "effect/Effect"
import { contextOf } from "../../engine/context/Context.js"
import type { Core } from "../../engine/context/Core.js"
import { type DeviceImpl, deviceOf } from "../../engine/context/Device.js"
import { readySession } from "../../engine/context/loadSession.js"
import type { Session } from "../../engine/context/Session.js"
import type { Task } from "../../engine/scheduling/task.js"
import type { DriverError, InitError, ResourceError } from "../../errors/CudaError.js"
import type { Backend } from "../../native/Backend.js"
import type { CudaContext } from "../CudaContext.js"
import type { Device } from "../Device.js"
import type { Driver } from "../Driver.js"
import type { Caller } from "./adapter/index.js"
import { run } from "./bridge.js"
import { backendIn } from "./services.js"

/** Quick calls that need only an initialised driver. */
export const askDriver = <A>(step: (session: Session, backend: Backend) => A): Effect.Effect<A, InitError, Driver> =>
  run<A, InitError>(function* (caller) {
    const backend = backendIn(caller)
    return step(yield* readySession(backend), backend)
  })

/** Quick calls about a device. */
export const askDevice = <A>(device: Device, step: (device: DeviceImpl) => A): Effect.Effect<A, DriverError> =>
  run<A, DriverError>(function* () {
    const self = deviceOf(device)
    yield* self.session.pacer.unlocked()
    return step(self)
  })

/** Quick calls about a context. */
export const askContext = <A>(context: CudaContext, step: (core: Core) => A): Effect.Effect<A, ResourceError> =>
  runInContext(context, function* (core) {
    return step(core)
  })

/** A task that starts once the context can take calls. */
export const runInContext = <A>(
  context: CudaContext,
  task: (core: Core, caller: Caller) => Task<A>
): Effect.Effect<A, ResourceError> =>
  run(function* (caller) {
    const self = contextOf(context)
    yield* self.ready()
    return yield* task(self.core, caller)
  })

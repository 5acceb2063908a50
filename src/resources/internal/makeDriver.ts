import * as Effect from "effect/Effect"
import type { Backend } from "../../native/Backend.js"
import type { Driver } from "../Driver.js"
import { detachedRunner } from "./adapter/index.js"
import { logFailedRelease } from "./bridge.js"
import { publishGauges } from "./metrics.js"
import { addProtocols } from "./protocols.js"

/** The `Driver` service for a backend. Every object of the engine descends from one, so the engine is wired to Effect here. */
export const makeDriver = (backend: Backend): Effect.Effect<Driver> =>
  Effect.gen(function* () {
    addProtocols()
    publishGauges(yield* Effect.context<never>())
    const runDetached = yield* detachedRunner
    backend.onFailedRelease = (what, error) => runDetached(logFailedRelease(what, error))
    return { _tag: "Driver", backend }
  })

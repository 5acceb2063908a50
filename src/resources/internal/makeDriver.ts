import * as Effect from "effect/Effect"
import type { Backend } from "../../native/Backend.js"
import type { Driver } from "../Driver.js"
import { publishGauges } from "./metrics.js"
import { addProtocols } from "./protocols.js"

/** The `Driver` service for a backend. Every object of the engine descends from one, so the engine is wired to Effect here. */
export const makeDriver = (backend: Backend): Effect.Effect<Driver> =>
  Effect.map(Effect.context<never>(), (services) => {
    addProtocols()
    publishGauges(services)
    return { _tag: "Driver", backend }
  })

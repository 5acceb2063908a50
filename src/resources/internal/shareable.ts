/** Whether a fiber is inside `Ipc.shareable`. The functions that make buffers and events ask. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import { type Caller, findService, makeTag, updateServices } from "./adapter/index.js"

const ShareableTag = makeTag<true>("effect-cuda/Shareable")

/** Whether the buffers and events that the fiber makes now are to be ones that it can export. */
export const makesShareable = (caller: Caller): boolean => findService(caller, ShareableTag) === true

/** Runs the effect, and the fibers that it forks, so that `makesShareable` is true. */
export const makingShareable = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  updateServices(effect, (services) => Context.add(services, ShareableTag, true))

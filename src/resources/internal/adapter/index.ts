/**
 * The one place that knows which Effect is installed. Everything else uses what both versions share, and these.
 *
 * The modules are passed whole, because naming an export that the installed version lacks stops some bundlers.
 */
import * as Cause from "effect/Cause"
import * as Config from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import * as Runtime from "effect/Runtime"
import * as Scope from "effect/Scope"
import type { Adapter } from "./Adapter.js"
import { effect3 } from "./effect3.js"
import { effect4 } from "./effect4.js"
import type { ByVersion } from "./types.js"

export type { Caller, FileError } from "./Adapter.js"

const isEffect3 = "GenericTag" in Context

/**
 * Applies the function for the installed version. Only that one's parameter is checked against `modules`, so
 * `npm run check` is run under both versions.
 */
export const forInstalled = <For3, For4, Made3, Made4>(
  in3: (modules: For3) => Made3,
  in4: (modules: For4) => Made4,
  modules: NoInfer<ByVersion<For3, For4>>
): ByVersion<Made3, Made4> => {
  const made: unknown = isEffect3 ? in3(modules as unknown as For3) : in4(modules as unknown as For4)
  return made as ByVersion<Made3, Made4>
}

const modules = { Cause, Config, Context, Effect, Layer, Metric, Runtime, Scope }

const adapter: Adapter = forInstalled(effect3, effect4, modules)

export const {
  callback,
  catchAll,
  catchDefect,
  catchLayerCause,
  configString,
  detachedRunner,
  dropFailures,
  failuresOf,
  fileErrorReason,
  fileSystemKey,
  findService,
  forkDetached,
  forkScope,
  hasDefect,
  makeTag,
  publishGauge,
  scopedLayer,
  servicesOf,
  setServices,
  toOutcome,
  updateServices,
  withCaller
} = adapter

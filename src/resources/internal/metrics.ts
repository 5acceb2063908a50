/** The engine's totals as gauges. */
import type * as Context from "effect/Context"
import * as Metric from "effect/Metric"
import { totals } from "../../engine/totals.js"
import { publishGauge } from "./adapter/index.js"
import type { Gauge } from "./adapter/types.js"

const gauge = (name: string, description: string): Gauge => Metric.gauge(`effect_cuda_${name}`, { description })

export const deviceBytes = gauge("device_bytes", "Bytes of device memory in live buffers")
export const pinnedBytes = gauge("pinned_bytes", "Bytes of page-locked host memory, staging slots included")
export const liveResources = gauge("live_resources", "Contexts, modules, buffers, streams, events and graphs in use")

/** Makes the gauges follow the totals, wherever a fiber with these services reads metrics. */
export const publishGauges = (services: Context.Context<never>): void => {
  publishGauge(deviceBytes, totals.deviceBytes, services)
  publishGauge(pinnedBytes, totals.pinnedBytes, services)
  publishGauge(liveResources, totals.liveResources, services)
}

/**
 * Gauges of what this thread holds. Read them with `Metric.value`, or export them as any Effect metric.
 *
 * ```ts
 * const { value: bytes } = yield* Metric.value(CudaMetrics.deviceBytes)
 * ```
 *
 * @module
 */
import type { Gauge } from "./internal/adapter/types.js"
import * as metrics from "./internal/metrics.js"

/** `effect_cuda_device_bytes`: device memory in live buffers. Borrowed memory is not counted. */
export const deviceBytes: Gauge = metrics.deviceBytes

/** `effect_cuda_pinned_bytes`: page-locked host memory, the slots that copies are staged through included. */
export const pinnedBytes: Gauge = metrics.pinnedBytes

/** `effect_cuda_live_resources`: contexts, modules, libraries, buffers, streams, events, graphs and communicators. */
export const liveResources: Gauge = metrics.liveResources

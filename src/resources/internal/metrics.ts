import * as Metric from "effect/Metric"

export type ResourceKind =
  "context" | "module" | "library" | "device buffer" | "pinned buffer" | "stream" | "event" | "graph" | "peer access"

const gauge = (name: string, description: string) => Metric.gauge(`effect_cuda_${name}`, { description })

export const deviceBytes = gauge("device_bytes", "Bytes of device memory in live buffers")
export const pinnedBytes = gauge("pinned_bytes", "Bytes of page-locked host memory, staging slots included")
export const liveResources = gauge("live_resources", "Contexts, modules, buffers, streams, events and graphs in use")

const noTags: [] = []

export const countResource = (change: number): void => liveResources.unsafeModify(change, noTags)
export const countDeviceBytes = (change: number): void => deviceBytes.unsafeModify(change, noTags)
export const countPinnedBytes = (change: number): void => pinnedBytes.unsafeModify(change, noTags)

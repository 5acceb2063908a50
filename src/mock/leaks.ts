/** Lists what is still live. */
import type { Owner } from "./AddressSpace.js"
import { liveContexts } from "./calls/contexts.js"
import { describeImage } from "./calls/modules.js"
import type { Machine } from "./Machine.js"
import { type Device, type Entity, hex } from "./model.js"
import type { Leak } from "./types.js"

/** The driver refuses every release on a faulted device but a context's, so nothing else there counts. */
const releasable = (device: Device): boolean => device.fault === undefined

/** Programs match on the kinds of leak, so newer entities are reported under the nearest one. */
const nearestKinds = {
  "cuBLAS handle": "library",
  "green context": "context",
  array: "memory",
  texture: "memory",
  surface: "memory",
  "physical memory": "memory"
} as const

const publicKindOf = (kind: Leak["kind"] | keyof typeof nearestKinds): Leak["kind"] =>
  kind in nearestKinds ? nearestKinds[kind as keyof typeof nearestKinds] : (kind as Leak["kind"])

/** Any other memory is reported as part of what owns it. */
const isHeldAlone = ({ kind }: Owner): boolean => kind === "plain" || kind === "pool" || kind === "imported"

const leakOf = (handle: number, entity: Entity): Array<Leak> => {
  const { kind } = entity
  if (kind === "function" || kind === "kernel") return []
  const name = `${kind} ${hex(handle)}`
  if (kind === "library") return [{ kind, description: `${name} with ${describeImage(entity.image)}` }]
  const device = "device" in entity ? entity.device : entity.context.device
  if (kind !== "context" && !releasable(device)) return []
  const contents = kind === "module" ? ` with ${describeImage(entity.image)}` : ""
  return [{ kind: publicKindOf(kind), description: `${name}${contents} on device ${device.ordinal}` }]
}

export const leaksOf = (machine: Machine): Array<Leak> => {
  const leaks: Array<Leak> = []
  for (const { ordinal, primary } of machine.devices) {
    if (primary.retains === 0) continue
    const retains = primary.retains === 1 ? "1 retain" : `${primary.retains} retains`
    leaks.push({ kind: "primary context", description: `${retains} of the primary context of device ${ordinal}` })
  }
  for (const [handle, entity] of machine.handles.live) leaks.push(...leakOf(handle, entity))
  for (const { description, device, freed, owner } of machine.memory.live) {
    if (!isHeldAlone(owner) || !releasable(device)) continue
    leaks.push({ kind: "memory", description: freed ? `${description}, whose free is behind held work` : description })
  }
  for (const { block, bytes, device } of machine.reservations) {
    if (device !== undefined && !releasable(device)) continue
    leaks.push({ kind: "memory", description: `${bytes} reserved addresses at ${hex(block.base)}` })
  }
  for (const { context, description } of machine.registrations.values()) {
    if (releasable(context.device)) leaks.push({ kind: "pinned memory", description })
  }
  for (const { device, peers } of liveContexts(machine)) {
    for (const peer of releasable(device) ? peers : []) {
      leaks.push({ kind: "peer access", description: `from device ${device.ordinal} to device ${peer.device.ordinal}` })
    }
  }
  return leaks
}

import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { Allocation, type FreeStrategy } from "../memory/Allocation.js"
import { Usage } from "../stream/Usage.js"

/** The driver counts the times that a context opens a handle, and gives the same address for each. */
interface Mapping {
  /** The process id. */
  readonly exporter: number
  readonly usage: Usage
  imports: number
}

const mappingsByCore = new WeakMap<Core, Map<number, Mapping>>()

/** A context's mappings, by address. */
const mappingsOf = (core: Core): Map<number, Mapping> => {
  const mappings = mappingsByCore.get(core) ?? new Map<number, Mapping>()
  mappingsByCore.set(core, mappings)
  return mappings
}

/** Whether the context has any memory of this process mapped. */
export const importsFrom = (core: Core, exporter: number): boolean =>
  Array.from(mappingsOf(core).values()).some((mapping) => mapping.exporter === exporter)

/** The exporter may free its memory as soon as the importer's scope has closed, so the scope waits for our work on it. */
const importedMemory = (mapping: Mapping): FreeStrategy => ({
  owned: false,
  releasesInBackground: () => false,
  *free(allocation) {
    const { address, core } = allocation
    yield* allocation.untilUnused()
    if (--mapping.imports === 0) mappingsOf(core).delete(address)
    if (yield* core.health.stillExists()) yield* core.calls.slow("cuIpcCloseMemHandle", address)
  }
})

/** One import of another process's allocation. Each has its own lifetime, but work on any two of them is ordered. */
export class ImportedAllocation extends Allocation {
  override readonly usage: Usage

  constructor(context: ContextImpl, address: number, byteLength: number, exporter: number) {
    const mappings = mappingsOf(context.core)
    const mapping = mappings.get(address) ?? { exporter, usage: new Usage(), imports: 0 }
    super(context, address, byteLength, importedMemory(mapping))
    this.usage = mapping.usage
    mapping.imports++
    mappings.set(address, mapping)
  }
}

/** What the simulated machines of this thread have exported. To CUDA IPC, each machine is a process. */
import { randomBytes } from "node:crypto"
import { IPC_HANDLE_BYTES } from "../native/cuda/signatures.js"
import type { Allocation } from "./AddressSpace.js"
import type { Machine } from "./Machine.js"
import type { Event } from "./model.js"

export interface Export {
  readonly machine: Machine
  readonly subject: Allocation | Event
  readonly driverHandle: Buffer
  /** For memory, its open imports, each with the machine that has it. */
  readonly imports: Map<Allocation, Machine>
}

/** An export lives as long as its subject, so a machine that a test has dropped is not kept. */
const bySubject = new WeakMap<Allocation | Event, Export>()
const byHandle = new Map<string, WeakRef<Export>>()
const collected = new FinalizationRegistry<string>((key) => byHandle.delete(key))

const keyOf = (driverHandle: Uint8Array): string => Buffer.from(driverHandle).toString("hex")

/** The handle of some memory or an event, which is the same each time. */
export const handleFor = (machine: Machine, subject: Allocation | Event): Uint8Array => {
  const known = bySubject.get(subject)
  if (known !== undefined) return known.driverHandle
  const made: Export = { machine, subject, driverHandle: randomBytes(IPC_HANDLE_BYTES), imports: new Map() }
  bySubject.set(subject, made)
  byHandle.set(keyOf(made.driverHandle), new WeakRef(made))
  collected.register(made, keyOf(made.driverHandle))
  return made.driverHandle
}

/** What a handle names, unless that is memory which has been freed. */
export const findExport = (driverHandle: Uint8Array): Export | undefined => byHandle.get(keyOf(driverHandle))?.deref()

/** The machine that an imported allocation came from. */
export const exporterOf = ({ owner }: Allocation): Machine | undefined =>
  owner.kind === "imported" ? bySubject.get(owner.source)?.machine : undefined

/** Call when any memory is freed. It is a violation to free what another live machine has imported. */
export const noteFreed = (machine: Machine, allocation: Allocation, call: string): void => {
  const { owner } = allocation
  if (owner.kind === "imported") return void bySubject.get(owner.source)?.imports.delete(allocation)
  const exported = bySubject.get(allocation)
  if (exported === undefined) return
  byHandle.delete(keyOf(exported.driverHandle))
  if (Array.from(exported.imports.values()).every(({ hasExited }) => hasExited)) return
  machine.violate(
    "released while in use",
    `${call} released ${allocation.description} while another process imports it`
  )
}

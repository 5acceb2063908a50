/** A program loaded into one context. */
import type { Linked } from "./link.js"
import type { DeviceMemory, Instance } from "./types.js"
import { placeVariables } from "./variables.js"

export const instantiate = (linked: Linked, memory: DeviceMemory, allocate: (bytes: number) => number): Instance => {
  const addressOf = placeVariables(linked, memory, allocate)
  return {
    variables: new Map(linked.variables.map((v) => [v.name, { address: addressOf(v)!, bytes: v.size }])),
    unsupported: (kernel) => {
      const first = linked.kernels.get(kernel)?.body?.instructions[0]
      return { instruction: first?.opcode ?? "ret", line: first?.line ?? 1 }
    },
    start: () => {
      throw new Error("The kernel is not supported")
    }
  }
}

/** Turns whatever running work throws into the sticky status that a GPU would give. */
import { demangle } from "../compiler/signature/demangle.js"
import type { FaultLocation } from "../errors/details.js"
import { Status } from "../errors/status.js"
import { Refusal } from "./model.js"
import { type FaultKind, KernelFault } from "./ptx/types.js"

const statusOf: Record<FaultKind, number> = {
  address: Status.ILLEGAL_ADDRESS,
  misaligned: Status.MISALIGNED_ADDRESS,
  instruction: Status.ILLEGAL_INSTRUCTION,
  assert: Status.ASSERT,
  trap: Status.LAUNCH_FAILED,
  deadlock: Status.LAUNCH_TIMEOUT,
  budget: Status.LAUNCH_TIMEOUT,
  stack: Status.HARDWARE_STACK_ERROR,
  race: Status.LAUNCH_FAILED
}

export const messageOf = (cause: unknown): string =>
  cause instanceof Error ? cause.message : typeof cause === "string" ? cause : "a value that is not an Error"

const lineOf = ({ ptxLine, source }: FaultLocation): string => {
  if (ptxLine === undefined) return ""
  if (source !== undefined) return `, at PTX line ${ptxLine} (${source.file}:${source.line})`
  return `, at PTX line ${ptxLine}. For the line of the source, build with --flag=-lineinfo, or compile with \`lineInfo\``
}

/** A test runner prints an error's message and seldom its fields. */
const placeOf = (location: FaultLocation): string => {
  const { block, kernel, thread } = location
  const name = demangle(kernel)?.name ?? kernel
  return `It happened in kernel ${name}, block (${block.join(", ")}), thread (${thread.join(", ")})${lineOf(location)}`
}

export const faultOf = (cause: unknown): Refusal => {
  if (cause instanceof Refusal) return cause
  if (cause instanceof KernelFault) {
    const { kind, location, message } = cause
    return new Refusal(statusOf[kind], { message: `${message}. ${placeOf(location)}`, location })
  }
  return new Refusal(Status.LAUNCH_FAILED, { message: `the mock driver could not run the work: ${messageOf(cause)}` })
}

/** Options for the driver's PTX compiler and linker, and the buffers that it writes its logs to. */
import { flag, integer, record } from "../../errors/validate.js"
import type { Library } from "../../native/Backend.js"
import { JitOption } from "../../native/cuda/constants.js"
import { writeU64 } from "../../native/cuda/structs.js"
import type { JitOptions } from "./types.js"

const LOG_BYTES = 2 ** 20
const MAX_OPTIONS = 16
const VALUES = 4 * MAX_OPTIONS
const INFO_LOG = VALUES + 8 * MAX_OPTIONS
const ERROR_LOG = INFO_LOG + LOG_BYTES

/** Keep it alive for as long as the driver may compile with it. */
export class JitBlock {
  readonly count: number
  readonly optionsAddress: number
  readonly valuesAddress: number
  private readonly memory = Buffer.from(new ArrayBuffer(ERROR_LOG + LOG_BYTES))

  constructor(library: Library, options: JitOptions) {
    const base = library.addressOf(this.memory.buffer)
    const entries: Array<readonly [option: number, value: number]> = [
      [JitOption.infoLogBuffer, base + INFO_LOG],
      [JitOption.infoLogBufferSize, LOG_BYTES - 1],
      [JitOption.errorLogBuffer, base + ERROR_LOG],
      [JitOption.errorLogBufferSize, LOG_BYTES - 1]
    ]
    const { maxRegisters, optimizationLevel } = record("options", options)
    if (maxRegisters !== undefined)
      entries.push([JitOption.maxRegisters, integer("maxRegisters", maxRegisters, 1, 255)])
    if (optimizationLevel !== undefined) {
      entries.push([JitOption.optimizationLevel, integer("optimizationLevel", optimizationLevel, 0, 4)])
    }
    for (const name of ["debugInfo", "lineInfo", "verbose"] as const) {
      if (flag(name, options[name])) entries.push([JitOption[name], 1])
    }

    const view = new DataView(this.memory.buffer)
    entries.forEach(([option, value], index) => {
      view.setUint32(4 * index, option, true)
      writeU64(view, VALUES + 8 * index, value)
    })
    this.count = entries.length
    this.optionsAddress = base
    this.valuesAddress = base + VALUES
  }

  get infoLog(): string {
    return this.text(INFO_LOG)
  }

  get errorLog(): string {
    return this.text(ERROR_LOG)
  }

  private text(start: number): string {
    return this.memory.toString("utf8", start, this.memory.indexOf(0, start)).trim()
  }
}

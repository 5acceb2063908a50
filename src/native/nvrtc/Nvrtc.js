/** Compiles with NVRTC. Only a compiler process loads this, with no TypeScript loader, so it is JavaScript. */
import { dirname, join } from "node:path"
import { bindCalls, bindOnPool } from "../ffi/bindCalls.js"
import { openSharedLibrary } from "../ffi/sharedLibrary.js"

/** @import { LoadAttempt } from "../../errors/details.js" */
/** @import { SharedLibrary } from "../ffi/sharedLibrary.js" */
/** @import { Out } from "../ffi/signature.js" */
/** @import { Installed, Job, NvrtcAbi, Outcome } from "./protocol.js" */

const OLDEST_MAJOR = 12

/**
 * Opens the first candidate that is NVRTC 12 or later.
 * @param {NvrtcAbi} abi
 * @param {ReadonlyArray<string>} candidates
 * @returns {Promise<Nvrtc | Array<LoadAttempt>>}
 */
export const openNvrtc = async (abi, candidates) => {
  /** @type {Array<LoadAttempt>} */
  const attempts = []
  for (const candidate of candidates) {
    const { library, tried } = await openSharedLibrary([candidate], abi.landmark)
    if (tried[0]?.path === "koffi") return tried
    attempts.push(...tried)
    if (library === undefined) continue
    const nvrtc = new Nvrtc(library, abi)
    const { major, minor } = nvrtc.installed.version
    if (major < OLDEST_MAJOR) {
      attempts.push({ path: candidate, reason: `version ${major}.${minor} is older than ${OLDEST_MAJOR}.0` })
      continue
    }
    // NVRTC asks the loader for its builtins by bare name, which finds them in any folder once they are loaded.
    const builtins =
      process.platform === "win32" ? `nvrtc-builtins64_${major}${minor}.dll` : `libnvrtc-builtins.so.${major}.${minor}`
    await openSharedLibrary(
      [join(dirname(library.path), builtins), join(dirname(candidate), builtins)],
      "getArchBuiltins"
    )
    return nvrtc
  }
  return attempts
}

/** @returns {Out} */
const newOut = () => [0]

export class Nvrtc {
  /**
   * @param {SharedLibrary} library
   * @param {NvrtcAbi} abi
   */
  constructor(library, abi) {
    this.koffi = library.koffi
    this.statuses = abi.statuses
    this.api = bindCalls(library, abi)
    // The process's own thread stays free during a compile, to notice if the application has gone.
    this.compileProgram = bindOnPool(library, abi, "nvrtcCompileProgram")
    const [major, minor] = [newOut(), newOut()]
    this.api.nvrtcVersion(major, minor)
    this.candidate = library.candidate
    const version = { major: major[0], minor: minor[0] }
    /** @type {Installed} */
    this.installed = { path: library.path, version, architectures: this.supportedArchitectures() }
  }

  /**
   * @param {Job} job
   * @param {string} architecture
   * @returns {Promise<Outcome>}
   */
  async compile(job, architecture) {
    const { api } = this
    const { major, minor } = this.installed.version
    // From 12.9 NVRTC would start the CUDA driver to use its cache, which costs more than most compiles. Earlier
    // versions refuse the flag.
    const noCache = major > 12 || minor >= 9 ? ["--no-cache"] : []
    const flags = [`--gpu-architecture=${architecture}`, ...noCache, ...job.flags]

    const created = newOut()
    const texts = job.headers.map(([, text]) => text)
    const names = job.headers.map(([name]) => name)
    let status = api.nvrtcCreateProgram(created, job.source, job.fileName, names.length, texts, names)
    if (status !== 0) return this.failure(status, "")
    const [program] = created
    try {
      for (const name of job.names) status ||= api.nvrtcAddNameExpression(program, name)
      status ||= await this.compileProgram(program, flags.length, flags)
      const log = this.read("ProgramLog", program).subarray(0, -1).toString()
      if (status !== 0) return this.failure(status, log)
      const bytes = architecture.startsWith("sm")
        ? this.read("CUBIN", program)
        : this.read("PTX", program).subarray(0, -1)
      return {
        type: "compiled",
        output: { architecture, bytes, log, names: job.names.map((name) => [name, this.lowered(program, name)]) }
      }
    } finally {
      api.nvrtcDestroyProgram(new Uint8Array(BigUint64Array.of(BigInt(program)).buffer))
    }
  }

  /** @private */
  supportedArchitectures() {
    const count = newOut()
    this.api.nvrtcGetNumSupportedArchs(count)
    const architectures = new Int32Array(count[0])
    this.api.nvrtcGetSupportedArchs(new Uint8Array(architectures.buffer))
    return [...architectures]
  }

  /**
   * @private
   * @param {"ProgramLog" | "CUBIN" | "PTX"} what
   * @param {number} program
   */
  read(what, program) {
    const size = newOut()
    this.api[`nvrtcGet${what}Size`](program, size)
    const bytes = Buffer.alloc(size[0])
    const status = bytes.length === 0 ? 0 : this.api[`nvrtcGet${what}`](program, bytes)
    if (status !== 0) throw new Error(`nvrtcGet${what} returned ${status}`)
    return bytes
  }

  /**
   * @private
   * @param {number} program
   * @param {string} expression
   * @returns {string}
   */
  lowered(program, expression) {
    const pointer = Buffer.alloc(8)
    const status = this.api.nvrtcGetLoweredName(program, expression, pointer)
    const address = pointer.readBigUInt64LE()
    if (status !== 0 || address === 0n) throw new Error(`nvrtcGetLoweredName returned ${status} for ${expression}`)
    return this.koffi.decode.string(address)
  }

  /**
   * @private
   * @param {number} status
   * @param {string} log
   * @returns {Outcome}
   */
  failure(status, log) {
    const name = Object.keys(this.statuses).find((key) => this.statuses[key] === status)
    return { type: "failed", status, statusName: `NVRTC_ERROR_${name ?? `UNRECOGNIZED_${status}`}`, log }
  }
}

/** NVRTC's C interface. Only a compiler process loads this, with no TypeScript loader, so it is JavaScript. */
import { dirname, join } from "node:path"
import { promisify } from "node:util"
import { openSharedLibrary } from "../ffi/sharedLibrary.js"

/** @import { Installation, Job, Outcome, Target } from "./protocol.js" */
/** @import { LoadAttempt } from "../../errors/CudaError.js" */
/** @import { SharedLibrary } from "../ffi/sharedLibrary.js" */

const OLDEST_MAJOR = 12

/**
 * Opens the first candidate that is NVRTC 12 or later.
 * @param {ReadonlyArray<string>} candidates
 * @returns {Promise<Nvrtc | Array<LoadAttempt>>}
 */
export const openNvrtc = async (candidates) => {
  /** @type {Array<LoadAttempt>} */
  const attempts = []
  for (const candidate of candidates) {
    const { library, tried } = await openSharedLibrary([candidate], "nvrtcVersion")
    if (tried[0]?.path === "koffi") return tried
    attempts.push(...tried)
    if (library === undefined) continue
    const nvrtc = new Nvrtc(library)
    const { major, minor } = nvrtc.installation.version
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

/**
 * The architecture to pass to NVRTC, if it has one that suits.
 * @param {Target} target
 * @param {ReadonlyArray<number>} supported
 */
const chooseArchitecture = (target, supported) => {
  if (typeof target === "string") return supported.includes(Number(/\d+/.exec(target))) ? target : undefined
  const best = Math.max(...supported.filter((architecture) => architecture <= target.device))
  if (best < 0) return undefined
  // A cubin runs on later devices of its major version. A device newer than that compiles PTX for itself.
  return `${target.cubin && Math.floor(best / 10) === Math.floor(target.device / 10) ? "sm" : "compute"}_${best}`
}

export class Nvrtc {
  /** @param {SharedLibrary} library */
  constructor(library) {
    this.library = library
    const [major, minor] = [Buffer.alloc(4), Buffer.alloc(4)]
    this.call("nvrtcVersion", ["void *", "void *"], major, minor)
    /** @type {Installation} */
    this.installation = { path: library.path, version: { major: major.readInt32LE(), minor: minor.readInt32LE() } }
  }

  /**
   * @param {Job} job
   * @returns {Promise<Outcome>}
   */
  async compile(job) {
    const supported = this.supportedArchitectures()
    const architecture = chooseArchitecture(job.target, supported)
    if (architecture === undefined) return { type: "unsupported", supported }
    // From 13.0 NVRTC would start the CUDA driver to use its cache, which costs more than most compiles.
    const noCache = this.installation.version.major >= 13 ? ["--no-cache"] : []
    const flags = [`--gpu-architecture=${architecture}`, ...noCache, ...job.flags]

    const handle = new BigUint64Array(1)
    const texts = job.headers.map(([, text]) => text)
    const names = job.headers.map(([name]) => name)
    const types = ["void *", "str", "str", "int", "str *", "str *"]
    let status = this.call("nvrtcCreateProgram", types, handle, job.source, job.fileName, names.length, texts, names)
    if (status !== 0) return this.failure(status, "")
    const program = /** @type {bigint} */ (handle[0])
    try {
      for (const name of job.names) status ||= this.call("nvrtcAddNameExpression", ["uint64", "str"], program, name)
      // Asynchronous, so that the process notices meanwhile if the application has gone.
      const run = this.library.handle.func("nvrtcCompileProgram", "int", ["uint64", "int", "str *"])
      status ||= Number(await promisify(run.async)(program, flags.length, flags))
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
      this.call("nvrtcDestroyProgram", ["void *"], handle)
    }
  }

  /**
   * @private
   * @param {string} name
   * @param {Array<string>} types
   * @param {Array<unknown>} args
   * @returns {number} The `nvrtcResult`.
   */
  call(name, types, ...args) {
    return this.library.handle.func(name, "int", types)(...args)
  }

  /** @private */
  supportedArchitectures() {
    const count = new Int32Array(1)
    this.call("nvrtcGetNumSupportedArchs", ["void *"], count)
    const architectures = new Int32Array(count[0] ?? 0)
    this.call("nvrtcGetSupportedArchs", ["void *"], architectures)
    return [...architectures]
  }

  /**
   * @private
   * @param {"ProgramLog" | "CUBIN" | "PTX"} what
   * @param {bigint} program
   */
  read(what, program) {
    const size = new BigUint64Array(1)
    this.call(`nvrtcGet${what}Size`, ["uint64", "void *"], program, size)
    const bytes = Buffer.alloc(Number(size[0]))
    const status = bytes.length === 0 ? 0 : this.call(`nvrtcGet${what}`, ["uint64", "void *"], program, bytes)
    if (status !== 0) throw new Error(`nvrtcGet${what} returned ${status}`)
    return bytes
  }

  /**
   * @private
   * @param {bigint} program
   * @param {string} expression
   * @returns {string}
   */
  lowered(program, expression) {
    const name = new BigUint64Array(1)
    const status = this.call("nvrtcGetLoweredName", ["uint64", "str", "void *"], program, expression, name)
    if (status !== 0 || !name[0]) throw new Error(`nvrtcGetLoweredName returned ${status} for ${expression}`)
    return this.library.koffi.decode.string(name[0])
  }

  /**
   * @private
   * @param {number} status
   * @param {string} log
   * @returns {Outcome}
   */
  failure(status, log) {
    const statusName = this.library.handle.func("nvrtcGetErrorString", "str", ["int"])(status)
    return { type: "failed", status, statusName, log }
  }
}

/**
 * The driver thread: it opens the library, then makes one call at a time and answers in order.
 * Between calls it starts and stops the copy threads.
 */
import { parentPort, workerData } from "node:worker_threads"
import { bindCalls, isOut } from "../ffi/bindCalls.js"
import { adopt } from "../ffi/guestThreads.js"
import { koffiAddon, messageOf, openSharedLibrary } from "../ffi/sharedLibrary.js"

/**
 * @typedef {object} Setup
 * @property {ReadonlyArray<string>} candidates
 * @property {import("../ffi/bindCalls.js").Table} table
 *
 * @typedef {{ context: number, name: string, args: Array<unknown> }} CallRequest
 * @typedef {CallRequest | "open"} Request
 *
 * @typedef {{ type: "opened", candidate: string, addon: string | undefined }
 *   | { type: "missing", tried: ReadonlyArray<import("../../errors/CudaError.js").LoadAttempt> }
 *   | { type: "returned", status: number, written: Array<unknown> }
 *   | { type: "threw", message: string }} Reply
 */

const NOT_INITIALIZED = 3
/** One call leaves at most two contexts. The bound is for a driver that never reports an empty stack. */
const MAX_STACK_DEPTH = 16

const { candidates, table } = /** @type {Setup} */ (workerData)

/** @type {{ candidate: string, api: Record<string, import("../ffi/bindCalls.js").Call> } | undefined} */
let driver

/** A toolkit keeps its link-time libcuda in a directory of this name. @param {string} path */
const isStub = (path) => /[\\/]stubs[\\/][^\\/]+$/.test(path)

/** Binding NULL pops one context, and unlike most calls works after a device fault. @param {DriverApi} api */
const emptyContextStack = (api) => {
  /** @type {[number]} */
  const current = [0]
  for (let depth = 0; depth < MAX_STACK_DEPTH; depth++) {
    if (api.cuCtxGetCurrent(current) !== 0 || current[0] === 0 || api.cuCtxSetCurrent(0) !== 0) return
  }
}

/**
 * @typedef {import("./signatures.js").DriverApi} DriverApi
 * @param {Record<string, import("../ffi/bindCalls.js").Call>} calls
 * @param {CallRequest} request
 * @returns {Reply}
 */
const call = (calls, { context, name, args }) => {
  const api = /** @type {DriverApi} */ (/** @type {unknown} */ (calls))
  const kinds = table[name]
  const target = calls[name]
  if (kinds === undefined || target === undefined) throw new Error(`${name} is not a driver call`)
  try {
    const bound = context === 0 ? 0 : api.cuCtxSetCurrent(context)
    // Before `cuInit` nothing can be bound, and the call gives its own answer.
    const status = bound === 0 || bound === NOT_INITIALIZED ? target(...args) : bound
    const written = kinds.map((kind, i) => (isOut(kind) || kind === "bytes" ? args[i] : undefined))
    return { type: "returned", status, written }
  } finally {
    emptyContextStack(api)
  }
}

/**
 * @param {Request} request
 * @returns {Promise<Reply>}
 */
const answer = async (request) => {
  try {
    if (driver === undefined) {
      const { library, tried } = await openSharedLibrary(candidates, "cuInit", isStub)
      if (library === undefined) return { type: "missing", tried }
      driver = { candidate: library.candidate, api: bindCalls(library, table) }
    }
    if (request !== "open") return call(driver.api, request)
    return { type: "opened", candidate: driver.candidate, addon: koffiAddon() }
  } catch (error) {
    return { type: "threw", message: messageOf(error) }
  }
}

let queue = Promise.resolve()
parentPort?.on("message", (/** @type {Request | import("../ffi/guestThreads.js").Adoption} */ request) => {
  if (request !== "open" && "port" in request) return adopt(request)
  queue = queue.then(async () => parentPort?.postMessage(await answer(request)))
})

/** The driver thread. It makes each slow call with the caller's context current, and keeps no context between calls. */
import { serveCalls } from "../ffi/serveCalls.js"

/** @import { Out } from "../ffi/signature.js" */
/** @import { DriverApi } from "./signatures.js" */

const NOT_INITIALIZED = 3
/** One call leaves at most two contexts. The bound is for a driver that never reports an empty stack. */
const MAX_STACK_DEPTH = 16

/** Binding NULL pops one context, and unlike most calls works after a device fault. @param {DriverApi} api */
const emptyContextStack = (api) => {
  /** @type {Out} */
  const current = [0]
  for (let depth = 0; depth < MAX_STACK_DEPTH; depth++) {
    if (api.cuCtxGetCurrent(current) !== 0 || current[0] === 0 || api.cuCtxSetCurrent(0) !== 0) return
  }
}

/** @type {(api: DriverApi, context: number, call: () => number) => number} */
const inContext = (api, context, call) => {
  try {
    const bound = context === 0 ? 0 : api.cuCtxSetCurrent(context)
    // Before `cuInit` nothing can be bound, and the call gives its own answer.
    return bound === 0 || bound === NOT_INITIALIZED ? call() : bound
  } finally {
    emptyContextStack(api)
  }
}

serveCalls(inContext)

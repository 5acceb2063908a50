/** Turns the signature table into functions. The calling thread and the driver thread share this file. */
import { exportsSymbol } from "./sharedLibrary.js"
import { undisturbed } from "./termination.js"

/**
 * @typedef {import("../cuda/signatures.js").Representation} Representation
 * @typedef {keyof Representation} Kind
 * @typedef {Readonly<Record<string, ReadonlyArray<Kind>>>} Table
 * @typedef {(...args: Array<unknown>) => number} Call
 */

const CALL_REQUIRES_NEWER_DRIVER = 36
const TWO_32 = 2 ** 32

/**
 * Pointers cross as 64-bit integers, which every supported ABI passes in the same way and koffi converts fastest.
 * @type {Readonly<Record<Kind, string>>}
 */
const koffiTypes = {
  int: "int32",
  uint: "uint32",
  u8: "uint8",
  u16: "uint16",
  u64: "uint64",
  handle: "int64",
  host: "int64",
  bytes: "void *",
  string: "str",
  "int*": "int64",
  "uint*": "int64",
  "u64*": "int64",
  "float*": "int64",
  "handle*": "int64"
}

/** @param {Kind} kind */
export const isOut = (kind) => kind.endsWith("*")

/**
 * Gives the driver 8-byte cells of our own to write results into, and copies them to the caller's arrays. That is
 * several times faster than koffi's conversion of an array, and never yields a BigInt.
 * @param {import("./sharedLibrary.js").Koffi} koffi
 * @param {Call} call
 * @param {ReadonlyArray<Kind>} kinds
 * @returns {Call}
 */
const withOutCells = (koffi, call, kinds) => {
  const position = kinds.findIndex(isOut)
  if (position < 0) return call
  const kind = kinds[position]
  const inner = withOutCells(koffi, call, kinds.with(position, "host"))
  const cell = new DataView(new ArrayBuffer(8))
  const address = Number(koffi.address(cell))
  const wide = kind === "u64*" || kind === "handle*"
  return (...args) => {
    const out = /** @type {[number]} */ (args[position])
    args[position] = address
    cell.setFloat64(0, 0)
    const status = inner(...args)
    if (wide) out[0] = cell.getUint32(0, true) + cell.getUint32(4, true) * TWO_32
    else if (kind === "int*") out[0] = cell.getInt32(0, true)
    else if (kind === "uint*") out[0] = cell.getUint32(0, true)
    else out[0] = cell.getFloat32(0, true)
    return status
  }
}

/**
 * An object with a function for each call in the table. Each binds its symbol at first use and replaces itself, so
 * call it as `api.name(...)`: one that was taken off the object earlier still works, through an extra call.
 * @param {import("./sharedLibrary.js").SharedLibrary} library
 * @param {Table} table
 * @returns {Record<string, Call>}
 */
export const bindCalls = ({ koffi, handle }, table) => {
  /** @type {(name: string, kinds: ReadonlyArray<Kind>) => Call} */
  const bind = (name, kinds) => {
    if (!exportsSymbol(handle, name)) return () => CALL_REQUIRES_NEWER_DRIVER
    const types = kinds.map((kind) => koffiTypes[kind])
    return withOutCells(koffi, handle.func(name, "int32", types), kinds)
  }
  // Assigning this many computed keys one by one would turn the object into a hash table. `fromEntries` does not.
  /** @type {Record<string, Call>} */
  const api = Object.fromEntries(
    Object.entries(table).map(([name, kinds]) => {
      /** @type {Call | undefined} */
      let bound
      /** @type {Call} */
      const first = (...args) => (bound ??= api[name] = undisturbed(() => bind(name, kinds)))(...args)
      return [name, first]
    })
  )
  return api
}

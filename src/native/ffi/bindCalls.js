/** Turns a table of signatures into functions. The application's thread and this package's own share this file. */
import { promisify } from "node:util"
import { exportsSymbol } from "./sharedLibrary.js"
import { undisturbed } from "./termination.js"

/** @import { Abi } from "./Descriptor.js" */
/** @import { Koffi, SharedLibrary } from "./sharedLibrary.js" */
/** @import { Api, Arguments, FieldKind, Kind, OnlyStatuses, Out, Representation, Results, Returned, Signatures } from "./signature.js" */
/** @typedef {(...args: Array<unknown>) => number} Call */
/** @typedef {(...args: Array<unknown>) => unknown} AnyCall A call with a status or any other result. */

const TWO_32 = 2 ** 32

/**
 * Pointers cross as 64-bit integers, which every supported ABI passes in the same way and koffi converts fastest.
 * @type {Readonly<Record<keyof Representation, string>>}
 */
const koffiTypes = {
  int: "int32",
  uint: "uint32",
  u8: "uint8",
  u16: "uint16",
  u64: "uint64",
  i64: "int64",
  id: "uint64",
  float: "float",
  double: "double",
  handle: "int64",
  host: "int64",
  bytes: "void *",
  string: "str",
  strings: "str *",
  "int*": "int64",
  "uint*": "int64",
  "u64*": "int64",
  "float*": "int64",
  "double*": "int64",
  "handle*": "int64"
}

/**
 * For each kind of result, koffi's type, and what a call returns if the library does not export it.
 * @type {{ readonly [K in keyof Returned]: { type: string, absent: Returned[K] } }}
 */
const resultKinds = {
  string: { type: "str", absent: "" },
  id: { type: "uint64", absent: 0 },
  void: { type: "void", absent: undefined }
}

/**
 * @param {Koffi} koffi
 * @param {Kind} kind
 */
const koffiTypeOf = (koffi, kind) => {
  if (typeof kind === "string") return koffiTypes[kind]
  /** @param {FieldKind} field */
  const fieldType = (field) => (typeof field === "string" ? koffiTypes[field] : koffi.array("uint8", field.bytes))
  // The struct gets no name, since names are global to koffi and a second copy of this package would repeat them.
  return koffi.struct(Object.fromEntries(Object.entries(kind.struct).map(([name, field]) => [name, fieldType(field)])))
}

/** @param {Kind} kind */
export const isOut = (kind) => typeof kind === "string" && kind.endsWith("*")

/**
 * Gives the library 8-byte cells of our own to write results into, and copies them to the caller's arrays. That is
 * several times faster than koffi's conversion of an array, and never yields a BigInt.
 * @param {Koffi} koffi
 * @param {AnyCall} call
 * @param {ReadonlyArray<Kind>} kinds
 * @returns {AnyCall}
 */
const withOutCells = (koffi, call, kinds) => {
  const position = kinds.findIndex(isOut)
  if (position < 0) return call
  const kind = kinds[position]
  const inner = withOutCells(koffi, call, kinds.with(position, "host"))
  const cell = new DataView(new ArrayBuffer(8))
  const address = addressOf(koffi, cell.buffer)
  const wide = kind === "u64*" || kind === "handle*"
  /** @param {unknown} target */
  const deliver = (target) => {
    const out = /** @type {Out} */ (target)
    if (wide) out[0] = cell.getUint32(0, true) + cell.getUint32(4, true) * TWO_32
    else if (kind === "int*") out[0] = cell.getInt32(0, true)
    else if (kind === "uint*") out[0] = cell.getUint32(0, true)
    else if (kind === "float*") out[0] = cell.getFloat32(0, true)
    else out[0] = cell.getFloat64(0, true)
    cell.setFloat64(0, 0)
  }
  // The calls that every request makes have one of these two forms. Spreading a list of arguments is slower.
  if (position === 1 && kinds.length === 2) {
    return (first, out) => {
      const status = inner(first, address)
      deliver(out)
      return status
    }
  }
  if (position === 0 && kinds.length === 4) {
    return (out, second, third, fourth) => {
      const status = inner(address, second, third, fourth)
      deliver(out)
      return status
    }
  }
  return (...args) => {
    const out = args[position]
    args[position] = address
    const status = inner(...args)
    deliver(out)
    return status
  }
}

/**
 * The address of a buffer's first byte, or 0 if it has none. koffi takes a SharedArrayBuffer only through a view, and
 * under Deno only through a typed array.
 * @param {Koffi} koffi
 * @param {ArrayBufferLike} buffer
 */
export const addressOf = (koffi, buffer) =>
  buffer.byteLength === 0 ? 0 : Number(koffi.address(new Uint8Array(buffer, 0, 1)))

/**
 * @param {SharedLibrary} library
 * @param {string} name
 * @param {ReadonlyArray<Kind>} kinds
 * @param {string} [resultType] koffi's type for the result. The default is that of a status.
 */
const declare = ({ handle, koffi }, name, kinds, resultType = "int32") => {
  const types = kinds.map((kind) => koffiTypeOf(koffi, kind))
  return handle.func(name, resultType, types)
}

/**
 * Binds a call that returns something other than a status.
 * @param {SharedLibrary} library
 * @param {string} name
 * @param {ReadonlyArray<Kind>} kinds
 * @param {keyof Returned} result
 * @returns {AnyCall}
 */
const bindWithResult = (library, name, kinds, result) => {
  const { absent, type } = resultKinds[result]
  if (!exportsSymbol(library.handle, name)) return () => absent
  const call = withOutCells(library.koffi, declare(library, name, kinds, type), kinds)
  return result === "string" ? (...args) => call(...args) ?? "" : call
}

/**
 * An object with a function for each call of the library. Each binds its symbol at first use and replaces itself, so
 * call it as `api.name(...)`: one that was taken off the object earlier still works, through an extra call.
 * @template {Signatures} Calls
 * @template {Results} [Others=OnlyStatuses]
 * @param {SharedLibrary} library
 * @param {Abi<Calls, string, Others>} abi
 * @returns {Api<Calls, Others>}
 */
export const bindCalls = (library, { absentCallStatus, calls, results }) => {
  /** @type {(name: string, kinds: ReadonlyArray<Kind>) => AnyCall} */
  const bind = (name, kinds) => {
    const result = results?.[name]
    if (result !== undefined) return bindWithResult(library, name, kinds, result)
    if (!exportsSymbol(library.handle, name)) return () => absentCallStatus
    return withOutCells(library.koffi, declare(library, name, kinds), kinds)
  }
  // Assigning this many computed keys one by one would turn the object into a hash table. `fromEntries` does not.
  /** @type {Record<string, AnyCall>} */
  const api = Object.fromEntries(
    Object.entries(calls).map(([name, kinds]) => {
      /** @type {AnyCall | undefined} */
      let bound
      /** @type {AnyCall} */
      const first = (...args) => {
        bound ??= api[name] = undisturbed(() => bind(name, kinds))
        return bound(...args)
      }
      return [name, first]
    })
  )
  return /** @type {Api<Calls, Others>} */ (/** @type {unknown} */ (api))
}

/**
 * Binds a slow call so that it runs on libuv's pool, for a process that has one library to itself. In the application's
 * process it would hold up `fs`. The call must have no out parameter.
 * @template {Signatures} Calls
 * @template {keyof Calls & string} Name
 * @param {SharedLibrary} library
 * @param {Abi<Calls>} abi
 * @param {Name} name
 * @returns {(...args: Arguments<Calls[Name]>) => Promise<number>}
 */
export const bindOnPool = (library, { calls }, name) => {
  const { async } = declare(library, name, /** @type {Calls[Name]} */ (calls[name]))
  return /** @type {(...args: Arguments<Calls[Name]>) => Promise<number>} */ (promisify(async))
}

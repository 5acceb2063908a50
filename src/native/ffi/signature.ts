/** How a C function's parameters are described, and the JavaScript values that stand for them. */

/** A one-element array that the call writes its result into. */
export type Out = [number]

/** A 64-bit identifier. It is a BigInt where a number would lose bits. */
export type Id = number | bigint

/** How each kind of C parameter is passed. Handles and addresses fit in 53 bits, so they are numbers; 0 is NULL. */
export interface Representation {
  /** `int`, an enumeration or a `CUdevice`. */
  int: number
  uint: number
  u8: number
  u16: number
  /** `size_t`, `unsigned long long` or `CUdeviceptr`. */
  u64: number
  i64: number
  /** A `uint64_t` that is only handed back to the library, and may use every bit. */
  id: Id
  float: number
  double: number
  /** An opaque pointer, such as `CUcontext`. */
  handle: number
  /** An address from `addressOf`. The caller keeps the memory alive while the library may use it. */
  host: number
  /** Memory that the library uses only until the call returns. */
  bytes: Uint8Array
  string: string
  /** `const char* const*` */
  strings: ReadonlyArray<string>
  "int*": Out
  "uint*": Out
  "u64*": Out
  "float*": Out
  "double*": Out
  "handle*": Out
}

export type NumberKind = {
  [K in keyof Representation]: Representation[K] extends number ? K : never
}[keyof Representation]

/** A field of a struct: a number, or a `char` array of a fixed length. */
export type FieldKind = NumberKind | { readonly bytes: number }

/** A struct that is passed by value. The fields are in C's order, and their kinds decide which registers carry it. */
export interface StructKind {
  readonly struct: Readonly<Record<string, FieldKind>>
}

export type Kind = keyof Representation | StructKind

/** The parameters of a library's functions, by exported name. Unless `Results` lists it, each returns a status, and 0 is success. */
export type Signatures = Readonly<Record<string, ReadonlyArray<Kind>>>

/** How each kind of result other than a status is returned. */
export interface Returned {
  /** A `const char*` that the library owns. It is copied, and NULL is the empty string. */
  string: string
  id: Id
  void: void
}

/** What the functions that return no status return instead, by exported name. */
export type Results = Readonly<Record<string, keyof Returned>>

/** The `Results` of a library whose every function returns a status. */
export type OnlyStatuses = Readonly<Record<never, never>>

type Value<K extends Kind> = K extends StructKind
  ? { readonly [Field in keyof K["struct"]]: K["struct"][Field] extends NumberKind ? number : Uint8Array }
  : Representation[K & keyof Representation]

export type Arguments<Kinds extends ReadonlyArray<Kind>> = { -readonly [I in keyof Kinds]: Value<Kinds[I]> }

/** A library's functions. */
export type Api<Calls extends Signatures, Others extends Results = OnlyStatuses> = {
  readonly [N in keyof Calls]: (...args: Arguments<Calls[N]>) => N extends keyof Others ? Returned[Others[N]] : number
}

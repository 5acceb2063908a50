/** How a C function's parameters are described, and the JavaScript values that stand for them. */

/** A one-element array that the call writes its result into. */
export type Out = [number]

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

/** The parameters of a library's functions, by exported name. Every function returns a status, and 0 is success. */
export type Signatures = Readonly<Record<string, ReadonlyArray<Kind>>>

type Value<K extends Kind> = K extends StructKind
  ? { readonly [Field in keyof K["struct"]]: K["struct"][Field] extends NumberKind ? number : Uint8Array }
  : Representation[K & keyof Representation]

export type Arguments<Kinds extends ReadonlyArray<Kind>> = { -readonly [I in keyof Kinds]: Value<Kinds[I]> }

/** A library's functions. */
export type Api<Calls extends Signatures> = { readonly [N in keyof Calls]: (...args: Arguments<Calls[N]>) => number }

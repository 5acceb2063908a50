/** The element types of buffers, and the typed arrays that hold them on the host. */

/** The array for each element type. Node 20 has no 16-bit float array, so those hold bits: see `Half`. */
export interface Arrays<B extends ArrayBufferLike = ArrayBufferLike> {
  i8: Int8Array<B>
  u8: Uint8Array<B>
  i16: Int16Array<B>
  u16: Uint16Array<B>
  i32: Int32Array<B>
  u32: Uint32Array<B>
  i64: BigInt64Array<B>
  u64: BigUint64Array<B>
  f16: Uint16Array<B>
  bf16: Uint16Array<B>
  f32: Float32Array<B>
  f64: Float64Array<B>
  bool: Uint8Array<B>
}

export type ElementType = keyof Arrays

/** An array that can be read into, or filled from, a buffer of this type. */
export type HostArray<T extends ElementType = ElementType> =
  Arrays[T] | (T extends "u8" | "bool" ? Uint8ClampedArray : never)

/** An array that this package makes. */
export type OwnArray<T extends ElementType = ElementType> = Arrays<ArrayBuffer>[T]

/** The element type that an array's class implies. */
export type TypeOf<A extends HostArray> = {
  [T in Exclude<ElementType, "f16" | "bf16" | "bool">]: A extends HostArray<T> ? T : never
}[Exclude<ElementType, "f16" | "bf16" | "bool">]

/** One element as a JavaScript value. */
export type Scalar<T extends ElementType> = T extends "bool"
  ? boolean
  : T extends "i64" | "u64"
    ? bigint | number
    : number

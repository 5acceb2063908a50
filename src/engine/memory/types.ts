/** The element types of buffers, and the arrays that hold them. `Element` exports these. */

/** The array for each element type. Those for the 16-bit floats hold bits: see `Half`. */
export interface Arrays<B extends ArrayBufferLike = ArrayBufferLike> {
  /** `signed char` */
  i8: Int8Array<B>
  /** `unsigned char` */
  u8: Uint8Array<B>
  /** `short` */
  i16: Int16Array<B>
  /** `unsigned short` */
  u16: Uint16Array<B>
  /** `int` */
  i32: Int32Array<B>
  /** `unsigned int` */
  u32: Uint32Array<B>
  /** `long long` */
  i64: BigInt64Array<B>
  /** `unsigned long long` */
  u64: BigUint64Array<B>
  /** `__half`, as bits. */
  f16: Uint16Array<B>
  /** `__nv_bfloat16`, as bits. */
  bf16: Uint16Array<B>
  /** `float` */
  f32: Float32Array<B>
  /** `double` */
  f64: Float64Array<B>
  /** `bool`, as 0 or 1. */
  bool: Uint8Array<B>
}

/**
 * The type of a buffer's elements, such as `f32` or `u8`. An `i` is a signed integer, a `u` an unsigned one and an `f`
 * a float, each followed by its count of bits. `Arrays` lists them all.
 */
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

/** One element as this package takes it. A 64-bit integer can be a bigint or a number. */
export type Scalar<T extends ElementType> = T extends "bool"
  ? boolean
  : T extends "i64" | "u64"
    ? bigint | number
    : number

/** One element as this package gives it. A 64-bit integer is a bigint. */
export type Value<T extends ElementType> = T extends "bool" ? boolean : T extends "i64" | "u64" ? bigint : number

/** `Float16Array`, if the program's `lib` declares it. */
type NativeHalfArray = typeof globalThis extends { Float16Array: { prototype: infer Instance } } ? Instance : never

/** What a buffer of this type takes besides a `HostArray`: for `f16`, a `Float16Array` where there is one. */
export type HalfArray<T extends ElementType> = [NativeHalfArray] extends [never]
  ? never
  : T extends "f16"
    ? NativeHalfArray
    : never

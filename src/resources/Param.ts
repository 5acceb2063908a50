/**
 * The types of a kernel's parameters. A list of them is a kernel's signature, which types and checks its launches.
 *
 * ```ts
 * // saxpy(float a, const float* x, float* y, int n)
 * const signature = [Param.f32, Param.constPtr("f32"), Param.ptr("f32"), Param.i32] as const
 * ```
 *
 * @module
 */
import {
  alignUp,
  bindableLayout,
  type Field,
  fp8Layouts,
  Kind,
  Layout,
  pointerLayout,
  scalarLayouts
} from "../engine/code/packing.js"
import { elementTypeOf } from "../engine/code/structure.js"
import { problemAsElement } from "../engine/memory/StructRange.js"
import { markClass } from "../errors/copies.js"
import { ArgumentError } from "../errors/thrown.js"
import { flag, INT_MAX, integer, knownOptions, mustBe, record, show } from "../errors/validate.js"
import { Struct } from "../native/cuda/structs.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType, Scalar } from "./Element.js"
import { rememberOptions } from "./internal/structOptions.js"
import type { StructBuffer } from "./StructBuffer.js"
import type { Surface } from "./Surface.js"
import type { TensorMap } from "./TensorMap.js"
import type { Texture } from "./Texture.js"

markClass(Layout)

declare const Accepts: unique symbol

/** A C type that takes JavaScript values of type `A`. One made from bad arguments is refused by `Kernel.get`. */
export interface Param<in A> {
  readonly _tag: "Param"
  /** Its name in messages, such as `const f32*`. */
  readonly label: string
  /** In bytes. */
  readonly size: number
  readonly [Accepts]?: (value: A) => void
}

/** A parameter of any type. */
export type Any = Param<never>

/** The values that a parameter takes. */
export type Value<P> = P extends Param<infer A> ? A : never

/** The arguments that a signature takes. */
export type Values<S extends ReadonlyArray<Any>> = { -readonly [I in keyof S]: Value<S[I]> }

/** `signed char` */
export const i8: Param<number> = scalarLayouts.i8
/** `unsigned char` */
export const u8: Param<number> = scalarLayouts.u8
/** `short` */
export const i16: Param<number> = scalarLayouts.i16
/** `unsigned short` */
export const u16: Param<number> = scalarLayouts.u16
/** `int` */
export const i32: Param<number> = scalarLayouts.i32
/** `unsigned int` */
export const u32: Param<number> = scalarLayouts.u32
/** `long long`. A number must be a safe integer. */
export const i64: Param<bigint | number> = scalarLayouts.i64
/** `unsigned long long` or `size_t`. A number must be a safe integer. */
export const u64: Param<bigint | number> = scalarLayouts.u64
/** `bool` */
export const bool: Param<boolean> = scalarLayouts.bool
/** `__half`, a 16-bit float. Like `bf16`, `f32` and `f64`, it takes NaN and the infinities, but no finite number past its range. */
export const f16: Param<number> = scalarLayouts.f16
/** `__nv_bfloat16`, a 16-bit float with nearly the range of `float`. */
export const bf16: Param<number> = scalarLayouts.bf16
/** `float` */
export const f32: Param<number> = scalarLayouts.f32
/** `double` */
export const f64: Param<number> = scalarLayouts.f64
/** `__nv_fp8_e4m3`, an 8-bit float that reaches 448. It has NaN but no infinities, so it refuses those. */
export const f8e4m3: Param<number> = fp8Layouts.f8e4m3
/** `__nv_fp8_e5m2`, an 8-bit float that reaches 57,344. */
export const f8e5m2: Param<number> = fp8Layouts.f8e5m2

/** `cudaTextureObject_t`, which takes a `Texture`. */
export const texture: Param<Texture> = bindableLayout("Texture", 8, 8)
/** `cudaSurfaceObject_t`, which takes a `Surface`. */
export const surface: Param<Surface> = bindableLayout("Surface", 8, 8)
/**
 * `const __grid_constant__ CUtensorMap`. As a field of a `struct` it is aligned to 64 bytes. Some toolkits align it to
 * 128, so place it with `structAt` if that makes a difference.
 */
export const tensorMap: Param<TensorMap> = bindableLayout("TensorMap", Struct.CUtensorMap.size, 64)

const invalid = (problem: string): Layout => Object.assign(new Layout(Kind.struct, "invalid", 0, 1), { problem })

/** Makes a layout. An argument that is refused on the way gives an invalid one. */
const orInvalid = (make: () => Layout): Layout => {
  try {
    return make()
  } catch (error) {
    if (error instanceof ArgumentError) return invalid(`${error.argument} ${error.problem}`)
    throw error
  }
}

const layoutOf = (param: unknown): Layout =>
  param instanceof Layout ? param : invalid(`a part ${mustBe("", "a Param", param).problem}`)

const scalarOf = (type: unknown): Layout => {
  if (typeof type === "string" && Object.hasOwn(scalarLayouts, type)) return scalarLayouts[type as ElementType]
  const isFp8 = typeof type === "string" && Object.hasOwn(fp8Layouts, type)
  const cure = isFp8 ? `. Use Param.${type} in Param.ptrTo or Param.array` : ""
  return invalid(`${show(type)} is not an element type${cure}`)
}

const pointer = (element: ElementType | undefined, writes: boolean): Layout => {
  const { problem } = scalarOf(element ?? "u8")
  return problem === undefined ? pointerLayout(element, writes) : invalid(problem)
}

/**
 * A pointer that the kernel may write through. With no type it is `void*`, and takes any buffer.
 *
 * ```ts
 * Param.ptr("f32") // float*
 * ```
 */
export const ptr = <T extends ElementType = ElementType>(type?: T): Param<DeviceBuffer<T>> => pointer(type, true)

/**
 * A pointer that the kernel only reads through. Readers of a buffer on different streams run side by side.
 *
 * ```ts
 * Param.constPtr("u8") // const unsigned char*
 * ```
 */
export const constPtr = <T extends ElementType = ElementType>(type?: T): Param<DeviceBuffer<T>> => pointer(type, false)

/**
 * A pointer that also takes `null`.
 *
 * ```ts
 * Param.nullable(Param.constPtr("f32"))
 * ```
 *
 * @function
 */
export const nullable: {
  <A, T extends ElementType>(
    param: Param<StructBuffer<A> | DeviceBuffer<T>>
  ): Param<StructBuffer<A> | DeviceBuffer<T> | null>
  <T extends ElementType>(param: Param<DeviceBuffer<T>>): Param<DeviceBuffer<T> | null>
} = (param: Any): Layout => {
  const { element, kind, label, pointee, problem, writes } = layoutOf(param)
  if (kind !== Kind.pointer) return invalid(problem ?? `only a pointer can be nullable, not ${label}`)
  const layout = new Layout(kind, `${label} or null`, 8, 8)
  return Object.assign(layout, { element, pointee, writes, holdsPointer: true, nullable: true })
}

/**
 * What else a pointer takes.
 *
 * @inline
 */
type PointerOptions<T extends ElementType = ElementType, N extends boolean = boolean> = {
  /** Whether the pointer also takes `null`. */
  readonly nullable?: N | undefined
  /** The scalar that the element is made of, such as `f32` for `float4`. The types then allow a buffer of it. */
  readonly elements?: T | undefined
}

/** What a pointer to elements of `A` takes: a `StructBuffer` of them, raw bytes, and whatever its options add. */
export type Pointer<A, T extends ElementType = never, N extends boolean = false> =
  StructBuffer<A> | DeviceBuffer<"u8" | T> | ([N] extends [true] ? null : never)

const pointerTo = (element: unknown, options: PointerOptions = {}, writes: boolean): Layout =>
  orInvalid(() => {
    const pointee = layoutOf(element)
    const problem = problemAsElement(pointee)
    if (problem !== undefined) return invalid(problem)
    const { elements, nullable } = knownOptions("options", options, { nullable: true, elements: true })
    const scalar = elementTypeOf(pointee)
    if (elements !== undefined && elements !== scalar) {
      throw mustBe("elements", `${scalar ?? "left out"} for ${pointee.label}`, elements)
    }
    const takesNull = flag("nullable", nullable)
    const label = `${writes ? "" : "const "}${pointee.label}*${takesNull ? " or null" : ""}`
    const layout = new Layout(Kind.pointer, label, 8, 8)
    return Object.assign(layout, { pointee, writes, holdsPointer: true, nullable: takesNull })
  })

/**
 * A pointer to structs, vectors or any other type with no pointer in it, which the kernel may write through. It takes a
 * `StructBuffer` whose elements have the same fields at the same offsets, or raw bytes in a buffer of `u8`.
 *
 * ```ts
 * Param.ptrTo(Particle) // Particle*
 * Param.ptrTo(Param.vector("f32", 4), { elements: "f32" }) // float4*, which also takes a buffer of f32
 * ```
 */
export const ptrTo = <A, T extends ElementType = never, N extends boolean = false>(
  element: Param<A>,
  options?: PointerOptions<T, N>
): Param<Pointer<A, T, N>> => pointerTo(element, options, true)

/**
 * `ptrTo`, for a pointer that the kernel only reads through.
 *
 * ```ts
 * Param.constPtrTo(Particle) // const Particle*
 * ```
 */
export const constPtrTo = <A, T extends ElementType = never, N extends boolean = false>(
  element: Param<A>,
  options?: PointerOptions<T, N>
): Param<Pointer<A, T, N>> => pointerTo(element, options, false)

/** The largest array or struct. A kernel's parameters have a far lower limit, which `Kernel.get` checks. */
const MAX_BYTES = INT_MAX

const repeat = (element: Layout, length: number, label: string, align: number): Layout => {
  if (element.problem !== undefined) return element
  if (!Number.isInteger(length) || length < 1 || length * element.size > MAX_BYTES) {
    return invalid(`an array's length must be an integer from 1 to ${Math.floor(MAX_BYTES / element.size)}`)
  }
  const fields = [{ key: "", offset: 0, layout: element }]
  const layout = new Layout(Kind.array, label, length * element.size, align)
  return Object.assign(layout, { fields, length, holdsPointer: element.holdsPointer })
}

/**
 * A fixed-size array, as a field of a struct or an element of a `StructBuffer`.
 *
 * ```ts
 * Param.struct({ taps: Param.array(Param.f32, 5) }) // struct { float taps[5]; }
 * ```
 */
export const array = <A>(element: Param<A>, length: number): Param<ArrayLike<A>> => {
  const layout = layoutOf(element)
  return repeat(layout, length, `${layout.label}[${show(length)}]`, layout.align)
}

type Tuple<A, N> = N extends 1
  ? readonly [A]
  : N extends 2
    ? readonly [A, A]
    : N extends 3
      ? readonly [A, A, A]
      : readonly [A, A, A, A]

/**
 * A built-in vector type by value, with CUDA's alignment: `vector("f32", 4)` is `float4`.
 *
 * ```ts
 * Param.vector("i32", 2) // int2, which takes [1, 2]
 * ```
 */
export const vector = <T extends Exclude<ElementType, "bool">, N extends 1 | 2 | 3 | 4>(
  type: T,
  length: N
): Param<Tuple<Scalar<T>, N>> => {
  if (![1, 2, 3, 4].includes(length)) return invalid(`a vector has 1 to 4 elements, not ${show(length)}`)
  const element = scalarOf(type)
  return repeat(
    element,
    length,
    `${element.label}x${length}`,
    length === 3 ? element.size : Math.min(16, element.size * length)
  )
}

const structOf = (fields: ReadonlyArray<Field>, size: number, align: number): Layout => {
  const label = fields.length === 0 ? "struct {}" : `struct { ${fields.map(({ key }) => key).join(", ")} }`
  const holdsPointer = fields.some(({ layout }) => layout.holdsPointer)
  return Object.assign(new Layout(Kind.struct, label, size, align), { fields, holdsPointer })
}

/**
 * A struct by value, laid out as C does, with the fields in the order written. `align` is its `__align__`.
 *
 * ```ts
 * // struct Particle { float3 position; int id; };
 * const Particle = Param.struct({ position: Param.vector("f32", 3), id: Param.i32 })
 * ```
 */
export const struct = <const F extends Readonly<Record<string, Any>>>(
  fields: F,
  options?: {
    /** In bytes: a power of two, at most 128. The struct is never aligned to less than its fields are. */
    readonly align?: number | undefined
  }
): Param<{ readonly [K in keyof F]: Value<F[K]> }> => {
  const entries = typeof fields === "object" && fields !== null ? Object.entries(fields) : []
  if (entries.length === 0) return invalid("a struct needs at least one field")
  let align = options?.align ?? 1
  if (![1, 2, 4, 8, 16, 32, 64, 128].includes(align)) return invalid("align must be a power of two, at most 128")
  let end = 0
  const placed: Array<Field> = []
  for (const [key, param] of entries) {
    // JavaScript lists such keys first, whatever order they were written in.
    if (/^\d+$/.test(key)) return invalid(`the field name ${key} is a number`)
    const field = layoutOf(param)
    if (field.problem !== undefined) return invalid(`in field ${key}, ${field.problem}`)
    placed.push({ key, layout: field, offset: alignUp(end, field.align) })
    end = alignUp(end, field.align) + field.size
    align = Math.max(align, field.align)
  }
  const layout = structOf(placed, alignUp(end, align), align)
  if (options !== undefined) rememberOptions(layout, options)
  return layout
}

/** Device memory is allocated at multiples of 256 bytes, so no larger alignment could be kept. */
const ALIGNMENTS = [1, 2, 4, 8, 16, 32, 64, 128, 256]

const placeField = (key: string, placement: unknown): Field => {
  if (!Array.isArray(placement) || placement.length !== 2) {
    throw mustBe(`field ${key}`, "an offset and a Param, as in [0, Param.f32]", placement)
  }
  const layout = layoutOf(placement[1])
  if (layout.problem !== undefined) throw new ArgumentError(`in field ${key},`, layout.problem)
  return { key, layout, offset: integer(`the offset of field ${key}`, placement[0], 0, MAX_BYTES) }
}

/** Checks that each field, in the order of their offsets, ends before the next one or the struct's end. */
const assertFieldsFit = (fields: ReadonlyArray<Field>, size: number): void => {
  for (const [index, { key, layout, offset }] of fields.entries()) {
    const next = fields[index + 1]
    const end = offset + layout.size
    if (end > size) throw new ArgumentError(`field ${key}`, `ends at byte ${end}, past the struct's size of ${size}`)
    if (next !== undefined && end > next.offset) {
      throw new ArgumentError(`field ${key}`, `ends at byte ${end}, but field ${next.key} starts at ${next.offset}`)
    }
  }
}

/**
 * A struct with its `sizeof`, its `alignof` and each field's `offsetof` given. It describes what `struct` cannot, such as
 * a packed or empty struct, a base class, or `alignas` on a field. The bytes between fields are written as zeros.
 *
 * ```ts
 * // struct Sample { float x; alignas(16) int y; };
 * const Sample = Param.structAt({ size: 32, align: 16 }, { x: [0, Param.f32], y: [16, Param.i32] })
 * ```
 */
export const structAt = <const F extends Readonly<Record<string, readonly [offset: number, type: Any]>>>(
  shape: {
    /** Its `sizeof`, a multiple of `align`. */
    readonly size: number
    /** Its `alignof`: a power of two, at most 256. */
    readonly align: number
  },
  fields: F
): Param<{ readonly [K in keyof F]: Value<F[K][1]> }> =>
  orInvalid(() => {
    const { align, size } = knownOptions("options", shape, { size: true, align: true })
    integer("size", size, 1, MAX_BYTES)
    if (!ALIGNMENTS.includes(align)) throw mustBe("align", "a power of two, at most 256", align)
    if (size % align !== 0) throw mustBe("size", `a multiple of the alignment, ${align}`, size)
    const placed = Object.entries(record("fields", fields)).map(([key, placement]) => placeField(key, placement))
    placed.sort((first, second) => first.offset - second.offset)
    assertFieldsFit(placed, size)
    return structOf(placed, size, align)
  })

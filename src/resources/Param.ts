/**
 * The types of a kernel's parameters. A list of them is a kernel's signature, which types and checks its launches.
 *
 * ```ts
 * // saxpy(float a, const float* x, float* y, int n)
 * const signature = [Param.f32, Param.constPtr("f32"), Param.ptr("f32"), Param.i32] as const
 * ```
 */
import { MAX_PARAMETER_BYTES } from "../engine/code/LaunchBlock.js"
import { alignUp, type Field, Kind, Layout, scalarLayouts } from "../engine/code/packing.js"
import { markClass } from "../errors/copies.js"
import { mustBe, show } from "../errors/validate.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType, Scalar } from "./Element.js"
import { rememberOptions } from "./internal/structOptions.js"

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

export type Any = Param<never>

/** The values that a parameter takes. */
export type Value<P> = P extends Param<infer A> ? A : never

/** The arguments that a signature takes. */
export type Values<S extends ReadonlyArray<Any>> = { -readonly [I in keyof S]: Value<S[I]> }

export const i8: Param<number> = scalarLayouts.i8
export const u8: Param<number> = scalarLayouts.u8
export const i16: Param<number> = scalarLayouts.i16
export const u16: Param<number> = scalarLayouts.u16
export const i32: Param<number> = scalarLayouts.i32
export const u32: Param<number> = scalarLayouts.u32
/** A number must be a safe integer. */
export const i64: Param<bigint | number> = scalarLayouts.i64
/** Also `size_t`. A number must be a safe integer. */
export const u64: Param<bigint | number> = scalarLayouts.u64
export const bool: Param<boolean> = scalarLayouts.bool
/** `__half`. Like every float it takes NaN and the infinities, but no finite number past its range. */
export const f16: Param<number> = scalarLayouts.f16
/** `__nv_bfloat16` */
export const bf16: Param<number> = scalarLayouts.bf16
export const f32: Param<number> = scalarLayouts.f32
export const f64: Param<number> = scalarLayouts.f64

const invalid = (problem: string): Layout => Object.assign(new Layout(Kind.struct, "invalid", 0, 1), { problem })

const layoutOf = (param: unknown): Layout =>
  param instanceof Layout ? param : invalid(`a part ${mustBe("", "a Param", param).problem}`)

const scalarOf = (type: unknown): Layout =>
  typeof type === "string" && Object.hasOwn(scalarLayouts, type)
    ? scalarLayouts[type as ElementType]
    : invalid(`${show(type)} is not an element type`)

const pointer = (element: ElementType | undefined, writes: boolean): Layout => {
  const { problem } = scalarOf(element ?? "u8")
  if (problem !== undefined) return invalid(problem)
  const label = `${writes ? "" : "const "}${element ?? "void"}*`
  return Object.assign(new Layout(Kind.pointer, label, 8, 8), { element, writes })
}

/** A pointer that the kernel may write through. With no type it is `void*`, and takes any buffer. */
export const ptr = <T extends ElementType = ElementType>(type?: T): Param<DeviceBuffer<T>> => pointer(type, true)

/** A pointer that the kernel only reads through. Readers of a buffer on different streams run side by side. */
export const constPtr = <T extends ElementType = ElementType>(type?: T): Param<DeviceBuffer<T>> => pointer(type, false)

/** A pointer that also takes `null`. */
export const nullable = <T extends ElementType>(param: Param<DeviceBuffer<T>>): Param<DeviceBuffer<T> | null> => {
  const { element, kind, label, problem, writes } = layoutOf(param)
  if (kind !== Kind.pointer) return invalid(problem ?? `only a pointer can be nullable, not ${label}`)
  return Object.assign(new Layout(kind, `${label} or null`, 8, 8), { element, writes, nullable: true })
}

const repeat = (element: Layout, length: number, label: string, align: number): Layout => {
  if (element.problem !== undefined) return element
  if (!Number.isInteger(length) || length < 1 || length * element.size > MAX_PARAMETER_BYTES) {
    return invalid(`an array's length must be an integer from 1 to ${Math.floor(MAX_PARAMETER_BYTES / element.size)}`)
  }
  const fields = [{ key: "", offset: 0, layout: element }]
  return Object.assign(new Layout(Kind.array, label, length * element.size, align), { fields, length })
}

/** A fixed-size array, as a field of a struct. */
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

/** A built-in vector type by value, with CUDA's alignment: `vector("f32", 4)` is `float4`. */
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

/** A struct by value, laid out as C does, with the fields in the order written. `align` is its `__align__`. */
export const struct = <const F extends Readonly<Record<string, Any>>>(
  fields: F,
  options?: { readonly align?: number | undefined }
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
  const label = `struct { ${placed.map(({ key }) => key).join(", ")} }`
  const layout = Object.assign(new Layout(Kind.struct, label, alignUp(end, align), align), { fields: placed })
  if (options !== undefined) rememberOptions(layout, options)
  return layout
}

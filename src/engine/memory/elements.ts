/** Element types, and the typed arrays that hold them on the host. */
import { mustBe, named } from "../../errors/validate.js"
import { typedArrays } from "../../native/elements.js"
import type { ElementType, HostArray } from "./types.js"

interface ArrayClass {
  readonly name: string
  readonly BYTES_PER_ELEMENT: number
  new (length: number): HostArray
  new (buffer: ArrayBuffer, offset: number, length: number): HostArray
}

export const arrayClasses: Readonly<Record<ElementType, ArrayClass>> = typedArrays

/** Checks a type's name and gives its size. */
export const bytesPerElement = (type: unknown, argument = "type"): number =>
  named(argument, arrayClasses, type).BYTES_PER_ELEMENT

const typeByClass = new Map<string, ElementType>([
  ["Uint8ClampedArray", "u8"],
  ["Float16Array", "f16"]
])
for (const [type, { name }] of Object.entries(arrayClasses)) {
  if (!typeByClass.has(name)) typeByClass.set(name, type as ElementType)
}

/** The type that an array's class implies. It goes by tag, so arrays of another realm work too. */
export const impliedType = (argument: string, array: unknown): ElementType => {
  const type = ArrayBuffer.isView(array) ? typeByClass.get((array as HostArray)[Symbol.toStringTag]) : undefined
  if (type === undefined) throw mustBe(argument, "a typed array", array)
  return type
}

/** Checks that the value is an array that can hold elements of this type. */
export const hostArray = (argument: string, type: ElementType, array: unknown): HostArray => {
  const expected = arrayClasses[type]
  const implied = impliedType(argument, array)
  // A Uint16Array can hold the bits of any 16-bit type, but a Float16Array holds f16 alone.
  const fits = implied === "f16" ? type === "f16" : arrayClasses[implied] === expected
  if (fits) return array as HostArray
  throw mustBe(argument, `of class ${expected.name} to hold ${type}`, array)
}

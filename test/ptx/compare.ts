/** Compares a launch's outputs with the GPU's. */
import type { Case, Element, Tolerance } from "./case.js"

export const sizeOf = (element: Element): number => Number(/\d+/.exec(element)) / 8

const half = (bits: number): number => {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024]
  const magnitude =
    exponent === 31
      ? fraction === 0
        ? Infinity
        : NaN
      : (Math.sign(exponent) + fraction) * 2 ** (Math.max(exponent, 1) - 15)
  return bits >> 15 === 0 ? magnitude : -magnitude
}

const numberIn = (bytes: Buffer, element: Element): number | undefined => {
  if (element === "f64") return bytes.readDoubleLE()
  if (element === "f32") return bytes.readFloatLE()
  if (element === "bf16") return Buffer.concat([Buffer.alloc(2), bytes]).readFloatLE()
  return element === "f16" ? half(bytes.readUInt16LE()) : undefined
}

const agree = (a: number | undefined, b: number | undefined, tolerance: Tolerance | undefined): boolean => {
  if (a === undefined || b === undefined) return false
  if (Number.isNaN(a) && Number.isNaN(b)) return true
  if (tolerance === undefined || !Number.isFinite(a - b)) return false
  return Math.abs(a - b) <= Math.max(tolerance.absolute, tolerance.relative * Math.abs(b))
}

const show = (bytes: Buffer, element: Element): string => {
  const number = numberIn(bytes, element)
  return `0x${Buffer.from(bytes.toReversed()).toString("hex")}${number === undefined ? "" : ` (${number})`}`
}

/** One line for each of the first few elements that differ. */
export const differences = (launch: Case, actual: Buffer, expected: Buffer): Array<string> => {
  if (actual.equals(expected)) return []
  if (actual.length !== expected.length)
    return [`${actual.length} bytes of output, but the GPU gave ${expected.length}`]
  const found: Array<string> = []
  let at = 0
  launch.args().forEach((arg, position) => {
    if (!("bytes" in arg) || arg.compareAs === undefined) return
    const { compareAs: element } = arg
    const size = sizeOf(element)
    for (let index = 0; index < arg.bytes.length / size; index++, at += size) {
      const [ours, theirs] = [actual.subarray(at, at + size), expected.subarray(at, at + size)]
      if (ours.equals(theirs) || agree(numberIn(ours, element), numberIn(theirs, element), launch.tolerance)) continue
      if (launch.isDefined?.(index) === false) continue
      const where = launch.explain?.(index) ?? `argument ${position}, element ${index}`
      found.push(`${where}: ${show(ours, element)}, but the GPU gave ${show(theirs, element)}`)
    }
  })
  return found.length > 6 ? [...found.slice(0, 6), `and ${found.length - 6} more`] : found
}

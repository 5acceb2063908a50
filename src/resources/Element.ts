/**
 * The element types of buffers, and the typed arrays that hold them on the host.
 *
 * ```ts
 * const sizeOf = <T extends Element.ElementType>(array: Element.HostArray<T>) => array.byteLength
 * const floats: Element.OwnArray<"f32"> = new Float32Array(4)
 * ```
 *
 * @module
 */

export type {
  Arrays,
  ElementType,
  HalfArray,
  HostArray,
  OwnArray,
  Scalar,
  TypeOf,
  Value
} from "../engine/memory/types.js"

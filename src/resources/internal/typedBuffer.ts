import type { DeviceRange } from "../../engine/memory/ranges.js"
import type { DeviceBuffer } from "../DeviceBuffer.js"
import type { ElementType } from "../Element.js"

/** Puts the element type, which is checked at run time, into the static type. */
export const typedBuffer = <T extends ElementType>(range: DeviceRange): DeviceBuffer<T> =>
  range as DeviceRange & { type: T }

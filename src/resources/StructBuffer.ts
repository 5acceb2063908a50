/**
 * Device memory for structs, vectors and 8-bit floats, read and written as plain values by the layouts of `Param`. It
 * is the memory of a `DeviceBuffer`, so work on it is ordered, captured and waited for in the same way.
 *
 * ```ts
 * const Particle = Param.struct({ position: Param.vector("f32", 3), id: Param.i32 })
 * const particles = yield* StructBuffer.from([{ position: [0, 0, 1], id: 7 }], Particle)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import type { Layout } from "../engine/code/packing.js"
import { refuseInCapture } from "../engine/graph/Recording.js"
import { assertRoomForValues } from "../engine/memory/heapRoom.js"
import { assertSameLength, deviceRange, sizeOfElements } from "../engine/memory/ranges.js"
import { elementLayout, StructRange, structRange, viewAs } from "../engine/memory/StructRange.js"
import { checkValues, packValues, unpackValues } from "../engine/memory/structValues.js"
import type { InvalidArgument, ResourceError, ResourceReleased } from "../errors/CudaError.js"
import type { CudaContext } from "./CudaContext.js"
import * as DeviceBuffer from "./DeviceBuffer.js"
import { attempt, run } from "./internal/bridge.js"
import { routeOf } from "./internal/services.js"
import { warnOfStructOptions } from "./internal/structOptions.js"
import { typedBuffer } from "./internal/typedBuffer.js"
import type { Param } from "./Param.js"

/** Device memory whose elements are written from values of type `A`. */
export interface StructBuffer<in out A> extends Pipeable, Inspectable {
  readonly _tag: "StructBuffer"
  /** The context that it belongs to. */
  readonly context: CudaContext
  /** The layout of each element. */
  readonly element: Param<A>
  /** In elements. */
  readonly length: number
  /** Its size in bytes. */
  readonly byteLength: number
  /** The same memory, for copies, pinned buffers and whatever else takes a `DeviceBuffer`. */
  readonly bytes: DeviceBuffer.DeviceBuffer<"u8">
}

/** What a value that is written as `A` is read back as. A 64-bit integer is a bigint, and an array is a plain one. */
export type Read<A> = [A] extends [bigint | number]
  ? bigint extends A
    ? bigint
    : number
  : [A] extends [boolean]
    ? boolean
    : number extends keyof A
      ? A extends ReadonlyArray<unknown>
        ? { -readonly [I in keyof A]: Read<A[I]> }
        : Array<Read<A[number & keyof A]>>
      : { -readonly [K in keyof A]: Read<A[K]> }

type Acquired<A> = Effect.Effect<StructBuffer<A>, ResourceError, CudaContext | Scope>

type Viewed<A> = Effect.Effect<StructBuffer<A>, InvalidArgument | ResourceReleased>

/** Puts the types that are checked at run time into the static type. */
const typed = <A>(range: StructRange): StructBuffer<A> => range as StructRange & { bytes: { type: "u8" } }

const checkElement = (element: unknown): Effect.Effect<Layout, InvalidArgument> =>
  attempt<Layout, InvalidArgument>(() => elementLayout(element)).pipe(
    Effect.tap((layout) => warnOfStructOptions([layout]))
  )

/** Gives the element's layout to the bytes that `obtain` acquires, whose release is the buffer's. */
const acquire = <A>(
  element: Param<A>,
  obtain: (layout: Layout) => Effect.Effect<DeviceBuffer.DeviceBuffer<"u8">, ResourceError, CudaContext | Scope>
): Acquired<A> =>
  Effect.flatMap(checkElement(element), (layout) =>
    Effect.map(obtain(layout), (bytes) => typed<A>(new StructRange(deviceRange(bytes), layout)))
  )

const byteLengthOf = ({ size }: Layout, length: number) => attempt(() => sizeOfElements(size, length))

/**
 * Allocates `length` elements, whose values are whatever the memory last held.
 *
 * ```ts
 * const particles = yield* StructBuffer.make(Particle, 1000)
 * ```
 */
export const make = <A>(
  element: Param<A>,
  length: number
): Effect.Effect<StructBuffer<A>, ResourceError, CudaContext | Scope> =>
  acquire(element, (layout) => Effect.flatMap(byteLengthOf(layout, length), (size) => DeviceBuffer.make("u8", size)))

/**
 * Allocates `length` elements, with every byte zero.
 *
 * ```ts
 * const colours = yield* StructBuffer.zeros(Param.vector("f32", 4), 256)
 * ```
 */
export const zeros = <A>(
  element: Param<A>,
  length: number
): Effect.Effect<StructBuffer<A>, ResourceError, CudaContext | Scope> =>
  acquire(element, (layout) => Effect.flatMap(byteLengthOf(layout, length), (size) => DeviceBuffer.zeros("u8", size)))

/**
 * Allocates a copy of the values. Leave them alone until the effect ends. If one is refused, nothing is allocated.
 *
 * ```ts
 * const points = yield* StructBuffer.from([[0, 0], [3, 4]], Param.vector("f32", 2))
 * ```
 */
export const from = <A>(
  values: ArrayLike<NoInfer<A>>,
  element: Param<A>
): Effect.Effect<StructBuffer<A>, ResourceError, CudaContext | Scope> =>
  acquire(element, (layout) => {
    const packing = run((caller) => {
      refuseInCapture(routeOf(caller), "StructBuffer.from")
      return packValues(layout, checkValues(values))
    })
    return Effect.flatMap(packing, (bytes) => DeviceBuffer.from(bytes, "u8"))
  })

/**
 * Fills the buffer from as many values as it has elements. Leave them alone until the effect ends. If one is refused,
 * nothing is written.
 *
 * ```ts
 * yield* StructBuffer.upload(particles, [{ position: [0, 0, 1], id: 7 }])
 * ```
 */
export const upload = <A>(
  buffer: StructBuffer<A>,
  values: ArrayLike<NoInfer<A>>
): Effect.Effect<void, ResourceError> => {
  const packing = run((caller) => {
    const { bytes, element, length } = structRange(buffer)
    refuseInCapture(routeOf(caller), "StructBuffer.upload")
    bytes.assertLive()
    const checked = checkValues(values)
    assertSameLength("values", checked.length, length)
    return packValues(element, checked)
  })
  return Effect.flatMap(packing, (bytes) => DeviceBuffer.upload(buffer.bytes, bytes))
}

/**
 * Waits for the work that writes the buffer, and gives its elements. Too many for the heap are `OutOfMemory`.
 *
 * ```ts
 * for (const { id, position } of yield* StructBuffer.download(particles)) console.log(id, position)
 * ```
 */
export const download = <A>(buffer: StructBuffer<A>): Effect.Effect<Array<Read<A>>, ResourceError> =>
  Effect.gen(function* () {
    const self = yield* attempt(() => structRange(buffer))
    yield* run((caller) => {
      refuseInCapture(routeOf(caller), "StructBuffer.download")
      self.bytes.assertLive()
      return assertRoomForValues(self.element, self.length)
    })
    const bytes = yield* DeviceBuffer.download(typedBuffer<"u8">(self.bytes))
    return (yield* run(() => unpackValues(self.element, bytes))) as Array<Read<A>>
  })

/**
 * The elements from `start` up to `end`, in the same memory.
 *
 * ```ts
 * const first = yield* StructBuffer.slice(particles, 0, 1)
 * ```
 */
export const slice = <A>(
  buffer: StructBuffer<A>,
  start: number,
  end?: number
): Effect.Effect<StructBuffer<A>, InvalidArgument | ResourceReleased> =>
  attempt(() => typed<A>(structRange(buffer).slice(start, end)))

/**
 * The memory of a `DeviceBuffer`, such as a module's variable, as elements of this type. It must hold a whole number of
 * them, at an address that suits their alignment.
 *
 * ```ts
 * const points = yield* StructBuffer.view(x, Param.vector("f32", 2))
 * ```
 */
export const view = <A>(
  buffer: DeviceBuffer.DeviceBuffer,
  element: Param<A>
): Effect.Effect<StructBuffer<A>, InvalidArgument | ResourceReleased> =>
  Effect.flatMap(checkElement(element), (layout): Viewed<A> =>
    attempt(() => typed<A>(viewAs(deviceRange(buffer), layout)))
  )

/**
 * Typed arrays in the GPU's own memory, which is where kernels read and write. JavaScript cannot index one: it uploads
 * and downloads. Work on a buffer is ordered across streams for you, and its memory is freed when its scope has closed
 * and the last work that uses it is done.
 *
 * ```ts
 * const buffer = yield* DeviceBuffer.from(Float32Array.of(1, 2, 3))
 * const array = yield* DeviceBuffer.download(buffer)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import type { ContextImpl } from "../engine/context/Context.js"
import type { Allocation } from "../engine/memory/Allocation.js"
import { borrowMemory } from "../engine/memory/borrow.js"
import { copy2DCommand, copyCommand } from "../engine/memory/copies.js"
import { bytesPerElement, hostArray, impliedType } from "../engine/memory/elements.js"
import { fillCommand } from "../engine/memory/fill.js"
import { deviceRange } from "../engine/memory/ranges.js"
import type { HalfArray } from "../engine/memory/types.js"
import type { Task } from "../engine/scheduling/task.js"
import { submit } from "../engine/stream/submit.js"
import type { InvalidArgument, ResourceError, ResourceReleased } from "../errors/CudaError.js"
import { callback } from "../errors/validate.js"
import { allocate, allocateNow, rangeOf, startAllocation } from "./buffer/allocate.js"
import { tryUploadNow, upload } from "./buffer/transfers.js"
import type { CudaContext } from "./CudaContext.js"
import type { ElementType, HostArray, Scalar, TypeOf } from "./Element.js"
import type { Caller } from "./internal/adapter/index.js"
import { bracket } from "./internal/bracket.js"
import { attempt, run } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { contextIn, routeOf } from "./internal/services.js"
import { acquireInScope, type Group, withGroup } from "./internal/sharedFinalizer.js"
import { typedBuffer } from "./internal/typedBuffer.js"
import { returnedEffect } from "./internal/userEffect.js"
import type { PinnedBuffer } from "./PinnedBuffer.js"

export * from "./buffer/files.js"
export { download, downloadWith, get, upload, uploadWith } from "./buffer/transfers.js"

/** Device memory for `length` elements of the type `T`. */
export interface DeviceBuffer<out T extends ElementType = ElementType> extends Pipeable, Inspectable {
  readonly _tag: "DeviceBuffer"
  /** The context that it belongs to. */
  readonly context: CudaContext
  /** The type of its elements, such as `f32`. */
  readonly type: T
  /** In elements. */
  readonly length: number
  /** Its size in bytes. */
  readonly byteLength: number
}

type Acquired<T extends ElementType> = Effect.Effect<DeviceBuffer<T>, ResourceError, CudaContext | Scope>

const whole = <T extends ElementType>(allocation: Allocation, type: T, length: number): DeviceBuffer<T> =>
  typedBuffer(rangeOf(allocation, type, length))

const scopedBuffer = <T extends ElementType>(
  type: T,
  length: number,
  obtain: (context: ContextImpl, caller: Caller) => Task<Allocation>
): Acquired<T> => Effect.map(acquireInScope(obtain), (allocation) => whole(allocation, type, length))

/** Lets other streams use a new buffer without waiting for the next kernel on the stream that allocated it. */
const readyForOtherStreams = (allocation: Allocation): Allocation => {
  allocation.usage.lastStream?.admission.markBeforeNextLaunch()
  return allocation
}

/** The usual case of `make`, in one step. */
const makeNow = <T extends ElementType>(
  caller: Caller,
  group: Group | undefined,
  type: T,
  length: number
): DeviceBuffer<T> | undefined => {
  if (group === undefined) return undefined
  const allocation = allocateNow(contextIn(caller), caller, type, length)
  if (allocation === undefined) return undefined
  group.push(allocation)
  return whole(readyForOtherStreams(allocation), type, length)
}

const makeLater = <T extends ElementType>(type: T, length: number): Acquired<T> =>
  scopedBuffer(type, length, function* (context, caller) {
    return readyForOtherStreams(yield* allocate(context, caller, type, length))
  })

/**
 * Allocates `length` elements, whose values are whatever the memory last held.
 *
 * ```ts
 * const output = yield* DeviceBuffer.make("f32", 1024)
 * ```
 */
export const make = <T extends ElementType>(
  type: T,
  length: number
): Effect.Effect<DeviceBuffer<T>, ResourceError, CudaContext | Scope> =>
  withGroup((caller, group): Acquired<T> => {
    const buffer = makeNow(caller, group, type, length)
    return buffer === undefined ? makeLater(type, length) : Exit.succeed(buffer)
  })

/**
 * A buffer for one effect. It costs far less than a scope, so use it for temporaries in a hot path.
 * A graph outlives the effect that it captures, so its buffers need a scope.
 *
 * ```ts
 * const doubled = yield* DeviceBuffer.withTemporary("f32", n, (spare) =>
 *   DeviceBuffer.fill(spare, 0).pipe(
 *     Effect.andThen(Kernel.launch(saxpy, Kernel.cover(n), 2, x, spare, n)),
 *     Effect.andThen(DeviceBuffer.download(spare))
 *   )
 * )
 * ```
 */
export const withTemporary = <T extends ElementType, A, E, R>(
  type: T,
  length: number,
  use: (buffer: DeviceBuffer<T>) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | ResourceError, R | CudaContext> =>
  bracket(
    (caller) => {
      const context = contextIn(caller)
      callback("use", use)
      return startAllocation(context, caller, type, length)
    },
    (allocation: Allocation) => returnedEffect("use", use(whole(allocation, type, length)))
  )

/**
 * Allocates `length` elements, all zero.
 *
 * ```ts
 * const histogram = yield* DeviceBuffer.zeros("u32", 256)
 * ```
 */
export const zeros = <T extends ElementType>(
  type: T,
  length: number
): Effect.Effect<DeviceBuffer<T>, ResourceError, CudaContext | Scope> =>
  Effect.tap(make(type, length), (buffer) =>
    run((caller) => submit(routeOf(caller), fillCommand(deviceRange(buffer), type === "bool" ? false : 0)))
  )

/** The type that was named, if the array can hold it, or else the one that the array implies. */
const typeOfArray = <T extends ElementType>(array: unknown, type: T | undefined): T => {
  if (type === undefined) return impliedType("array", array) as T
  bytesPerElement(type)
  hostArray("array", type, array)
  return type
}

/**
 * Allocates a copy of an array. Name the type for those that share an array class: `f16` or `bf16` as bits in a
 * `Uint16Array`, and `bool`. A `Float16Array`, where the runtime has it, gives `f16`.
 *
 * ```ts
 * const floats = yield* DeviceBuffer.from(Float32Array.of(1, 2, 3))
 * const halves = yield* DeviceBuffer.from(Half.encode("f16", [1, 2, 3]), "f16")
 * ```
 *
 * @function
 */
export const from: {
  <A extends HostArray>(array: A): Effect.Effect<DeviceBuffer<TypeOf<A>>, ResourceError, CudaContext | Scope>
  (array: HalfArray<"f16">): Effect.Effect<DeviceBuffer<"f16">, ResourceError, CudaContext | Scope>
  <T extends ElementType>(
    array: HostArray<NoInfer<T>> | HalfArray<NoInfer<T>>,
    type: T
  ): Effect.Effect<DeviceBuffer<T>, ResourceError, CudaContext | Scope>
} = <T extends ElementType>(array: HostArray<T> | HalfArray<T>, type?: T): Acquired<T> =>
  withGroup((caller, group): Acquired<T> => {
    const checked = typeOfArray(array, type)
    const buffer = makeNow(caller, group, checked, array.length)
    if (buffer === undefined) return Effect.tap(makeLater(checked, array.length), (made) => upload(made, array))
    const isSent = tryUploadNow(caller, deviceRange(buffer), array)
    return isSent ? Exit.succeed(buffer) : Effect.as(upload(buffer, array), buffer)
  })

/**
 * Queues setting every element to a value.
 *
 * ```ts
 * yield* DeviceBuffer.fill(x, 0.5)
 * ```
 */
export const fill = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  value: Scalar<NoInfer<T>>
): Effect.Effect<void, ResourceError> =>
  run((caller) => submit(routeOf(caller), fillCommand(deviceRange(buffer), value)))

/** The two ends of a copy. */
export interface Copy<T extends ElementType = ElementType> {
  /** What is read. */
  readonly from: DeviceBuffer<T> | PinnedBuffer<T>
  /** What is written. */
  readonly to: DeviceBuffer<NoInfer<T>> | PinnedBuffer<NoInfer<T>>
}

/**
 * Queues a copy between buffers of the same length: on one device, between contexts or devices, or to or from a
 * pinned buffer. It does not wait, so call `PinnedBuffer.synchronize` before touching a pinned buffer's array.
 *
 * ```ts
 * yield* DeviceBuffer.copy({ from: x, to: y })
 * ```
 */
export const copy = <T extends ElementType>(options: Copy<T>): Effect.Effect<void, ResourceError> =>
  run((caller) => submit(routeOf(caller), copyCommand(options))).pipe(warnOfUnknown("DeviceBuffer.copy", options))

/** A rectangle to copy between buffers that each hold one row after another. Sizes are in elements. */
export interface Copy2D<T extends ElementType = ElementType> extends Copy<T> {
  /** How many elements of each row are copied. */
  readonly width: number
  /** How many rows are copied. */
  readonly height: number
  /** From one row's start to the next in `from`. The default is `width`. */
  readonly fromPitch?: number | undefined
  /** The same for `to`. */
  readonly toPitch?: number | undefined
}

/**
 * Queues a copy of the rectangle at the start of `from` to the start of `to`. Take slices for other corners.
 *
 * ```ts
 * // The top left 32 × 32 of an image that is 640 wide.
 * yield* DeviceBuffer.copy2D({ from: x, to: y, width: 32, height: 32, fromPitch: 640 })
 * ```
 */
export const copy2D = <T extends ElementType>(options: Copy2D<T>): Effect.Effect<void, ResourceError> =>
  run((caller) => submit(routeOf(caller), copy2DCommand(options))).pipe(warnOfUnknown("DeviceBuffer.copy2D", options))

/**
 * The elements from `start` up to `end`, in the same memory. Work on any two slices of a buffer is ordered.
 *
 * ```ts
 * const firstTen = yield* DeviceBuffer.slice(x, 0, 10)
 * ```
 */
export const slice = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  start: number,
  end?: number
): Effect.Effect<DeviceBuffer<T>, InvalidArgument | ResourceReleased> =>
  attempt(() => typedBuffer<T>(deviceRange(buffer).slice(start, end)))

/**
 * The same memory as elements of another type. It copies and converts nothing: for that, use `Elementwise.convert`.
 *
 * ```ts
 * const bytes = yield* DeviceBuffer.reinterpret(x, "u8") // Four for each f32.
 * ```
 */
export const reinterpret = <T extends ElementType>(
  buffer: DeviceBuffer,
  type: T
): Effect.Effect<DeviceBuffer<T>, InvalidArgument | ResourceReleased> =>
  attempt(() => typedBuffer<T>(deviceRange(buffer).as(type)))

/**
 * The buffer's address on the device, a `CUdeviceptr`, for other native code. Work that uses it is neither ordered nor
 * waited for unless it goes through `CudaStream.unsafeSubmit`.
 *
 * ```ts
 * const address = yield* DeviceBuffer.unsafeAddress(x)
 * ```
 */
export const unsafeAddress = (buffer: DeviceBuffer): Effect.Effect<bigint, InvalidArgument | ResourceReleased> =>
  attempt(() => {
    const self = deviceRange(buffer)
    self.assertLive()
    return BigInt(self.raw)
  })

/**
 * Device memory that other native code owns, and must keep until the scope has closed. Closing waits for the work
 * queued on it here, and never frees it. The owner's own work on it is not waited for: share a stream or an event.
 *
 * ```ts
 * const theirs = yield* DeviceBuffer.unsafeBorrow(address, "f32", 1024)
 * ```
 */
export const unsafeBorrow = <T extends ElementType>(
  pointer: bigint,
  type: T,
  length: number
): Effect.Effect<DeviceBuffer<T>, ResourceError, CudaContext | Scope> =>
  scopedBuffer(type, length, (context) => borrowMemory(context, pointer, type, length))

/**
 * Typed device memory. Work on a buffer is ordered across streams for you, and its memory is freed only behind the
 * last work that uses it.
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

export interface DeviceBuffer<out T extends ElementType = ElementType> extends Pipeable, Inspectable {
  readonly _tag: "DeviceBuffer"
  readonly context: CudaContext
  readonly type: T
  /** In elements. */
  readonly length: number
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

/** Allocates `length` elements, whose values are whatever the memory last held. */
export const make = <T extends ElementType>(type: T, length: number): Acquired<T> =>
  withGroup((caller, group): Acquired<T> => {
    const buffer = makeNow(caller, group, type, length)
    return buffer === undefined ? makeLater(type, length) : Exit.succeed(buffer)
  })

/**
 * A buffer for one effect. It costs far less than a scope, so use it for temporaries in a hot path.
 * A graph outlives the effect that it captures, so its buffers need a scope.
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

/** Allocates `length` elements, all zero. */
export const zeros = <T extends ElementType>(type: T, length: number): Acquired<T> =>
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
 */
export const from: {
  <A extends HostArray>(array: A): Acquired<TypeOf<A>>
  (array: HalfArray<"f16">): Acquired<"f16">
  <T extends ElementType>(array: HostArray<NoInfer<T>> | HalfArray<NoInfer<T>>, type: T): Acquired<T>
} = <T extends ElementType>(array: HostArray<T> | HalfArray<T>, type?: T): Acquired<T> =>
  withGroup((caller, group): Acquired<T> => {
    const checked = typeOfArray(array, type)
    const buffer = makeNow(caller, group, checked, array.length)
    if (buffer === undefined) return Effect.tap(makeLater(checked, array.length), (made) => upload(made, array))
    const isSent = tryUploadNow(caller, deviceRange(buffer), array)
    return isSent ? Exit.succeed(buffer) : Effect.as(upload(buffer, array), buffer)
  })

/** Queues setting every element to a value. */
export const fill = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  value: Scalar<NoInfer<T>>
): Effect.Effect<void, ResourceError> =>
  run((caller) => submit(routeOf(caller), fillCommand(deviceRange(buffer), value)))

export interface Copy<T extends ElementType = ElementType> {
  readonly from: DeviceBuffer<T> | PinnedBuffer<T>
  readonly to: DeviceBuffer<NoInfer<T>> | PinnedBuffer<NoInfer<T>>
}

/**
 * Queues a copy between buffers of the same length: on one device, between contexts or devices, or to or from a
 * pinned buffer. It does not wait, so call `PinnedBuffer.synchronize` before touching a pinned buffer's array.
 */
export const copy = <T extends ElementType>(options: Copy<T>): Effect.Effect<void, ResourceError> =>
  run((caller) => submit(routeOf(caller), copyCommand(options))).pipe(warnOfUnknown("DeviceBuffer.copy", options))

/** Sizes are in elements. A pitch is the distance from one row's start to the next, `width` by default. */
export interface Copy2D<T extends ElementType = ElementType> extends Copy<T> {
  readonly width: number
  readonly height: number
  readonly fromPitch?: number | undefined
  readonly toPitch?: number | undefined
}

/** Queues a copy of the rectangle at the start of `from` to the start of `to`. Take slices for other corners. */
export const copy2D = <T extends ElementType>(options: Copy2D<T>): Effect.Effect<void, ResourceError> =>
  run((caller) => submit(routeOf(caller), copy2DCommand(options))).pipe(warnOfUnknown("DeviceBuffer.copy2D", options))

type Viewed<A> = Effect.Effect<A, InvalidArgument | ResourceReleased>

/** The elements from `start` up to `end`, in the same memory. Work on any two slices of a buffer is ordered. */
export const slice = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  start: number,
  end?: number
): Viewed<DeviceBuffer<T>> => attempt(() => typedBuffer<T>(deviceRange(buffer).slice(start, end)))

/** The same memory as elements of another type. */
export const reinterpret = <T extends ElementType>(buffer: DeviceBuffer, type: T): Viewed<DeviceBuffer<T>> =>
  attempt(() => typedBuffer<T>(deviceRange(buffer).as(type)))

/** The `CUdeviceptr`. Work that uses it is neither ordered nor waited for unless it goes through `CudaStream.unsafeSubmit`. */
export const unsafeAddress = (buffer: DeviceBuffer): Viewed<bigint> =>
  attempt(() => {
    const self = deviceRange(buffer)
    self.assertLive()
    return BigInt(self.raw)
  })

/**
 * Device memory that other native code owns, and must keep until the scope has closed. Closing waits for the work
 * queued on it here, and never frees it. The owner's own work on it is not waited for: share a stream or an event.
 */
export const unsafeBorrow = <T extends ElementType>(pointer: bigint, type: T, length: number): Acquired<T> =>
  scopedBuffer(type, length, (context) => borrowMemory(context, pointer, type, length))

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
import * as HostCopy from "../engine/memory/hostCopy.js"
import { PinnedRange } from "../engine/memory/pinned.js"
import { byteLengthOf, DeviceRange, deviceRange } from "../engine/memory/ranges.js"
import type { HalfArray } from "../engine/memory/types.js"
import type { Task } from "../engine/scheduling/task.js"
import { submit } from "../engine/stream/submit.js"
import type { InvalidArgument, ResourceError, ResourceReleased } from "../errors/CudaError.js"
import { callback } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import type { ElementType, HostArray, OwnArray, Scalar, TypeOf } from "./Element.js"
import { type Caller, withCaller } from "./internal/adapter/index.js"
import { bracket } from "./internal/bracket.js"
import { attempt, failure, run, runUnmasked, traced } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { withLoan } from "./internal/loans.js"
import { contextIn, routeOf } from "./internal/services.js"
import { acquireInScope, type Group, withGroup } from "./internal/sharedFinalizer.js"
import { typedBuffer } from "./internal/typedBuffer.js"
import { returnedEffect } from "./internal/userEffect.js"
import type { PinnedBuffer } from "./PinnedBuffer.js"

export interface DeviceBuffer<out T extends ElementType = ElementType> extends Pipeable, Inspectable {
  readonly _tag: "DeviceBuffer"
  readonly context: CudaContext
  readonly type: T
  /** In elements. */
  readonly length: number
  readonly byteLength: number
}

type Acquired<T extends ElementType> = Effect.Effect<DeviceBuffer<T>, ResourceError, CudaContext | Scope>

const allocate = (context: ContextImpl, caller: Caller, type: ElementType, length: number): Task<Allocation> =>
  context.core.allocator.allocate(context, routeOf(caller), byteLengthOf(type, length))

const whole = <T extends ElementType>(allocation: Allocation, type: T, length: number): DeviceBuffer<T> =>
  typedBuffer(new DeviceRange(allocation.context, allocation, allocation.address, type, length))

const scopedBuffer = <T extends ElementType>(
  type: T,
  length: number,
  obtain: (context: ContextImpl, caller: Caller) => Task<Allocation>
): Acquired<T> => Effect.map(acquireInScope(obtain), (allocation) => whole(allocation, type, length))

/** The usual case of `allocate`, in one step. It gives nothing if there is anything to wait for. */
const allocateNow = (caller: Caller, type: ElementType, length: number): Allocation | undefined => {
  const context = contextIn(caller)
  context.assertLive()
  return context.core.allocator.allocateNow(context, routeOf(caller), byteLengthOf(type, length))
}

/** Lets other streams use a new buffer without waiting for the next kernel on the stream that allocated it. */
const shareable = (allocation: Allocation): Allocation => {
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
  const allocation = group && allocateNow(caller, type, length)
  if (allocation === undefined) return undefined
  group?.push(allocation)
  return whole(shareable(allocation), type, length)
}

const makeLater = <T extends ElementType>(type: T, length: number): Acquired<T> =>
  scopedBuffer(type, length, function* (context, caller) {
    return shareable(yield* allocate(context, caller, type, length))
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
      return allocateNow(caller, type, length) ?? context.acquire(allocate(context, caller, type, length))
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
    const isSent = !isTraced(buffer, array) && HostCopy.tryUploadNow(routeOf(caller), deviceRange(buffer), array)
    return isSent ? Exit.succeed(buffer) : Effect.as(upload(buffer, array), buffer)
  })

/** Staged copies at least this large get a span. */
const TRACED_BYTES = 2 ** 20

const isTraced = (buffer: unknown, host: unknown): boolean =>
  buffer instanceof DeviceRange && buffer.byteLength >= TRACED_BYTES && !(host instanceof PinnedRange)

const tracedIfSlow = <A>(name: string, buffer: DeviceBuffer, host: unknown, effect: Effect.Effect<A, ResourceError>) =>
  isTraced(buffer, host) ? traced(name, { bytes: buffer.byteLength })(effect) : effect

/**
 * Fills the buffer from host memory of the same length. Leave the array alone until the effect ends; after that it is
 * yours again, though the GPU may still be receiving a copy of it.
 */
export const upload = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  array: HostArray<NoInfer<T>> | HalfArray<NoInfer<T>> | PinnedBuffer<NoInfer<T>>
): Effect.Effect<void, ResourceError> =>
  withCaller<void, ResourceError>((caller) => {
    try {
      const self = deviceRange(buffer)
      const route = routeOf(caller)
      if (!isTraced(self, array) && HostCopy.tryUploadNow(route, self, array)) return Exit.void
      const uploading = run(() => HostCopy.upload(route, self, array))
      return tracedIfSlow("DeviceBuffer.upload", self, array, uploading)
    } catch (thrown) {
      return failure(thrown)
    }
  })

/**
 * Waits for the work that writes the buffer, and gives its contents: in a new array, or in the given one of the same
 * length. An ordinary array is never written after the effect has ended, even by interruption.
 */
export const download: {
  <T extends ElementType>(buffer: DeviceBuffer<T>): Effect.Effect<OwnArray<T>, ResourceError>
  <T extends ElementType, A extends HostArray<T> | HalfArray<T> | PinnedBuffer<T>>(
    buffer: DeviceBuffer<T>,
    array: A
  ): Effect.Effect<A, ResourceError>
} = <A>(buffer: DeviceBuffer, array?: A): Effect.Effect<A, ResourceError> => {
  const task = (caller: Caller) => HostCopy.download(routeOf(caller), deviceRange(buffer), array) as Task<A>
  // Nobody can see a new array being written after an interruption.
  const downloading = array === undefined ? runUnmasked(task) : run(task)
  return tracedIfSlow("DeviceBuffer.download", buffer, array, downloading)
}

/**
 * Lends `fill` page-locked memory of the buffer's length, and then uploads what it holds. That saves `upload`'s copy on
 * the host. Write every element: the array starts with whatever the memory last held. See `PinnedBuffer.withTemporary`
 * for the rules of a loan.
 *
 * ```ts
 * yield* DeviceBuffer.uploadWith(pixels, (array) => Effect.sync(() => decodeInto(array, request.body)))
 * ```
 */
export const uploadWith = <T extends ElementType, A, E, R>(
  buffer: DeviceBuffer<T>,
  fill: (array: OwnArray<T>) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | ResourceError, R> =>
  withLoan(
    (caller) => {
      callback("fill", fill)
      return HostCopy.loanFor(routeOf(caller), "DeviceBuffer.uploadWith", deviceRange(buffer))
    },
    (loan, lend) =>
      Effect.tap(
        lend("fill", () => fill(loan.range.array as OwnArray<T>)),
        () => run((caller) => HostCopy.uploadLoan(routeOf(caller), deviceRange(buffer), loan))
      )
  )

/**
 * Waits for the work that writes the buffer, and lends `read` its contents in page-locked memory. That saves
 * `download`'s copy on the host, and its new array. See `PinnedBuffer.withTemporary` for the rules of a loan.
 *
 * ```ts
 * const png = yield* DeviceBuffer.downloadWith(pixels, (array) => Effect.sync(() => encode(array)))
 * ```
 */
export const downloadWith = <T extends ElementType, A, E, R>(
  buffer: DeviceBuffer<T>,
  read: (array: OwnArray<T>) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | ResourceError, R> =>
  withLoan(
    (caller) => {
      callback("read", read)
      return HostCopy.loanFor(routeOf(caller), "DeviceBuffer.downloadWith", deviceRange(buffer))
    },
    ({ range }, lend) =>
      Effect.flatMap(
        run((caller) => HostCopy.download(routeOf(caller), deviceRange(buffer), range)),
        () => lend("read", () => read(range.array as OwnArray<T>))
      )
  )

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

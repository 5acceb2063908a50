/**
 * Typed device memory. Work on a buffer is ordered across streams for you, and its memory is freed only behind the
 * last work that uses it.
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import type { InvalidArgument, ResourceError, ResourceReleased } from "../errors/CudaError.js"
import { Status } from "../errors/status.js"
import { ArgumentError } from "../errors/thrown.js"
import type { CudaContext } from "./CudaContext.js"
import type { ElementType, HostArray, OwnArray, Scalar, TypeOf } from "./Element.js"
import { attempt, bracket, type Caller, failure, run, traced } from "./internal/bridge.js"
import { assertSameLength, byteLengthOf, DeviceRange, deviceRange, PinnedRange, publish } from "../engine/memory/ranges.js"
import { refuseInCapture, routeOf, streamFor, submit } from "../engine/stream/Command.js"
import type { ContextImpl } from "../engine/context/Context.js"
import { acquireInContext, serviceOf } from "./internal/contextual.js"
import { copy2DCommand, copyCommand, fillCommand } from "../engine/memory/copies.js"
import { arrayClasses, bytesPerElement, hostArray, impliedType } from "../engine/memory/elements.js"
import { allocateOnHost } from "../engine/memory/HostBlock.js"
import { Allocation } from "../engine/memory/Allocator.js"
import type { StreamImpl } from "../engine/stream/Stream.js"
import type { Task } from "../engine/scheduling/task.js"
import * as Transfer from "../engine/memory/transfer.js"
import { address, callback, mustBe } from "../errors/validate.js"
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
  context.core.memory.allocate(context, streamFor(routeOf(caller), context.core), byteLengthOf(type, length))

const whole = <T extends ElementType>(allocation: Allocation, type: T, length: number): DeviceBuffer<T> =>
  publish(new DeviceRange(allocation.context, allocation, allocation.address, type, length))

/** Allocates `length` elements, whose values are whatever the memory last held. */
export const make = <T extends ElementType>(type: T, length: number): Acquired<T> =>
  Effect.map(
    acquireInContext(function* (context, caller) {
      const allocation = yield* allocate(context, caller, type, length)
      allocation.usage.lastStream?.requestMark()
      return allocation
    }),
    (allocation) => whole(allocation, type, length)
  )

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
      const context = serviceOf(caller)
      callback("use", use)
      context.assertLive()
      const stream = streamFor(routeOf(caller), context.core)
      const allocation = context.core.memory.allocateNow(context, stream, byteLengthOf(type, length))
      return allocation ?? context.acquire(allocate(context, caller, type, length))
    },
    (allocation: Allocation) => use(whole(allocation, type, length))
  )

/** Allocates `length` elements, all zero. */
export const zeros = <T extends ElementType>(type: T, length: number): Acquired<T> =>
  Effect.tap(make(type, length), (buffer) =>
    run((caller) => submit(caller, fillCommand(deviceRange(buffer), type === "bool" ? false : 0)))
  )

/** Allocates a copy of an array. Name the type for those that share an array class: `f16`, `bf16` and `bool`. */
export const from: {
  <A extends HostArray>(array: A): Acquired<TypeOf<A>>
  <T extends ElementType>(array: HostArray<NoInfer<T>>, type: T): Acquired<T>
} = <T extends ElementType>(array: HostArray<T>, type?: T): Acquired<T> =>
  attempt(() => {
    if (type === undefined) return impliedType("array", array) as T
    bytesPerElement(type)
    hostArray("array", type, array)
    return type
  }).pipe(
    Effect.flatMap((checked) => make(checked, array.length)),
    Effect.tap((buffer) => upload(buffer, array))
  )

/** Staged copies at least this large get a span. */
const TRACED_BYTES = 2 ** 20

const tracedIfSlow = <A>(name: string, buffer: unknown, host: unknown, effect: Effect.Effect<A, ResourceError>) =>
  buffer instanceof DeviceRange && buffer.byteLength >= TRACED_BYTES && !(host instanceof PinnedRange)
    ? traced(name, { bytes: buffer.byteLength })(effect)
    : effect

type Direction = "upload" | "download"

/** Checks a transfer, and gives the stream that takes it. */
const streamOfTransfer = (caller: Caller, direction: Direction, buffer: DeviceRange, host: unknown): StreamImpl => {
  refuseInCapture(caller, direction === "upload" ? "DeviceBuffer.upload" : "DeviceBuffer.download")
  buffer.assertLive()
  if (host instanceof PinnedRange && host.type !== buffer.type)
    throw mustBe("array", `a buffer of ${buffer.type}`, host.type)
  const { length } = host instanceof PinnedRange ? host : hostArray("array", buffer.type, host)
  assertSameLength("array", length, buffer.length)
  return streamFor(routeOf(caller), buffer.context.core)
}

function* transferPinned(caller: Caller, stream: StreamImpl, ends: Parameters<typeof copyCommand>[0]): Task<void> {
  yield* submit(caller, copyCommand(ends))
  yield* stream.reach(stream.submitted)
}

const transfer = (caller: Caller, direction: Direction, buffer: DeviceRange, host: unknown): Task<void> => {
  const stream = streamOfTransfer(caller, direction, buffer, host)
  if (!(host instanceof PinnedRange))
    return (direction === "upload" ? Transfer.upload : Transfer.download)(stream, buffer, host as HostArray)
  return transferPinned(
    caller,
    stream,
    direction === "upload" ? { from: host, to: buffer } : { from: buffer, to: host }
  )
}

function* downloadInto<A>(caller: Caller, buffer: DeviceRange, array: A | undefined): Task<A> {
  buffer.assertLive()
  const target = array ?? allocateOnHost(buffer.byteLength, () => new arrayClasses[buffer.type](buffer.length))
  yield* transfer(caller, "download", buffer, target)
  return target as A
}

/**
 * Fills the buffer from host memory of the same length. Leave the array alone until the effect ends; after that it is
 * yours again, though the GPU may still be receiving a copy of it.
 */
export const upload = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  array: HostArray<NoInfer<T>> | PinnedBuffer<NoInfer<T>>
): Effect.Effect<void, ResourceError> =>
  Effect.withFiberRuntime((fiber) => {
    try {
      const self = deviceRange(buffer)
      const stream = streamOfTransfer(fiber, "upload", self, array)
      if (ArrayBuffer.isView(array) && Transfer.uploadNow(stream, self, array)) return Exit.void
      return tracedIfSlow(
        "DeviceBuffer.upload",
        self,
        array,
        run((caller) => transfer(caller, "upload", self, array))
      )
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
  <T extends ElementType, A extends HostArray<T> | PinnedBuffer<T>>(
    buffer: DeviceBuffer<T>,
    array: A
  ): Effect.Effect<A, ResourceError>
} = <A>(buffer: DeviceBuffer, array?: A): Effect.Effect<A, ResourceError> =>
  tracedIfSlow(
    "DeviceBuffer.download",
    buffer,
    array,
    run((caller) => downloadInto(caller, deviceRange(buffer), array))
  )

/** Queues setting every element to a value. */
export const fill = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  value: Scalar<NoInfer<T>>
): Effect.Effect<void, ResourceError> => run((caller) => submit(caller, fillCommand(deviceRange(buffer), value)))

export interface Copy<T extends ElementType = ElementType> {
  readonly from: DeviceBuffer<T> | PinnedBuffer<T>
  readonly to: DeviceBuffer<NoInfer<T>> | PinnedBuffer<NoInfer<T>>
}

/**
 * Queues a copy between buffers of the same length: on one device, between contexts or devices, or to or from a
 * pinned buffer. It does not wait, so call `PinnedBuffer.synchronize` before touching a pinned buffer's array.
 */
export const copy = <T extends ElementType>(options: Copy<T>): Effect.Effect<void, ResourceError> =>
  run((caller) => submit(caller, copyCommand(options)))

/** Sizes are in elements. A pitch is the distance from one row's start to the next, `width` by default. */
export interface Copy2D<T extends ElementType = ElementType> extends Copy<T> {
  readonly width: number
  readonly height: number
  readonly fromPitch?: number | undefined
  readonly toPitch?: number | undefined
}

/** Queues a copy of the rectangle at the start of `from` to the start of `to`. Take slices for other corners. */
export const copy2D = <T extends ElementType>(options: Copy2D<T>): Effect.Effect<void, ResourceError> =>
  run((caller) => submit(caller, copy2DCommand(options)))

type Viewed<A> = Effect.Effect<A, InvalidArgument | ResourceReleased>

/** The elements from `start` up to `end`, in the same memory. Work on any two slices of a buffer is ordered. */
export const slice = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  start: number,
  end?: number
): Viewed<DeviceBuffer<T>> => attempt(() => publish<T>(deviceRange(buffer).slice(start, end)))

/** The same memory as elements of another type. */
export const reinterpret = <T extends ElementType>(buffer: DeviceBuffer, type: T): Viewed<DeviceBuffer<T>> =>
  attempt(() => publish<T>(deviceRange(buffer).as(type)))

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
  Effect.map(
    acquireInContext(function* (context) {
      const bytes = byteLengthOf(type, length)
      const raw = address("pointer", pointer, bytes === 0 ? 0n : 1n)
      if (raw % bytesPerElement(type) !== 0) throw new ArgumentError("pointer", `is not aligned for ${type}`)
      yield* context.ready()
      for (const [argument, at] of bytes === 0
        ? []
        : ([
            ["pointer", raw],
            ["length", raw + bytes - 1]
          ] as const)) {
        const status = context.core.boundStatus("cuMemGetAddressRange_v2", [[0], [0], at])
        if (status === Status.NOT_FOUND || status === Status.INVALID_VALUE) {
          throw new ArgumentError(
            argument,
            "reaches outside device memory. Check the pointer and the length in elements"
          )
        }
        context.core.check("cuMemGetAddressRange_v2", status)
      }
      return new Allocation(context, raw, bytes, "borrowed")
    }),
    (allocation) => whole(allocation, type, length)
  )

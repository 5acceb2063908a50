/** The part of `DeviceBuffer` that moves data to and from the host. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { scalarLayouts } from "../../engine/code/packing.js"
import { unpack } from "../../engine/code/unpacking.js"
import { refuseInCapture } from "../../engine/graph/Recording.js"
import * as HostCopy from "../../engine/memory/hostCopy.js"
import { PinnedRange } from "../../engine/memory/pinned.js"
import { DeviceRange, deviceRange } from "../../engine/memory/ranges.js"
import type { HalfArray } from "../../engine/memory/types.js"
import type { Task } from "../../engine/scheduling/task.js"
import type { ResourceError } from "../../errors/CudaError.js"
import { ArgumentError } from "../../errors/thrown.js"
import { callback, integer } from "../../errors/validate.js"
import type { DeviceBuffer } from "../DeviceBuffer.js"
import type { ElementType, HostArray, OwnArray, Value } from "../Element.js"
import { type Caller, withCaller } from "../internal/adapter/index.js"
import { failure, run, runUnmasked, traced } from "../internal/bridge.js"
import { withLoan } from "../internal/loans.js"
import { routeOf } from "../internal/services.js"
import type { PinnedBuffer } from "../PinnedBuffer.js"

/** Staged copies at least this large get a span. */
const TRACED_BYTES = 2 ** 20

const isTraced = (buffer: unknown, host: unknown): boolean =>
  buffer instanceof DeviceRange && buffer.byteLength >= TRACED_BYTES && !(host instanceof PinnedRange)

const tracedIfSlow = <A>(name: string, buffer: DeviceBuffer, host: unknown, effect: Effect.Effect<A, ResourceError>) =>
  isTraced(buffer, host) ? traced(name, { bytes: buffer.byteLength })(effect) : effect

/**
 * The whole of a small upload in one step. It gives false, having done nothing, if `upload` is needed.
 * @internal
 */
export const tryUploadNow = (caller: Caller, buffer: DeviceRange, array: unknown): boolean =>
  !isTraced(buffer, array) && HostCopy.tryUploadNow(routeOf(caller), buffer, array)

/**
 * Fills the buffer from host memory of the same length. Leave the array alone until the effect ends; after that it is
 * yours again, though the GPU may still be receiving a copy of it.
 *
 * ```ts
 * yield* DeviceBuffer.upload(x, new Float32Array(x.length).fill(1))
 * ```
 */
export const upload = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  array: HostArray<NoInfer<T>> | HalfArray<NoInfer<T>> | PinnedBuffer<NoInfer<T>>
): Effect.Effect<void, ResourceError> =>
  withCaller<void, ResourceError>((caller) => {
    try {
      const self = deviceRange(buffer)
      const route = routeOf(caller)
      if (tryUploadNow(caller, self, array)) return Exit.void
      const uploading = run(() => HostCopy.upload(route, self, array))
      return tracedIfSlow("DeviceBuffer.upload", self, array, uploading)
    } catch (thrown) {
      return failure(thrown)
    }
  })

/**
 * Waits for the work that writes the buffer, and gives its contents: in a new array, or in the given one of the same
 * length. An ordinary array is never written after the effect has ended, even by interruption.
 *
 * ```ts
 * const array = yield* DeviceBuffer.download(y)
 * yield* DeviceBuffer.download(y, array) // Again, with no new array.
 * ```
 *
 * @function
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
 * Waits for the work that writes the buffer, and gives one element. Each call is a round trip to the device, so for many
 * use `download`.
 *
 * ```ts
 * const token = yield* DeviceBuffer.get(tokens, 0)
 * ```
 */
export const get = <T extends ElementType>(
  buffer: DeviceBuffer<T>,
  index: number
): Effect.Effect<Value<T>, ResourceError> =>
  runUnmasked(function* (caller) {
    const self = deviceRange(buffer)
    const route = routeOf(caller)
    refuseInCapture(route, "DeviceBuffer.get")
    self.assertLive()
    if (self.length === 0) throw new ArgumentError("index", "is out of range, since the buffer has no elements")
    const element = self.slice(integer("index", index, 0, self.length - 1), index + 1)
    const array = (yield* HostCopy.download(route, element, undefined)) as OwnArray
    return unpack(new DataView(array.buffer, array.byteOffset), 0, scalarLayouts[self.type]) as Value<T>
  })

/**
 * Lends `fill` page-locked memory of the buffer's length, and then uploads what it holds. That saves `upload`'s copy on
 * the host. Write every element: the array starts with whatever the memory last held. See `PinnedBuffer.withTemporary`
 * for the rules of a loan.
 *
 * ```ts
 * yield* DeviceBuffer.uploadWith(pixels, (array) => Effect.sync(() => decodeInto(array)))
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
 * `download`'s copy on the host, and its new array. The array is a view into a larger `buffer`.
 * See `PinnedBuffer.withTemporary` for the rules of a loan.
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

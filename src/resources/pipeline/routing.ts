/** The part of `Pipeline` that sends an Effect `Stream`'s work to a CUDA stream. */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Stream from "effect/Stream"
import { createStream } from "../../engine/stream/open.js"
import { streamOf } from "../../engine/stream/Stream.js"
import type { InvalidArgument, ResourceError, ResourceReleased } from "../../errors/CudaError.js"
import { knownOptions, mustBe } from "../../errors/validate.js"
import type { CudaContext } from "../CudaContext.js"
import * as CudaStream from "../CudaStream.js"
import { isStream, unwrapScoped, updateStreamServices } from "../internal/adapter/stream.js"
import { attempt } from "../internal/bridge.js"
import { addStreamToRoute, isCapturing, routeOf } from "../internal/services.js"
import { acquireInScope } from "../internal/sharedFinalizer.js"

/** @internal */
export const assertStream = (items: unknown): void => {
  if (!isStream(items)) throw mustBe("items", "a Stream", items)
}

/**
 * `CudaStream.use` for an Effect `Stream`: the work that produces its items goes to the CUDA stream. The work of whatever
 * consumes them does not.
 *
 * ```ts
 * const tokens = Stream.range(0, 99).pipe(Stream.mapEffect(nextToken), Pipeline.use(stream))
 * ```
 *
 * @function
 */
export const use: {
  (
    stream: CudaStream.CudaStream
  ): <A, E, R>(items: Stream.Stream<A, E, R>) => Stream.Stream<A, E | InvalidArgument | ResourceReleased, R>
  <A, E, R>(
    items: Stream.Stream<A, E, R>,
    stream: CudaStream.CudaStream
  ): Stream.Stream<A, E | InvalidArgument | ResourceReleased, R>
} = dual(
  2,
  <A, E, R>(
    items: Stream.Stream<A, E, R>,
    stream: CudaStream.CudaStream
  ): Stream.Stream<A, E | InvalidArgument | ResourceReleased, R> =>
    Stream.unwrap(
      attempt<Stream.Stream<A, E, R>, InvalidArgument | ResourceReleased>(() => {
        streamOf(stream).assertLive()
        assertStream(items)
        return updateStreamServices(items, (services) => addStreamToRoute(services, streamOf(stream)))
      })
    )
)

/**
 * `CudaStream.isolated` for an Effect `Stream`. It keeps one CUDA stream from its first item until it ends or its consumer
 * stops, so a streamed response does not queue behind other requests. After the last item it waits for its work.
 *
 * ```ts
 * const tokens = Stream.range(0, 99).pipe(Stream.mapEffect(nextToken), Pipeline.isolated)
 * ```
 */
export const isolated = <A, E, R>(
  items: Stream.Stream<A, E, R>,
  options: CudaStream.Options = {}
): Stream.Stream<A, E | ResourceError, R | CudaContext> =>
  unwrapScoped(
    Effect.gen(function* () {
      yield* attempt(() => {
        assertStream(items)
        knownOptions("options", options, { priority: true, partition: true })
      })
      // A graph's work has no streams of its own.
      if (yield* isCapturing) return items
      const stream = yield* acquireInScope((context, caller) => createStream(context, routeOf(caller), options))
      stream.transient = true
      return Stream.concat(use(items, stream), Stream.drain(Stream.fromEffect(CudaStream.synchronize(stream))))
    })
  )

/** The part of `Pipeline` that moves a buffer's bytes from and to a `Stream`. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { refuseInCapture } from "../../engine/graph/Recording.js"
import { hostArray } from "../../engine/memory/elements.js"
import { type DeviceRange, deviceRange } from "../../engine/memory/ranges.js"
import type { ResourceError } from "../../errors/CudaError.js"
import { ArgumentError } from "../../errors/thrown.js"
import { knownOptions, mustBe } from "../../errors/validate.js"
import * as DeviceBuffer from "../DeviceBuffer.js"
import { checkProgress, type ProgressOptions, reporterOf } from "../files/progress.js"
import { PIECE_BYTES } from "../files/transfer.js"
import type { Caller } from "../internal/adapter/index.js"
import { isStream } from "../internal/adapter/stream.js"
import { attempt, withChecks } from "../internal/bridge.js"
import { routeOf } from "../internal/services.js"
import { typedBuffer } from "../internal/typedBuffer.js"

/** Checks what both directions take, and gives the buffer as bytes. */
const bytesOf = (
  caller: Caller,
  operation: string,
  buffer: unknown,
  options: ProgressOptions<unknown, unknown>
): DeviceRange => {
  refuseInCapture(routeOf(caller), operation)
  checkProgress(knownOptions("options", options, { onProgress: true }))
  return deviceRange(buffer).as("u8")
}

/**
 * Fills a buffer of any type from a `Stream` of bytes, such as a request's body, one chunk at a time. A chunk may end in
 * the middle of an element. More bytes or fewer than the buffer has are an `InvalidArgument`.
 *
 * ```ts
 * const image = yield* DeviceBuffer.make("u8", width * height)
 * yield* Pipeline.upload(image, body)
 * ```
 */
export const upload = <E, R, E2 = never, R2 = never>(
  buffer: DeviceBuffer.DeviceBuffer,
  bytes: Stream.Stream<Uint8Array, E, R>,
  options: ProgressOptions<E2, R2> = {}
): Effect.Effect<void, E | E2 | ResourceError, R | R2> =>
  withChecks((caller) => {
    const all = bytesOf(caller, "Pipeline.upload", buffer, options)
    if (!isStream(bytes)) throw mustBe("bytes", "a Stream", bytes)
    const report = reporterOf(options, all.length)
    let filled = 0
    const append = (chunk: Uint8Array) =>
      withChecks(() => {
        const { length } = hostArray("a chunk of bytes", "u8", chunk)
        if (filled + length > all.length)
          throw new ArgumentError("bytes", `has more than the buffer's ${all.length} bytes`)
        const part = typedBuffer<"u8">(all.slice(filled, filled + length))
        filled += length
        return Effect.andThen(DeviceBuffer.upload(part, chunk), report(length))
      })
    const assertFull = attempt(() => {
      if (filled < all.length)
        throw new ArgumentError("bytes", `ended after ${filled} of the buffer's ${all.length} bytes`)
    })
    return Effect.andThen(Stream.runForEach(bytes, append), assertFull)
  })

/**
 * A buffer's bytes, in new arrays of at most 4 MiB. Each is downloaded when the consumer asks for it, so leave the buffer
 * unchanged until the stream ends.
 *
 * ```ts
 * const response = Stream.toReadableStream(Pipeline.download(pixels))
 * ```
 */
export const download = <E = never, R = never>(
  buffer: DeviceBuffer.DeviceBuffer,
  options: ProgressOptions<E, R> = {}
): Stream.Stream<Uint8Array<ArrayBuffer>, E | ResourceError, R> =>
  Stream.unwrap(
    withChecks<Stream.Stream<Uint8Array<ArrayBuffer>, E | ResourceError, R>, ResourceError, never>((caller) => {
      const all = bytesOf(caller, "Pipeline.download", buffer, options)
      const report = reporterOf(options, all.length)
      const starts = Array.from({ length: Math.ceil(all.length / PIECE_BYTES) }, (_, index) => index * PIECE_BYTES)
      const pieceAt = (start: number) =>
        withChecks(() => {
          const piece = typedBuffer<"u8">(all.slice(start, Math.min(start + PIECE_BYTES, all.length)))
          return Effect.tap(DeviceBuffer.download(piece), report(piece.length))
        })
      return Effect.succeed(Stream.flatMap(Stream.fromIterable(starts), (start) => Stream.fromEffect(pieceAt(start))))
    })
  )

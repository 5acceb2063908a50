/** The part of `DeviceBuffer` that reads and writes files. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { refuseInCapture } from "../../engine/graph/Recording.js"
import { bytesPerElement } from "../../engine/memory/elements.js"
import { byteLengthOf, deviceRange } from "../../engine/memory/ranges.js"
import type { FileFailure, ResourceError } from "../../errors/CudaError.js"
import { integer, knownOptions } from "../../errors/validate.js"
import type { CudaContext } from "../CudaContext.js"
import type { DeviceBuffer } from "../DeviceBuffer.js"
import type { ElementType } from "../Element.js"
import { fileFailure } from "../files/failures.js"
import { openInput, truncated } from "../files/InputFile.js"
import { allOrNothing, checkPath } from "../files/loading.js"
import { replaceFile, type Write, writeInPlace } from "../files/output.js"
import { checkProgress, type ProgressOptions } from "../files/progress.js"
import { reading, transferAll, writing } from "../files/transfer.js"
import { traced, withChecks } from "../internal/bridge.js"
import { routeOf } from "../internal/services.js"
import { typedBuffer } from "../internal/typedBuffer.js"

export type { Progress, ProgressOptions } from "../files/progress.js"

/** Which part of a file to read. */
export interface FromFileOptions<E = never, R = never> extends ProgressOptions<E, R> {
  /** Where to start, in bytes. The default is 0. */
  readonly offset?: number | undefined
  /** How many elements to read. The default is all up to the end of the file. */
  readonly length?: number | undefined
}

/**
 * Allocates a buffer, and fills it with a file's bytes as they are. It holds at most 16 MiB on the host, whatever the size
 * of the file. After a failure or an interruption nothing stays allocated.
 *
 * ```ts
 * const vectors = yield* DeviceBuffer.fromFile("vectors.bin", "f32", { offset: 128, length: 1000 * 384 })
 * ```
 */
export const fromFile = <T extends ElementType, E = never, R = never>(
  path: string | URL,
  type: T,
  options: FromFileOptions<E, R> = {}
): Effect.Effect<DeviceBuffer<T>, E | FileFailure | ResourceError, R | CudaContext | Scope> =>
  withChecks((caller) => {
    refuseInCapture(routeOf(caller), "DeviceBuffer.fromFile")
    const checkedPath = checkPath(path)
    checkProgress(knownOptions("options", options, { offset: true, length: true, onProgress: true }))
    const offset = integer("offset", options.offset ?? 0)
    const size = bytesPerElement(type)
    if (options.length !== undefined) byteLengthOf(type, options.length)
    return allOrNothing((allocate) =>
      Effect.gen(function* () {
        const file = yield* openInput(checkedPath)
        if (offset > file.size) {
          return yield* Effect.fail(
            fileFailure(checkedPath, "Truncated", `has ${file.size} bytes, so the offset ${offset} is past its end.`)
          )
        }
        const length = options.length ?? Math.ceil((file.size - offset) / size)
        const end = offset + length * size
        if (end > file.size)
          return yield* Effect.fail(
            truncated(file, end, `reading ${length} whole elements of ${type} from byte ${offset}`)
          )
        const buffer = yield* allocate(type, length)
        yield* transferAll(buffer.context, [reading(file, offset, buffer)], options)
        return typedBuffer<T>(buffer)
      })
    )
  }).pipe(traced("DeviceBuffer.fromFile"))

/** Where in a file to write. */
export interface ToFileOptions<E = never, R = never> extends ProgressOptions<E, R> {
  /** Writes in place from this byte on, and keeps the rest of the file. A failure can then leave a part written. */
  readonly offset?: number | undefined
}

/**
 * Waits for the work that writes the buffer, and writes its bytes to a file. Leave the buffer unchanged until that ends.
 * With no `offset` the file is replaced in one step, so a failure or an interruption leaves the old one as it was.
 *
 * ```ts
 * yield* DeviceBuffer.toFile(weights, "weights.bin")
 * ```
 */
export const toFile = <E = never, R = never>(
  buffer: DeviceBuffer,
  path: string | URL,
  options: ToFileOptions<E, R> = {}
): Effect.Effect<void, E | FileFailure | ResourceError, R> =>
  withChecks((caller) => {
    refuseInCapture(routeOf(caller), "DeviceBuffer.toFile")
    const from = deviceRange(buffer)
    from.assertLive()
    const checkedPath = checkPath(path)
    checkProgress(knownOptions("options", options, { offset: true, onProgress: true }))
    const offset = integer(
      "offset",
      options.offset === undefined ? 0 : options.offset,
      0,
      Number.MAX_SAFE_INTEGER - from.byteLength
    )
    const writeAll = (write: Write) => transferAll(from.context, [writing(from, write, offset)], options)
    return options.offset === undefined ? replaceFile(checkedPath, writeAll) : writeInPlace(checkedPath, writeAll)
  }).pipe(traced("DeviceBuffer.toFile"))

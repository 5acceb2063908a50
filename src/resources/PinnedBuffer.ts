/** Page-locked host memory, which the GPU copies to and from at full speed while the thread does other things. */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import type { InvalidArgument, ResourceError, ResourceReleased } from "../errors/CudaError.js"
import type { CudaContext } from "./CudaContext.js"
import type { ElementType, OwnArray } from "./Element.js"
import { attempt, run, traced } from "./internal/bridge.js"
import { byteLengthOf, PinnedMemory, PinnedRange, pinnedRange } from "../engine/memory/ranges.js"
import { refuseInCapture } from "../engine/stream/Command.js"
import { acquireInContext } from "./internal/contextual.js"
import { HostBlock } from "../engine/memory/HostBlock.js"

export interface PinnedBuffer<out T extends ElementType = ElementType> extends Pipeable, Inspectable {
  readonly _tag: "PinnedBuffer"
  readonly context: CudaContext
  readonly type: T
  /** In elements. */
  readonly length: number
  readonly byteLength: number
  /** The memory itself, as a view into a larger `buffer`. After the scope has closed it keeps its contents. */
  readonly array: OwnArray<T>
}

const publish = <T extends ElementType>(range: PinnedRange) => range as PinnedRange & PinnedBuffer<T>

/** Allocates `length` elements, all zero. Locking pages is slow, so make these once and reuse them. */
export const make = <T extends ElementType>(
  type: T,
  length: number
): Effect.Effect<PinnedBuffer<T>, ResourceError, CudaContext | Scope> =>
  acquireInContext(function* (context) {
    const bytes = byteLengthOf(type, length)
    yield* context.ready()
    return new PinnedMemory(context, yield* HostBlock.register(context.core, bytes, true))
  }).pipe(
    Effect.flatMap((memory) => attempt(() => publish<T>(new PinnedRange(memory, memory.block.address, type, length)))),
    traced("PinnedBuffer.make")
  )

/** The elements from `start` up to `end`, in the same memory. Work on any two slices of a buffer is ordered. */
export const slice = <T extends ElementType>(
  buffer: PinnedBuffer<T>,
  start: number,
  end?: number
): Effect.Effect<PinnedBuffer<T>, InvalidArgument | ResourceReleased> =>
  attempt(() => publish<T>(pinnedRange(buffer).slice(start, end)))

/** Waits for every copy queued so far to or from the buffer. The array may then be read and written. */
export const synchronize = (buffer: PinnedBuffer): Effect.Effect<void, ResourceError> =>
  run(function* (caller) {
    refuseInCapture(caller, "PinnedBuffer.synchronize")
    const self = pinnedRange(buffer)
    self.assertLive()
    self.context.core.assertNotFaulted()
    for (const [stream, sequence] of self.resource.usage.pending()) yield* stream.reach(sequence)
  })

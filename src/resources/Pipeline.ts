/**
 * GPU work over Effect `Stream`s and over several devices. A GPU can copy and compute at the same time, so these
 * functions keep several items under way.
 *
 * ```ts
 * const doubled = batches.pipe(
 *   Pipeline.map({
 *     input: "f32",
 *     output: "f32",
 *     maxLength: 2 ** 20,
 *     compute: (input, output) => Kernel.launch(twice, Kernel.cover(input.length), input, output, input.length)
 *   })
 * )
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { contextOf } from "../engine/context/Context.js"
import { bytesPerElement, hostArray } from "../engine/memory/elements.js"
import type { HalfArray } from "../engine/memory/types.js"
import type { InvalidArgument, ResourceError } from "../errors/CudaError.js"
import { ArgumentError } from "../errors/thrown.js"
import { callback, integer, list, mustBe, record } from "../errors/validate.js"
import type { CudaContext } from "./CudaContext.js"
import * as CudaStream from "./CudaStream.js"
import * as DeviceBuffer from "./DeviceBuffer.js"
import type { ElementType, HostArray, OwnArray } from "./Element.js"
import { forEachConcurrently } from "./internal/adapter/concurrency.js"
import { isStream, unwrapScoped } from "./internal/adapter/stream.js"
import { attempt } from "./internal/bridge.js"
import { warnOfUnknown } from "./internal/ignoredOptions.js"
import { inScope } from "./internal/lifetime.js"
import { servicesFor } from "./internal/services.js"
import { returnedEffect } from "./internal/userEffect.js"
import { assertStream } from "./pipeline/routing.js"

export { download, upload } from "./pipeline/bytes.js"
export { isolated, use } from "./pipeline/routing.js"

const DEFAULT_DEPTH = 3
const MAX_DEPTH = 64

const checkStages = <O extends { readonly setup: unknown; readonly run: unknown }>(options: O): O => {
  if (!Effect.isEffect(record("options", options).setup)) throw mustBe("setup", "an effect", options.setup)
  callback("run", options.run)
  return options
}

/** As the callback of an array's `map`, the form that takes options alone gets an index too, so counting cannot tell. */
const startsWithItems = (args: IArguments): boolean => isStream(args[0]) || typeof args[1] === "object"

/** What each slot of a `ring` holds, and what is done with an item there. */
export interface RingOptions<A, S, B, E, R, E2, R2> {
  /** How many items are under way at once. The default, 3, overlaps an upload, a kernel and a download. */
  readonly depth?: number | undefined
  /** Makes what one slot of the ring needs. It runs `depth` times, and is released when the stream ends. */
  readonly setup: Effect.Effect<S, E, R>
  /** Handles one item with a free slot, on that slot's own CUDA stream. */
  readonly run: (item: A, slot: S) => Effect.Effect<B, E2, R2>
}

/**
 * Maps a `Stream` through a ring of slots, each of which holds what one item needs and is then reused. Results keep
 * their order, and a slow consumer holds the source back.
 *
 * ```ts
 * const totals = Pipeline.ring(batches, {
 *   setup: DeviceBuffer.make("f32", 1024),
 *   run: (batch, buffer) => Effect.andThen(DeviceBuffer.upload(buffer, batch), Reduction.sum(buffer))
 * })
 * ```
 *
 * @function
 */
export const ring: {
  <A, S, B, E, R, E2, R2, E3, R3>(
    items: Stream.Stream<A, E3, R3>,
    options: RingOptions<A, S, B, E, R, E2, R2>
  ): Stream.Stream<B, E | E2 | E3 | ResourceError, Exclude<R, Scope.Scope> | R2 | R3 | CudaContext>
  <A, S, B, E, R, E2, R2>(
    options: RingOptions<A, S, B, E, R, E2, R2>
  ): <E3, R3>(
    items: Stream.Stream<A, E3, R3>
  ) => Stream.Stream<B, E | E2 | E3 | ResourceError, Exclude<R, Scope.Scope> | R2 | R3 | CudaContext>
} = dual(
  startsWithItems,
  <A, S, B, E, R, E2, R2, E3, R3>(
    items: Stream.Stream<A, E3, R3>,
    options: RingOptions<A, S, B, E, R, E2, R2>
  ): Stream.Stream<B, E | E2 | E3 | ResourceError, Exclude<R, Scope.Scope> | R2 | R3 | CudaContext> =>
    unwrapScoped(
      Effect.gen(function* () {
        const depth = yield* attempt(() => {
          assertStream(items)
          return integer("depth", checkStages(options).depth ?? DEFAULT_DEPTH, 1, MAX_DEPTH)
        })
        const free = yield* Queue.bounded<readonly [CudaStream.CudaStream, S]>(depth)
        for (let index = 0; index < depth; index++) {
          const stream = yield* CudaStream.make()
          const slot = yield* CudaStream.use(options.setup, stream)
          yield* Queue.offer(free, [stream, slot])
        }
        const handle = (item: A) =>
          Effect.flatMap(Queue.take(free), ([stream, slot]) =>
            Effect.tap(
              CudaStream.use(returnedEffect("run", options.run(item, slot)), stream),
              Queue.offer(free, [stream, slot])
            )
          )
        return Stream.mapEffect(items, handle, { concurrency: depth })
      }).pipe(warnOfUnknown("Pipeline.ring", options))
    )
)

/** The types and sizes of a `map`, and its work. */
export interface MapOptions<In extends ElementType, Out extends ElementType, E, R> {
  /** The element type of the items. */
  readonly input: In
  /** The element type of the results. */
  readonly output: Out
  /** The longest item, in elements. Each slot's buffers are allocated for it. */
  readonly maxLength: number
  /** The length of an item's result. The default is the item's own. It must be greatest at `maxLength`. */
  readonly outputLength?: ((inputLength: number) => number) | undefined
  /** How many items are under way at once. The default is 3. */
  readonly depth?: number | undefined
  /** Queues the work that fills `output` from `input`. Both are cut to this item's lengths. */
  readonly compute: (
    input: DeviceBuffer.DeviceBuffer<In>,
    output: DeviceBuffer.DeviceBuffer<Out>
  ) => Effect.Effect<unknown, E, R>
}

/**
 * Uploads each array of a `Stream`, computes on it and downloads the result, overlapping the three across items.
 *
 * ```ts
 * const halves = Pipeline.map(batches, {
 *   input: "f32",
 *   output: "f16",
 *   maxLength: 2 ** 20,
 *   compute: (from, to) => Elementwise.convert({ from, to })
 * })
 * ```
 *
 * @function
 */
export const map: {
  <In extends ElementType, Out extends ElementType, E, R, E2, R2>(
    items: Stream.Stream<HostArray<NoInfer<In>> | HalfArray<NoInfer<In>>, E2, R2>,
    options: MapOptions<In, Out, E, R>
  ): Stream.Stream<OwnArray<Out>, E | E2 | ResourceError, R | R2 | CudaContext>
  <In extends ElementType, Out extends ElementType, E, R>(
    options: MapOptions<In, Out, E, R>
  ): <E2, R2>(
    items: Stream.Stream<HostArray<In> | HalfArray<In>, E2, R2>
  ) => Stream.Stream<OwnArray<Out>, E | E2 | ResourceError, R | R2 | CudaContext>
} = dual(
  startsWithItems,
  <In extends ElementType, Out extends ElementType, E, R, E2, R2>(
    items: Stream.Stream<HostArray<In> | HalfArray<In>, E2, R2>,
    options: MapOptions<In, Out, E, R>
  ): Stream.Stream<OwnArray<Out>, E | E2 | ResourceError, R | R2 | CudaContext> =>
    Stream.unwrap(attempt(() => mapStage(options)(items)).pipe(warnOfUnknown("Pipeline.map", options)))
)

const mapStage = <In extends ElementType, Out extends ElementType, E, R>(options: MapOptions<In, Out, E, R>) => {
  const { maxLength, outputLength = (length: number) => length } = record("options", options)
  for (const name of ["input", "output"] as const) bytesPerElement(options[name], name)
  callback("compute", options.compute)
  const maxOutput = integer("outputLength", callback("outputLength", outputLength)(integer("maxLength", maxLength)))
  return ring({
    depth: options.depth,
    setup: Effect.all([DeviceBuffer.make(options.input, maxLength), DeviceBuffer.make(options.output, maxOutput)]),
    run: (item: HostArray<In> | HalfArray<In>, [inputs, outputs]) =>
      Effect.gen(function* () {
        const length = yield* attempt(() => {
          if (hostArray("item", options.input, item).length <= maxLength) {
            return integer("outputLength", outputLength(item.length), 0, outputs.length)
          }
          throw mustBe("item", `at most maxLength (${maxLength}) elements long`, item.length)
        })
        const input = yield* DeviceBuffer.slice(inputs, 0, item.length)
        const output = yield* DeviceBuffer.slice(outputs, 0, length)
        yield* DeviceBuffer.upload(input, item)
        yield* returnedEffect("compute", options.compute(input, output))
        return yield* DeviceBuffer.download(output)
      })
  })
}

/** The devices of a `distribute`, and what each does. */
export interface DistributeOptions<A, S, B, E, R, E2, R2> {
  /** One for each device. Name one twice to give it two items at a time. */
  readonly contexts: ReadonlyArray<CudaContext>
  /** Makes what a device needs, such as its kernels. It runs once for each of `contexts`, and is released at the end. */
  readonly setup: Effect.Effect<S, E, R>
  /** Handles one item, with that device's context as the service, on a stream of its own that is then waited for. */
  readonly run: (item: A, device: S) => Effect.Effect<B, E2, R2>
}

/**
 * Hands each item to the next device that is free, and gives the results in order. A failure interrupts the rest.
 *
 * ```ts
 * const totals = yield* Pipeline.distribute([new Float32Array(1024), new Float32Array(1024)], {
 *   contexts,
 *   setup: DeviceBuffer.make("f32", 1024),
 *   run: (batch, buffer) => Effect.andThen(DeviceBuffer.upload(buffer, batch), Reduction.sum(buffer))
 * })
 * ```
 *
 * @function
 */
export const distribute: {
  <A, S, B, E, R, E2, R2>(
    options: DistributeOptions<A, S, B, E, R, E2, R2>
  ): (
    items: Iterable<A>
  ) => Effect.Effect<Array<B>, E | E2 | ResourceError, Exclude<Exclude<R, Scope.Scope> | R2, CudaContext>>
  <A, S, B, E, R, E2, R2>(
    items: Iterable<A>,
    options: DistributeOptions<A, S, B, E, R, E2, R2>
  ): Effect.Effect<Array<B>, E | E2 | ResourceError, Exclude<Exclude<R, Scope.Scope> | R2, CudaContext>>
} = dual(
  2,
  <A, S, B, E, R, E2, R2>(
    items: Iterable<A>,
    options: DistributeOptions<A, S, B, E, R, E2, R2>
  ): Effect.Effect<Array<B>, E | E2 | ResourceError, Exclude<Exclude<R, Scope.Scope> | R2, CudaContext>> =>
    Effect.gen(function* () {
      const contexts = yield* attempt<ReadonlyArray<CudaContext>, InvalidArgument>(() => {
        if (typeof items?.[Symbol.iterator] !== "function") throw mustBe("items", "iterable", items)
        if (list("contexts", checkStages(options).contexts).length === 0)
          throw new ArgumentError("contexts", "must not be empty")
        return Array.from(options.contexts, (context, index) => contextOf(context, `contexts[${index}]`))
      })
      const pending = Array.from(items)
      const results = Array.from<B>({ length: pending.length })
      let next = 0
      const worker = Effect.scopedWith((scope) =>
        Effect.gen(function* () {
          const stream = yield* inScope(CudaStream.make(), scope)
          const device = yield* inScope(CudaStream.use(options.setup, stream), scope)
          for (let index = next++; index < pending.length; index = next++) {
            const work = returnedEffect("run", options.run(pending[index] as A, device))
            results[index] = yield* CudaStream.use(work, stream)
            yield* CudaStream.synchronize(stream)
          }
        })
      )
      yield* forEachConcurrently(contexts, (context) => Effect.provide(worker, servicesFor(context)), "unbounded")
      return results
    }).pipe(warnOfUnknown("Pipeline.distribute", options))
)

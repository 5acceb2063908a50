/**
 * Shows Effect's spans in NVIDIA's profilers, Nsight Systems and Nsight Compute, beside the GPU's work. NVTX is the
 * library through which a program names ranges of time for them.
 *
 * ```ts
 * const profiled = work.pipe(Effect.withSpan("request"), Effect.provide(Nvtx.layer()))
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { Span } from "effect/Tracer"
import { messageOf } from "../native/ffi/sharedLibrary.js"
import { loadNvtx, type StartRange } from "../native/nvtx/index.js"
import { catchAll, scopedLayer } from "../resources/internal/adapter/index.js"
import { keepTracer, provideTracer, watchingSpans } from "../resources/internal/adapter/tracer.js"
import type { ConfigError, WrappedConfig } from "../resources/internal/adapter/types.js"
import { configuredLocation, libraryLocation } from "../resources/internal/libraryLocation.js"
import { readOptions } from "../resources/internal/readOptions.js"

/** Where NVTX is. */
export interface Options {
  /**
   * The file of NVTX, or a folder that it is installed in, which is then the only place tried. The default is
   * `EFFECT_CUDA_NVTX`, and without that, a search of the usual places.
   */
  readonly library?: string | URL | undefined
}

/** Tracers know their spans by identity and by class, so the span stays the same object, and only its `end` changes. */
const addRange = (span: Span, startRange: StartRange): void => {
  const endSpan = span.end.bind(span)
  // A caller without types can name a span with anything.
  const endRange = startRange(String(span.name as unknown))
  const end: Span["end"] = (...args) => {
    endRange()
    endSpan(...args)
  }
  const isWatched = Reflect.defineProperty(span, "end", { value: end, configurable: true, writable: true })
  // A frozen span cannot say when it ends.
  if (!isWatched) endRange()
}

const withRanges = (startRange: StartRange) =>
  Effect.flatMap(Effect.tracer, (inner) => provideTracer(watchingSpans(inner, (span) => addRange(span, startRange))))

/** Most machines have no NVTX, so its absence is worth a warning only if the user said where it is. */
const withoutRanges = (location: string, reason: string) => {
  const log = location === "" ? Effect.logDebug : Effect.logWarning
  return Effect.andThen(log(`effect-cuda could not load NVTX, so a profiler will see no spans: ${reason}`), keepTracer)
}

const make = (options: Options) =>
  Effect.gen(function* () {
    const location = yield* libraryLocation(options, configuredLocation("EFFECT_CUDA_NVTX"))
    const load = Effect.tryPromise({ try: () => loadNvtx(location), catch: messageOf })
    return yield* catchAll(Effect.flatMap(load, withRanges), (reason) => withoutRanges(location, reason))
  })

/**
 * Makes every span an NVTX range of the same name. With no NVTX library it does nothing. A bad option is a defect, an
 * `InvalidArgument`.
 *
 * It adds to the tracer that is current when it is built. So provide the application's own tracer to it, and do not
 * merge the two side by side.
 *
 * ```ts
 * const Both = Nvtx.layer().pipe(Layer.provideMerge(Tracing))
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<never> => scopedLayer(make(options))

/**
 * `layer`, with its options read from configuration.
 *
 * ```ts
 * // `place` is a `Config` of a string.
 * const Configured = Nvtx.layerConfig({ library: place })
 * ```
 */
export const layerConfig = (options: WrappedConfig<Options>): Layer.Layer<never, ConfigError> =>
  scopedLayer(Effect.flatMap(readOptions<Options>(options), make))

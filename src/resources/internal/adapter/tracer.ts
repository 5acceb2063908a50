/** The adapter's part for tracers. The current one is a setting of the fiber under Effect 3, and a service under Effect 4. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Tracer from "effect/Tracer"
import { forInstalled } from "./index.js"

/** The effect of a scoped Layer, which gives the Layer's services. */
type LayerBody = Effect.Effect<Context.Context<never>, never, Scope>

interface Tracing {
  /** Makes the tracer the current one for whatever the Layer is provided to. */
  readonly provideTracer: (tracer: Tracer.Tracer) => LayerBody
  /** Passes on the tracer that the Layer was given, if any, wherever `provideTracer` would have put another. */
  readonly keepTracer: LayerBody
}

interface Modules3 {
  readonly Effect: { readonly withTracerScoped: (tracer: Tracer.Tracer) => Effect.Effect<void, never, Scope> }
}

interface Modules4 {
  readonly Context: {
    make(key: typeof Tracer.Tracer, tracer: Tracer.Tracer): Context.Context<never>
    pick(key: typeof Tracer.Tracer): (services: Context.Context<never>) => Context.Context<never>
  }
}

const in3 = (modules: Modules3): Tracing => ({
  provideTracer: (tracer) => Effect.as(modules.Effect.withTracerScoped(tracer), Context.empty()),
  keepTracer: Effect.succeed(Context.empty())
})

const in4 = (modules: Modules4): Tracing => ({
  provideTracer: (tracer) => Effect.succeed(modules.Context.make(Tracer.Tracer, tracer)),
  keepTracer: Effect.map(Effect.context<never>(), modules.Context.pick(Tracer.Tracer))
})

const installed = { Context, Effect }

export const { keepTracer, provideTracer } = forInstalled(in3, in4, installed)

/** A tracer that leaves all the work to `inner`, and shows `onStart` each span that `inner` makes. */
export const watchingSpans = (inner: Tracer.Tracer, onStart: (span: Tracer.Span) => void): Tracer.Tracer =>
  Tracer.make({
    // The two versions pass different arguments.
    span(...args) {
      const span = inner.span(...args)
      onStart(span)
      return span
    },
    // Effect 4 lets a tracer have none, and runs faster then.
    context: inner.context?.bind(inner)
  })

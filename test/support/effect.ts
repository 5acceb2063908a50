/** What the tests need that Effect 3 and Effect 4 spell differently. Everything else in the suite is common to both. */
import { it } from "@effect/vitest"
import * as Installed from "effect"
import { Effect, type Exit, Fiber, type Layer, type Scope } from "effect"

export { catchAll, failuresOf } from "../../src/resources/internal/adapter/index.js"
export { inScope } from "../../src/resources/internal/lifetime.js"
export { service } from "../../examples/support/effect.js"

/** Each branch below names exports that only one version has, so no type fits. */
// oxlint-disable-next-line typescript/no-explicit-any
const api: any = Installed

export const isEffect3 = "GenericTag" in Installed.Context

/** The exit status that `NodeRuntime.runMain` gives a program that a signal interrupts. */
export const INTERRUPTED_STATUS = isEffect3 ? 0 : 130

type Wrapper = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

export const fork: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<Fiber.Fiber<A, E>, never, R> = (
  effect
) => (isEffect3 ? api.Effect.fork(effect) : api.Effect.forkChild(effect))

/** One fiber that runs the effects side by side. */
export const forkAll = <A, E, R>(effects: ReadonlyArray<Effect.Effect<A, E, R>>) =>
  fork(Effect.all(effects, { concurrency: "unbounded" }))

/** Interrupts the fiber, and gives how it ended. */
export const interrupt = <A, E>(fiber: Fiber.Fiber<A, E>) => Effect.andThen(Fiber.interrupt(fiber), Fiber.await(fiber))

export const wasInterrupted = (exit: Exit.Exit<unknown, unknown>): boolean =>
  exit._tag === "Failure" && (isEffect3 ? api.Cause.isInterruptedOnly : api.Cause.hasInterruptsOnly)(exit.cause)

export const isRunning = (fiber: Fiber.Fiber<unknown, unknown>): boolean =>
  ((isEffect3 ? Reflect.get(fiber, "unsafePoll") : Reflect.get(fiber, "pollUnsafe")).call(fiber) ?? undefined) ===
  undefined

export const defectsOf = (cause: Installed.Cause.Cause<unknown>): Array<unknown> =>
  isEffect3
    ? [...api.Cause.defects(cause)]
    : Reflect.get(cause, "reasons")
        .filter(api.Cause.isDieReason)
        .map(({ defect }: { defect: unknown }) => defect)

export const bothCauses = <E, E2>(
  first: Installed.Cause.Cause<E>,
  second: Installed.Cause.Cause<E2>
): Installed.Cause.Cause<E | E2> => (isEffect3 ? api.Cause.parallel : api.Cause.combine)(first, second)

/** The two sides of an `Either` or a `Result`. */
export const sidesOf = <A, E>(
  outcome: Installed.Either.Either<A, E>
): { readonly value: A | undefined; readonly error: E | undefined } => ({
  value: Reflect.get(outcome, isEffect3 ? "right" : "success"),
  error: Reflect.get(outcome, isEffect3 ? "left" : "failure")
})

export const forkScope = (parent: Scope.Scope): Effect.Effect<Scope.CloseableScope> =>
  api.Scope.fork(parent, isEffect3 ? api.ExecutionStrategy.sequential : "sequential")

export const yieldNow: Effect.Effect<void> = isEffect3 ? api.Effect.yieldNow() : api.Effect.yieldNow

/** Lets the event loop turn once. */
export const nextTurn = Effect.promise(() => new Promise<void>((resolve) => setImmediate(resolve)))

/** Waits for a condition. One that is never met is the test's timeout. */
export const until = (isMet: () => boolean) =>
  Effect.gen(function* () {
    while (!isMet()) yield* Effect.sleep(1)
  })

/** Makes fibers yield to each other after this many operations. */
export const yieldingEvery =
  (operations: number): Wrapper =>
  (effect) =>
    isEffect3
      ? api.Effect.withMaxOpsBeforeYield(effect, operations)
      : Effect.provideService(effect, api.References.MaxOpsBeforeYield, operations)

/** The environment that `Config` reads. */
export const configLayer = (values: Readonly<Record<string, string>>): Layer.Layer<never> =>
  isEffect3
    ? api.Layer.setConfigProvider(api.ConfigProvider.fromJson(values))
    : api.ConfigProvider.layer(api.ConfigProvider.fromEnv({ env: values }))

export const stringConfig: (name: string) => Installed.Config.Config<string> = isEffect3
  ? api.Config.string
  : api.Config.String

export const integerConfig: (name: string) => Installed.Config.Config<number> = isEffect3
  ? api.Config.integer
  : api.Config.Int

/** Replaces every logger with this one. */
export const loggerLayer = (logger: Installed.Logger.Logger<unknown, unknown>): Layer.Layer<never> =>
  isEffect3
    ? api.Layer.scopedDiscard(api.Effect.locallyScoped(api.FiberRef.currentLoggers, api.HashSet.make(logger)))
    : api.Logger.layer([logger])

export const logfmt: Installed.Logger.Logger<unknown, string> = isEffect3
  ? api.Logger.logfmtLogger
  : api.Logger.formatLogFmt

export const withoutLogs: Wrapper = (effect) => Effect.provide(effect, loggerLayer(Installed.Logger.make(() => {})))

/** A Layer that provides nothing, and whose effect may acquire. */
export const scopedDiscard: <E, R>(
  effect: Effect.Effect<unknown, E, R>
) => Layer.Layer<never, E, Exclude<R, Scope.Scope>> = isEffect3 ? api.Layer.scopedDiscard : api.Layer.effectDiscard

export const repeatForever: <A>(effect: Effect.Effect<A>) => Installed.Stream.Stream<A> = isEffect3
  ? api.Stream.repeatEffect
  : api.Stream.fromEffectRepeat

/** Makes the tracer the current one, as an application's tracing Layer does. */
export const tracerLayer = (tracer: Installed.Tracer.Tracer): Layer.Layer<never> =>
  isEffect3 ? api.Layer.setTracer(tracer) : api.Layer.succeed(api.Tracer.Tracer, tracer)

/** A tracer like `inner`, which also collects its spans, and counts the steps that fibers run through its `context`. */
export const recordingTracer = (inner: Installed.Tracer.Tracer) => {
  const seen = { spans: [] as Array<Installed.Tracer.Span>, steps: 0 }
  const tracer: Installed.Tracer.Tracer = api.Tracer.make({
    span(...args: Array<unknown>) {
      seen.spans.push(Reflect.apply(Reflect.get(inner, "span"), inner, args))
      return seen.spans.at(-1)
    },
    context(step: typeof api, fiber: unknown) {
      seen.steps++
      return isEffect3 ? step() : step["~effect/Effect/evaluate"](fiber)
    }
  })
  return { seen, tracer }
}

/** Runs an effect and gives the names of the spans that it started. */
export const spansOf = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const names: Array<string> = []
    const inner = yield* Effect.tracer
    const span = (...args: Array<string | { name: string }>) => {
      names.push(typeof args[0] === "string" ? args[0] : args[0]!.name)
      return Reflect.apply(Reflect.get(inner, "span"), inner, args)
    }
    yield* Effect.withTracer(
      effect,
      api.Tracer.make({ span, ...(isEffect3 && { context: (run: () => unknown) => run() }) })
    )
    return names
  })

// A variable keeps the test runner from resolving the module where it does not exist.
const testingModule = "effect/testing"
const TestClock = isEffect3 ? api.TestClock : (await import(testingModule)).TestClock

export const adjustClock: (by: Installed.Duration.DurationInput) => Effect.Effect<void> = TestClock.adjust

type Body = () => Effect.Effect<unknown, unknown, Scope.Scope>

/** Tests with a scope: under the test clock, and under the real one. */
export const itScoped = (name: string, body: Body) => it.effect(name, () => Effect.scoped(body()))
export const itScopedLive = (name: string, body: Body) => it.live(name, () => Effect.scoped(body()))

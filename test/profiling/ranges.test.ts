/** What a profiler sees of a program's spans, through the real NVTX. It needs no GPU. */
import { dirname } from "node:path"
import { pathToFileURL } from "node:url"
import { Deferred, Effect, Exit, Fiber, Layer, ManagedRuntime, Option, Tracer } from "effect"
import { Nvtx } from "effect-cuda"
import { describe, expect, it, vi } from "vitest"
import { watchWorkers, patiently } from "../native/fakeDriver.js"
import { fromSource } from "../package/process.js"
import { configLayer, fork, interrupt, recordingTracer, tracerLayer, until } from "../support/effect.js"
import { describeProfiled } from "./profiler.js"

const span = (name: string) => Effect.withSpan(Effect.void, name)

const defaultTracer = Effect.runSync(Effect.tracer)

describeProfiled("a profiler", ({ attachment, library, ranges }) => {
  const Ranges = Nvtx.layer({ library })
  const profile = <A, E>(program: Effect.Effect<A, E>) => Effect.runPromise(Effect.provide(program, Ranges))

  it("is loaded off the event loop's thread, by a thread that has ended when the program starts", async () => {
    const workers = watchWorkers()
    expect(await profile(Effect.sync(() => workers.map(({ threadId }) => threadId)))).toEqual([-1])
    expect(attachment()).toBe("attached on another thread")
  })

  it("leaves no thread when loading is interrupted", async () => {
    const workers = watchWorkers()
    await Effect.gen(function* () {
      const fiber = yield* fork(Effect.provide(Effect.never, Ranges))
      yield* until(() => workers.length > 0)
      yield* interrupt(fiber)
    }).pipe(Effect.runPromise)
    await vi.waitFor(() => expect(workers.map(({ threadId }) => threadId)).toEqual([-1]), patiently)
  })

  it("sees nested spans", async () => {
    await profile(Effect.andThen(span("first"), span("second")).pipe(Effect.withSpan("outer")))
    expect(ranges()).toEqual(["+outer", "+first", "-first", "+second", "-second", "-outer"])
  })

  it("sees each span end when fibers interleave, whether it succeeds, fails or is interrupted", async () => {
    await Effect.gen(function* () {
      const start = <E>(name: string, body: Effect.Effect<void, E>) =>
        Effect.tap(fork(Effect.withSpan(body, name)), () => until(() => ranges().includes(`+${name}`)))
      const succeeds = yield* Deferred.make<void>()
      const fails = yield* Deferred.make<void, string>()
      const a = yield* start("a", Deferred.await(succeeds))
      const b = yield* start("b", Deferred.await(fails))
      const c = yield* start("c", Effect.never)
      yield* Effect.andThen(Deferred.succeed(succeeds, undefined), Fiber.await(a))
      yield* interrupt(c)
      yield* Effect.andThen(Deferred.fail(fails, "no"), Fiber.await(b))
    }).pipe(profile)
    expect(ranges()).toEqual(["+a", "+b", "+c", "-a", "-c", "-b"])
  })

  it("sees one end of a span that ends twice, after the Layer has closed", async () => {
    const late = await profile(Effect.makeSpan("late"))
    expect(ranges()).toEqual(["+late"])
    late.end(1n, Exit.void)
    late.end(2n, Exit.void)
    expect(ranges()).toEqual(["+late", "-late"])
    expect(late.status._tag).toBe("Ended")
  })

  it("sees no span that starts outside the Layer", async () => {
    await Effect.runPromise(Effect.andThen(Effect.provide(span("inside"), Ranges), span("after")))
    expect(ranges()).toEqual(["+inside", "-inside"])
  })

  it.each([
    ["is not ASCII", "größe 行列 🚀", "größe 行列 🚀"],
    ["has a NUL", "a\0b", "a\uFFFDb"],
    ["has half a surrogate pair", "a\uD800b", "a\uFFFDb"],
    ["looks like a format", "%s%n", "%s%n"],
    ["is empty", "", ""],
    ["is long", "é".repeat(2 ** 21), "é".repeat(2 ** 21)],
    ["is no string", 7 as unknown as string, "7"]
  ])("sees a name that %s", async (_, name, seen) => {
    await profile(span(name))
    expect(ranges()).toEqual([`+${seen}`, `-${seen}`])
  })

  it("sees an empty range for a span that its tracer froze", async () => {
    const frozen = Object.freeze({ ...Effect.runSync(Effect.makeSpan("frozen")), name: "frozen", end() {} })
    const tracer = Tracer.make({ ...defaultTracer, span: () => frozen as unknown as Tracer.Span })
    await Effect.runPromise(Effect.makeSpan("frozen").pipe(Effect.provide(Ranges), Effect.withTracer(tracer)))
    expect(ranges()).toEqual(["+frozen", "-frozen"])
  })

  it.each([
    ["a folder", Nvtx.layer({ library: dirname(dirname(library)) })],
    ["a URL", Nvtx.layer({ library: pathToFileURL(library) })],
    ["EFFECT_CUDA_NVTX", Layer.provide(Nvtx.layer(), configLayer({ EFFECT_CUDA_NVTX: library }))],
    ["the option, before EFFECT_CUDA_NVTX", Layer.provide(Ranges, configLayer({ EFFECT_CUDA_NVTX: "/absent" }))]
  ])("is reached through %s", async (_, layer) => {
    await Effect.runPromise(Effect.provide(span("a"), layer))
    expect(ranges()).toEqual(["+a", "-a"])
  })

  it("sees the example's stages, and this package's own spans", async () => {
    const { status, stdout } = await fromSource("examples/08-profile.ts", [], { EFFECT_CUDA_NVTX: library })
    expect([status, stdout]).toEqual([0, expect.stringContaining("[4, 16, 36]")])
    expect(ranges().slice(0, 2)).toEqual(["+request", "+BuiltModule.load"])
    expect(ranges().slice(-5)).toEqual(["+scale", "-scale", "+square", "-square", "-request"])
  })

  describe("beside the application's tracer", () => {
    type Run = <A>(program: Effect.Effect<A>, Tracing: Layer.Layer<never>) => Promise<A>

    const inRuntime: Run = (program, Tracing) => {
      const runtime = ManagedRuntime.make(Layer.provideMerge(Ranges, Tracing))
      return runtime.runPromise(program).finally(() => runtime.dispose())
    }
    const composed =
      (compose: (Tracing: Layer.Layer<never>) => Layer.Layer<never>): Run =>
      (program, Tracing) =>
        Effect.runPromise(Effect.provide(program, compose(Tracing)))

    it.each<[string, Run]>([
      ["Layer.provideMerge", composed((Tracing) => Layer.provideMerge(Ranges, Tracing))],
      ["Layer.provide", composed((Tracing) => Layer.provide(Ranges, Tracing))],
      ["a merge with others", composed((Tracing) => Layer.merge(Layer.provideMerge(Ranges, Tracing), configLayer({})))],
      [
        "two provides",
        (program, Tracing) => Effect.runPromise(Effect.provide(Effect.provide(program, Ranges), Tracing))
      ],
      ["a ManagedRuntime", inRuntime]
    ])("sees the spans, which that tracer still makes and ends, with %s", async (_, run) => {
      const { seen, tracer } = recordingTracer(defaultTracer)
      const program = Effect.gen(function* () {
        const before = seen.steps
        yield* Effect.annotateCurrentSpan("late", 2)
        return { current: yield* Effect.orDie(Effect.currentSpan), steps: seen.steps - before }
      }).pipe(Effect.withSpan("child", { attributes: { early: 1 }, kind: "client" }), Effect.withSpan("parent"))
      const { current, steps } = await run(program, tracerLayer(tracer))

      expect(ranges()).toEqual(["+parent", "+child", "-child", "-parent"])
      expect(seen.spans.map(({ name, status }) => `${name} ${status._tag}`)).toEqual(["parent Ended", "child Ended"])
      expect(current).toBe(seen.spans[1])
      expect(Option.getOrUndefined(current.parent)).toBe(seen.spans[0])
      expect([current.kind, Object.fromEntries(current.attributes)]).toEqual(["client", { early: 1, late: 2 }])
      expect(current.status).toMatchObject({ exit: Exit.succeed({ current, steps }) })
      expect(steps).toBeGreaterThan(0)
    })
  })
})

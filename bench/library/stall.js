/**
 * A process's whole life under a 1 ms timer. For each phase it prints the longest gap between two ticks, in
 * milliseconds. That includes the timer's own period, so "idle" shows the least that the meter can read.
 */
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { Gpu, library, loadKernels, mock, ONE_THREAD } from "./built.js"
import { collect, expect, fillPattern, hasPattern, reply, watchEventLoop } from "./measure.js"

const { CudaStream, DeviceBuffer, Kernel, PinnedBuffer } = library

const KERNEL_MS = mock ? 5 : 200
const LENGTH = mock ? 2 ** 14 : 2 ** 26

/** @type {Record<string, Array<number>>} */
const series = {}

/** @type {<A, E, R>(name: string, effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>} */
const phase = (name, effect) =>
  Effect.suspend(() => {
    const longestGap = watchEventLoop()
    const stop = Effect.sync(() => (series[name] = [longestGap()]))
    // What a phase leaves to the background counts as its own.
    return effect.pipe(Effect.zipLeft(Effect.sleep(20)), Effect.ensuring(stop))
  })

const source = fillPattern(new Uint32Array(LENGTH))
const target = new Uint32Array(LENGTH).fill(0)

/** @param {Scope.CloseableScope} lifetime */
const work = (lifetime) =>
  Effect.gen(function* () {
    const [{ spin }, side] = yield* phase("first module and stream", Effect.all([loadKernels, CudaStream.make()]))
    const slowKernel = CudaStream.use(Kernel.launch(spin, ONE_THREAD, KERNEL_MS * 1e6), side)

    /** @template A, E, R @param {string} name @param {Effect.Effect<A, E, R>} effect */
    const beside = (name, effect) =>
      phase(
        name,
        Effect.gen(function* () {
          yield* slowKernel
          const fiber = yield* Effect.fork(effect)
          yield* CudaStream.synchronize(side)
          // The pause lets a call through that has been waiting for the kernel.
          while ((yield* Effect.delay(Fiber.poll(fiber), 2))._tag === "None") {
            yield* slowKernel
            yield* CudaStream.synchronize(side)
          }
          return yield* Fiber.join(fiber)
        })
      )

    const [module, device, host] = [yield* Scope.make(), yield* Scope.make(), yield* Scope.make()]
    yield* beside("kernel alone", Effect.void)
    yield* beside("module load", Scope.extend(loadKernels, module))
    const buffer = yield* beside("allocation", Scope.extend(DeviceBuffer.make("u32", LENGTH), device))
    yield* beside("upload", DeviceBuffer.upload(buffer, source))
    yield* beside("download", DeviceBuffer.download(buffer, target))
    const fresh = yield* beside("download into a new array", DeviceBuffer.download(buffer))
    const pinned = yield* beside("pinned allocation", Scope.extend(PinnedBuffer.make("u32", LENGTH), host))
    yield* beside(
      "pinned copies",
      Effect.all([DeviceBuffer.download(buffer, pinned), DeviceBuffer.upload(buffer, pinned)])
    )
    yield* beside("pinned release", Scope.close(host, Exit.void))
    yield* beside("buffer release", Scope.close(device, Exit.void))
    yield* beside("module release", Scope.close(module, Exit.void))
    yield* phase("shutdown", Effect.zipRight(slowKernel, Scope.close(lifetime, Exit.void)))
    expect(
      [target, fresh, pinned.array].every((array) => hasPattern(array)),
      "the copies"
    )
  })

await Effect.runPromise(
  Effect.gen(function* () {
    yield* collect
    yield* phase("idle", Effect.sleep(KERNEL_MS))
    // Effect's own code for Layers, configuration and spans is slow the first time, whoever runs it.
    const trivial = Config.string("UNSET").pipe(Config.withDefault(""), Effect.withSpan("first"), Layer.scopedDiscard)
    yield* phase("effect", Effect.scoped(Layer.build(Layer.provide(trivial, Layer.empty))))
    const lifetime = yield* Scope.make()
    const services = yield* phase("start-up", Layer.buildWithScope(Gpu, lifetime))
    yield* work(lifetime).pipe(Scope.extend(lifetime), Effect.provide(services))
  })
)
reply({ series })

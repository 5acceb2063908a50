/**
 * A simulated driver, for running GPU programs and their kernels with no GPU, and for seeing what they did.
 *
 * ```ts
 * const TestGpu = Cuda.layer().pipe(Layer.provideMerge(MockDriver.layer()))
 * yield* work.pipe(MockDriver.verify, Effect.provide(TestGpu))
 * ```
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { heldThrough } from "../engine/context/held.js"
import { InvalidArgument } from "../errors/CudaError.js"
import { makeMockBackend, type MockBackend } from "../mock/index.js"
import type { Call, Failure, Fault, Leak, Options, Violation } from "../mock/types.js"
import { BadOption, expect } from "../mock/validate.js"
import { Driver } from "../resources/Driver.js"
import { makeTag, scopedLayer } from "../resources/internal/adapter/index.js"
import type { Tag } from "../resources/internal/adapter/types.js"
import { warnOfUnknown } from "../resources/internal/ignoredOptions.js"
import { makeDriver } from "../resources/internal/makeDriver.js"

export type {
  Call,
  DeviceOptions,
  Failure,
  Fault,
  Leak,
  Options,
  StandIn,
  StandInLaunch,
  Violation
} from "../mock/types.js"

/** The service through which this module's functions reach the simulated driver. It has no public members. */
export interface MockDriver {
  readonly _tag: "MockDriver"
  /** @internal */
  readonly backend: MockBackend
}

/** The key of the service. */
export const MockDriver: Tag<MockDriver> = makeTag<MockDriver>("effect-cuda/MockDriver")

const checked = <A>(run: () => A): Effect.Effect<A, InvalidArgument> =>
  Effect.suspend(() => {
    try {
      return Effect.succeed(run())
    } catch (error) {
      if (!(error instanceof BadOption)) throw error
      return Effect.fail(new InvalidArgument({ message: error.message, argument: error.argument }))
    }
  })

const control = <A>(run: (backend: MockBackend) => A): Effect.Effect<A, InvalidArgument, MockDriver> =>
  Effect.flatMap(MockDriver, ({ backend }) => checked(() => run(backend)))

const close = (backend: MockBackend) =>
  Effect.promise(() => {
    backend.abandon()
    return backend.close()
  })

/**
 * Provides `Driver` with no GPU. Each build of the Layer is a fresh machine. Like `NativeDriver.layer`, it has no
 * error type: a bad option is a defect, an `InvalidArgument` that names it.
 *
 * ```ts
 * const TwoSmallGpus = MockDriver.layer({ devices: [{ totalMemory: 2 ** 20 }, { totalMemory: 2 ** 20 }] })
 * ```
 */
export const layer = (options?: Options): Layer.Layer<Driver | MockDriver> =>
  Effect.gen(function* () {
    const backend = yield* Effect.acquireRelease(Effect.orDie(checked(() => makeMockBackend(options))), close)
    const driver = yield* makeDriver(backend)
    return Context.add(Context.make(Driver, driver), MockDriver, { _tag: "MockDriver", backend })
  }).pipe(scopedLayer)

/**
 * What is still live, once work that can run has run and the releases behind it are done. An open context owns a
 * stream, a pool and more, so ask after it has closed.
 *
 * ```ts
 * yield* Effect.provide(work, Cuda.layer())
 * const left = yield* MockDriver.leaks
 * ```
 */
export const leaks: Effect.Effect<ReadonlyArray<Leak>, never, MockDriver> = Effect.flatMap(MockDriver, ({ backend }) =>
  Effect.promise(() => backend.leaks())
)

/**
 * The first 1,000 things done so far that would stall the event loop, corrupt memory or crash on a GPU.
 *
 * ```ts
 * for (const { kind, description } of yield* MockDriver.violations) console.error(kind, description)
 * ```
 */
export const violations: Effect.Effect<ReadonlyArray<Violation>, never, MockDriver> = Effect.map(
  MockDriver,
  ({ backend }) => backend.violations()
)

/**
 * The latest 20,000 driver calls, oldest first.
 *
 * ```ts
 * yield* MockDriver.clearCalls
 * yield* work
 * const launches = (yield* MockDriver.calls).filter(({ name }) => name === "cuLaunchKernelEx")
 * ```
 */
export const calls: Effect.Effect<ReadonlyArray<Call>, never, MockDriver> = Effect.map(MockDriver, ({ backend }) =>
  backend.calls()
)

/** Empties the log that `calls` reads. */
export const clearCalls: Effect.Effect<void, never, MockDriver> = Effect.map(MockDriver, ({ backend }) =>
  backend.clearCalls()
)

/**
 * Makes a driver call fail: by default the next one of that name, once.
 *
 * ```ts
 * yield* MockDriver.fail({ call: "cuLaunchKernelEx", code: "OUT_OF_MEMORY", nth: 3 })
 * ```
 */
export const fail = (failure: Failure): Effect.Effect<void, InvalidArgument, MockDriver> =>
  control((backend) => void backend.fail(failure))

/**
 * As `fail`, but what is left of the failure is withdrawn when the scope closes, or sooner by `release`.
 *
 * ```ts
 * const failure = yield* MockDriver.failScoped({ call: "cuLaunchKernelEx", code: "INVALID_VALUE", times: Infinity })
 * yield* failure.release
 * ```
 */
export const failScoped = (
  failure: Failure
): Effect.Effect<{ readonly release: Effect.Effect<void> }, InvalidArgument, MockDriver | Scope.Scope> =>
  Effect.acquireRelease(
    control((backend) => ({ release: Effect.sync(backend.fail(failure)) })),
    ({ release }) => release
  )

/**
 * Withdraws every failure that is still planned, those of the option `failures` included. A device fault stays.
 *
 * ```ts
 * yield* MockDriver.fail({ call: "cuLaunchKernelEx", code: "INVALID_VALUE", times: Infinity })
 * yield* MockDriver.clearFailures
 * ```
 */
export const clearFailures: Effect.Effect<void, never, MockDriver> = Effect.map(MockDriver, ({ backend }) =>
  backend.clearFailures()
)

/** A hold on stream work. */
export interface Hold {
  /** Lets the work run before the scope closes. */
  readonly release: Effect.Effect<void>
}

/**
 * Keeps a stream's work from running, as a slow kernel would, until the scope closes. With no argument, holds all.
 *
 * ```ts
 * const { release } = yield* MockDriver.hold(stream)
 * yield* CudaStream.use(DeviceBuffer.fill(x, 1), stream)
 * const isDone = yield* CudaStream.query(stream) // false
 * yield* release
 * ```
 */
export const hold = (stream?: {
  /** That of a `CudaStream`. */
  readonly handle: bigint
}): Effect.Effect<Hold, InvalidArgument, MockDriver | Scope.Scope> =>
  Effect.acquireRelease(
    control((backend): Hold => {
      expect(stream === undefined || typeof stream?.handle === "bigint", "stream", "a CudaStream")
      return { release: Effect.sync(backend.hold(stream && Number(stream.handle))) }
    }),
    ({ release }) => release
  )

/**
 * Faults a device now, as a kernel's illegal address does: its queued work is dropped, and it fails from then on.
 *
 * ```ts
 * yield* MockDriver.injectFault({ device: 0 })
 * ```
 */
export const injectFault = (fault?: Fault): Effect.Effect<void, InvalidArgument, MockDriver> =>
  control((backend) => backend.injectFault(fault)).pipe(warnOfUnknown("MockDriver.injectFault", fault))

/**
 * Waits until the work queued so far on every stream has run, and the releases behind it are done. It does not wait
 * for held work, and does not fail if the work does.
 *
 * ```ts
 * yield* MockDriver.settle
 * const found = yield* MockDriver.violations
 * ```
 */
export const settle: Effect.Effect<void, never, MockDriver> = Effect.flatMap(MockDriver, ({ backend }) =>
  Effect.promise(() => backend.settleWithReleases())
)

const heldOn = (backend: MockBackend) => new Map<object, string>([...heldThrough(backend), ...backend.libraries()])

/** Starts to watch the machine. The function that it gives lists what has gone wrong since, a line for each thing. */
const watch = (backend: MockBackend) =>
  Effect.gen(function* () {
    const heldBefore = heldOn(backend)
    const faultsBefore = backend.faults().length
    const violated: Array<Violation> = []
    yield* Effect.acquireRelease(
      Effect.sync(() => backend.logViolations(violated)),
      (stop) => Effect.sync(stop)
    )
    const newFaults = () => backend.faults().slice(faultsBefore)
    return (): Array<string> => [
      ...newFaults().map((words) => `device fault: ${words}`),
      ...Array.from(heldOn(backend)).flatMap(([held, words]) => (heldBefore.has(held) ? [] : [`leak: ${words}`])),
      ...violated.map(({ description, finding, kind }) => `${finding ?? kind}: ${description}`)
    ]
  })

/**
 * Runs a test in a scope of its own, and then dies with a list of its leaks, violations and kernel faults, if there
 * are any. It ignores what was there before, and what a context makes for itself, so it works inside `Cuda.layer` as
 * well as around it. A test that fails keeps its own failure, and the list is logged as a warning.
 *
 * ```ts
 * const test = DeviceBuffer.zeros("f32", 4).pipe(Effect.flatMap(DeviceBuffer.download), MockDriver.verify)
 * ```
 */
export const verify = <A, E, R>(
  test: Effect.Effect<A, E, R>
): Effect.Effect<A, E, MockDriver | Exclude<R, Scope.Scope>> =>
  Effect.gen(function* () {
    if (!Effect.isEffect(test)) {
      return yield* Effect.die(new InvalidArgument({ message: "`test` must be an effect", argument: "test" }))
    }
    const { backend } = yield* MockDriver
    // Work that was queued earlier is not the test's.
    yield* settle
    const listProblems = yield* watch(backend)
    const exit = yield* Effect.exit(Effect.scoped(test))
    yield* settle
    const problems = listProblems()
    if (problems.length === 0) return yield* exit
    const message = ["MockDriver.verify found:", ...problems].join("\n- ")
    if (exit._tag === "Success") return yield* Effect.die(new Error(message))
    yield* Effect.logWarning(message)
    return yield* exit
  }).pipe(Effect.scoped) as Effect.Effect<A, E, MockDriver | Exclude<R, Scope.Scope>>

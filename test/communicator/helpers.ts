/** Ranks on the mock: as fibers over one driver, or each with a driver of its own, which stands for a process. */
import { Effect, Layer } from "effect"
import { Communicator, Cuda, CudaContext, Device, type DeviceBuffer, Nccl, PrimaryContext } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { expect, vi } from "vitest"
import { Simulation } from "../../src/mock/nccl/Simulation.js"
import { expectClean, onMock } from "../support/conformance.js"
import { bufferOf } from "../support/numbers.js"
import { nextTurn, until } from "../support/effect.js"

type Self = Communicator.Communicator

export const withNccl = Effect.provide(Nccl.layer())

export const contexts = Effect.flatMap(Device.list, (devices) => Effect.forEach(devices, PrimaryContext.retain))

export const allRanks = (options?: Communicator.Options) =>
  withNccl(Effect.flatMap(contexts, (all) => Communicator.makeAll(all, options)))

export const onDevices = (count: number) => onMock({ devices: Array(count).fill({}) })

/** Runs a fiber for each rank, in that rank's context. */
export const inEach = <A, E, R>(ranks: ReadonlyArray<Self>, body: (self: Self) => Effect.Effect<A, E, R>) =>
  Effect.forEach(ranks, (self) => CudaContext.use(body(self), self.context), { concurrency: "unbounded" })

/** `cuCtxSynchronize` holds up every request until the whole device is idle, so not even an aborted rank may close with it. */
const expectNoWaitForWholeDevice = Effect.map(MockDriver.calls, (calls) =>
  expect(calls.filter(({ name }) => name === "cuCtxSynchronize")).toEqual([])
)

/** Runs an effect on a machine of its own, which must end clean. */
export const inOwnProcess = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.scoped(effect).pipe(
    Effect.provide(Layer.provideMerge(Cuda.layer(), Nccl.layer())),
    Effect.tap(expectClean),
    Effect.tap(expectNoWaitForWholeDevice),
    Effect.provide(MockDriver.layer())
  )

/** Each body is one rank, on a machine of its own. */
export const asProcesses = <A, E, R>(
  bodies: ReadonlyArray<(self: Self) => Effect.Effect<A, E, R>>,
  options?: Communicator.Options
) =>
  Effect.flatMap(withNccl(Communicator.makeId), (id) =>
    Effect.forEach(
      bodies,
      (body, rank) =>
        inOwnProcess(Effect.flatMap(Communicator.make({ ...options, id, rank, size: bodies.length }), body)),
      { concurrency: "unbounded" }
    )
  )

export const add = (self: Self, buffer: DeviceBuffer.DeviceBuffer<"i32">) =>
  Communicator.allReduce(self, { from: buffer, to: buffer, op: "sum" })

export const ones = (length = 4) => bufferOf("i32", Array(length).fill(1))

/** Long enough, in turns of the event loop, for everything that can happen on the mock to have happened. */
export const aWhile = Effect.replicateEffect(nextTurn, 50)

/** Matches an error whose message has all of these. */
export const saying = (...parts: ReadonlyArray<string>) => ({
  message: expect.toSatisfy((message: string) => parts.every((part) => message.includes(part)), parts.join())
})

/** Keeps NCCL's thread from queueing what it is given, as a slow connection does, until `release` or the scope's end. */
export const holdNcclThread = Effect.gen(function* () {
  const held: Array<() => void> = []
  const prototype = Simulation.prototype as unknown as { queue(...args: Array<unknown>): void }
  const spy = vi.spyOn(prototype, "queue").mockImplementation(function (this: typeof prototype, ...args) {
    held.push(() => this.queue(...args))
  })
  const release = Effect.sync(() => {
    spy.mockRestore()
    for (const queue of held.splice(0)) queue()
  })
  yield* Effect.addFinalizer(() => release)
  return { release, untilBusy: until(() => held.length > 0) }
})

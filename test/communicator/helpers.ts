/** Ranks on the mock: as fibers over one driver, or each with a driver of its own, which stands for a process. */
import { Effect, Layer } from "effect"
import { Communicator, Cuda, CudaContext, Device, Nccl, PrimaryContext } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { expectClean, onMock } from "../support/conformance.js"

type Self = Communicator.Communicator

export const withNccl = Effect.provide(Nccl.layer())

export const contexts = Effect.flatMap(Device.list, (devices) => Effect.forEach(devices, PrimaryContext.retain))

export const allRanks = (options?: Communicator.Options) =>
  withNccl(Effect.flatMap(contexts, (all) => Communicator.makeAll(all, options)))

export const onDevices = (count: number) => onMock({ devices: Array(count).fill({}) })

/** Runs a fiber for each rank, in that rank's context. */
export const inEach = <A, E, R>(ranks: ReadonlyArray<Self>, body: (self: Self) => Effect.Effect<A, E, R>) =>
  Effect.forEach(ranks, (self) => CudaContext.use(body(self), self.context), { concurrency: "unbounded" })

/** Runs an effect on a machine of its own, which must end clean. */
export const inOwnProcess = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.provide(
    Effect.tap(Effect.provide(Effect.scoped(effect), Layer.provideMerge(Cuda.layer(), Nccl.layer())), expectClean),
    MockDriver.layer()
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

/** What the examples share: a GPU if there is one, and otherwise the mock driver, which runs the same kernels. */
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Console, Effect, Layer, type Scope } from "effect"
import { Cuda, type CudaContext, Device, type Driver, NativeDriver } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"

const onTheMock = "No usable GPU was found, so this runs on the CPU with the mock driver. `npm run doctor` says why."

const chooseDriver = Effect.matchEffect(Effect.provide(Device.get(0), NativeDriver.layer()), {
  onSuccess: ({ name }) => Effect.as(Console.log(`Running on the GPU: ${name}`), NativeDriver.layer()),
  onFailure: () => Effect.as(Console.log(onTheMock), MockDriver.layer())
})

type FileSystem = typeof NodeFileSystem.layer extends Layer.Layer<infer Service> ? Service : never

type Services = CudaContext.CudaContext | Driver.Driver | FileSystem | Scope.Scope

export const run = <E>(program: Effect.Effect<unknown, E, Services>): void =>
  Effect.gen(function* () {
    const driver: Layer.Layer<Driver.Driver> = yield* chooseDriver
    const gpu = Cuda.layer({ device: 0 }).pipe(Layer.provideMerge(driver))
    yield* program.pipe(Effect.scoped, Effect.provide(Layer.merge(gpu, NodeFileSystem.layer)))
  }).pipe(NodeRuntime.runMain)

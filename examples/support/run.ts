/** What the examples share: a GPU if there is one, and otherwise the mock driver, which runs the same kernels. */
import { NodeFileSystem, NodeRuntime } from "@effect/platform-node"
import type { FileSystem } from "@effect/platform/FileSystem"
import { Console, Context, Effect, Layer, type Scope } from "effect"
import { Cuda, CudaContext, type Driver, NativeDriver } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"

const Gpu = Cuda.layer({ device: 0 }).pipe(
  Layer.provideMerge(NativeDriver.layer()),
  Layer.tap((services) =>
    Console.log(`Running on the GPU: ${Context.get(services, CudaContext.CudaContext).device.name}`)
  )
)

const Mock = Cuda.layer({ device: 0 }).pipe(Layer.provideMerge(MockDriver.layer()))

const GpuOrMock = Layer.catchAll(Gpu, (error) =>
  Layer.unwrapEffect(Effect.as(Console.log(`Running on the mock driver. ${error._tag}: ${error.message}\n`), Mock))
)

type Services = CudaContext.CudaContext | Driver.Driver | FileSystem | Scope.Scope

export const run = <E>(program: Effect.Effect<unknown, E, Services>): void =>
  NodeRuntime.runMain(program.pipe(Effect.scoped, Effect.provide(Layer.merge(GpuOrMock, NodeFileSystem.layer))))

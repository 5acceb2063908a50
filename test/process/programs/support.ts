/** These programs run in a process of their own. The first argument names the driver, and they print JSON lines. */
import { readFileSync } from "node:fs"
import { Worker } from "node:worker_threads"
import { Effect, Layer, type Scope } from "effect"
import { Cuda, type CudaContext, CudaModule, type Driver, Kernel, NativeDriver, Param } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"

export const driverNamed = (name: unknown): Layer.Layer<Driver.Driver> =>
  name === "native" ? NativeDriver.layer() : MockDriver.layer()

export const runOn = <A, E>(driver: unknown, program: Effect.Effect<A, E, CudaContext.CudaContext | Scope.Scope>) =>
  Effect.runPromise(Effect.provide(Effect.scoped(program), Layer.provide(Cuda.layer(), driverNamed(driver))))

/** Runs a program in a worker thread, which does not inherit the TypeScript loader. */
export const startWorker = (url: string, workerData: unknown) => {
  const entry = `import("tsx/esm/api").then(({ register }) => (register(), import(${JSON.stringify(url)})))`
  return new Worker(entry, { eval: true, execArgv: [], workerData })
}

export const say = (value: unknown) => Effect.sync(() => console.log(JSON.stringify(value)))

export const one = { grid: 1, block: 1 }

export const loadKernels = Effect.gen(function* () {
  const module = yield* CudaModule.load(readFileSync(new URL("../../fixtures/kernels.ptx", import.meta.url)))
  return {
    slowFill: yield* Kernel.get(module, "slow_fill", [Param.ptr("i32"), Param.i32, Param.i32, Param.u32]),
    slowFault: yield* Kernel.get(module, "slow_fault", [Param.u64, Param.u32])
  }
})

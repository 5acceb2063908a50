/** What the other process of an IPC test can be asked to do. Arguments and results cross as JSON. */
import { Effect, Exit, Scope } from "effect"
import { CudaEvent, CudaStream, DeviceBuffer, Ipc, Kernel } from "effect-cuda"
import { inScope } from "../../src/resources/internal/lifetime.js"
import { loadKernels, one } from "../process/programs/support.js"

/** Long enough, on a GPU, for the test's next few steps to overtake a kernel that nothing orders them with. */
export const SLOW_MS = 400

export const makeCommands = Effect.gen(function* () {
  const { slowFault, slowFill } = yield* loadKernels
  const buffers: Array<DeviceBuffer.DeviceBuffer<"i32">> = []
  const events: Array<CudaEvent.CudaEvent> = []
  let scope = yield* Scope.make()
  const releaseAll = Effect.gen(function* () {
    yield* Scope.close(scope, Exit.void)
    scope = yield* Scope.make()
  })
  yield* Effect.addFinalizer(() => releaseAll)
  const keep = <A, E, R>(list: Array<A>, acquire: Effect.Effect<A, E, R>) =>
    Effect.tap(inScope(acquire, scope), (made) => Effect.sync(() => list.push(made)))
  const valuesOf = (buffer: DeviceBuffer.DeviceBuffer<"i32">) =>
    Effect.map(DeviceBuffer.download(buffer), (array) => Array.from(array))

  // Those with no handle as an argument work on the latest buffer and the latest event.
  return {
    makeBuffer: (values: ReadonlyArray<number>) =>
      Effect.flatMap(keep(buffers, Ipc.shareable(DeviceBuffer.from(Int32Array.from(values)))), Ipc.exportBuffer),
    exportSlice: (start: number, end: number) =>
      Effect.flatMap(DeviceBuffer.slice(buffers.at(-1)!, start, end), Ipc.exportBuffer),
    makeEvent: () => Effect.flatMap(keep(events, Ipc.shareable(CudaEvent.make())), Ipc.exportEvent),
    importBuffer: (handle: unknown) => Effect.asVoid(keep(buffers, Ipc.importBuffer(handle, "i32"))),
    importEvent: (handle: unknown) => Effect.asVoid(keep(events, Ipc.importEvent(handle))),
    readOnce: (handle: unknown) => Effect.scoped(Effect.flatMap(Ipc.importBuffer(handle, "i32"), valuesOf)),
    read: () => valuesOf(buffers.at(-1)!),
    /** It does not wait for the kernel. */
    fillSlowly: (value: number, milliseconds: number) =>
      Kernel.launch(slowFill, one, buffers.at(-1)!, buffers.at(-1)!.length, value, milliseconds),
    record: () => CudaEvent.record(events.at(-1)!),
    awaitEvent: () => CudaEvent.synchronize(events.at(-1)!),
    synchronize: () => CudaStream.synchronize(),
    fault: () => Effect.andThen(Kernel.launch(slowFault, one, 8, 0), CudaStream.synchronize()),
    releaseAll: () => Effect.andThen(CudaStream.synchronize(), releaseAll)
  }
})

export type Commands = Effect.Effect.Success<typeof makeCommands>

export interface Request {
  readonly name: keyof Commands
  readonly args: ReadonlyArray<unknown>
}

export interface Reply {
  readonly value?: unknown
  readonly error?: { readonly _tag: string; readonly message: string }
}

type Command = (...args: ReadonlyArray<unknown>) => Effect.Effect<unknown, NonNullable<Reply["error"]>>

/** Run it with the services that the commands were made with. */
export const answer = (commands: Commands, { args, name }: Request): Effect.Effect<Reply> =>
  Effect.match((commands[name] as Command)(...args), {
    onSuccess: (value) => ({ value }),
    onFailure: ({ _tag, message }) => ({ error: { _tag, message } })
  })

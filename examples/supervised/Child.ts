/** What a child does: it imports the table, and runs the kernel for one request at a time. */
import { Effect } from "effect"
import { Cuda, type CudaError, DeviceBuffer, Ipc, Kernel } from "effect-cuda"
import * as Kernels from "./kernels.js"
import type { ChildsEnd, Embed, Reply, Start } from "./protocol.js"

const done = (values: ArrayLike<number>): Reply => ({ _tag: "Done", values: Array.from(values) })

const failed = ({ _tag, call, code, codeName, message }: CudaError.CudaError): Reply => ({
  _tag: "Failed",
  tag: _tag,
  details: { call, code, codeName, message }
})

const answerRequests = Effect.fnUntraced(function* (parent: ChildsEnd) {
  const { table: handle, width } = (yield* parent.receive) as Start
  const table = yield* Ipc.importBuffer(handle)
  const { embed } = yield* Kernels.load
  const meanOf = Effect.fnUntraced(function* (given: ReadonlyArray<number>) {
    const tokens = yield* DeviceBuffer.from(Uint32Array.from(given))
    const mean = yield* DeviceBuffer.make("f32", width)
    yield* Kernel.launch(embed, Kernel.cover(width), table, width, tokens, tokens.length, mean)
    return yield* DeviceBuffer.download(mean)
  }, Effect.scoped)

  // A first request makes the context's pool and staging memory, so that a spare has nothing left to do.
  yield* parent.send(done(yield* meanOf([0])))
  for (;;) {
    const { tokens } = (yield* parent.receive) as Embed
    yield* parent.send(yield* Effect.match(meanOf(tokens), { onSuccess: done, onFailure: failed }))
  }
}, Effect.scoped)

/** Serves the parent until it closes the channel. A failure to start is the answer to its first message. */
export const serve = (parent: ChildsEnd) =>
  answerRequests(parent).pipe(
    Effect.provide(Cuda.layer()),
    Effect.matchEffect({
      onSuccess: () => Effect.void,
      onFailure: (error) => Effect.andThen(parent.send(failed(error)), Effect.never)
    }),
    Effect.raceFirst(parent.closed)
  )

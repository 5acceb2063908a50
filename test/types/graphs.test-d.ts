import { Effect } from "effect"
import { CudaGraph } from "effect-cuda"
import { expectTypeOf, it } from "vitest"
import type { Parts } from "./parts.js"

declare const work: Effect.Effect<number, "failed">

type Direct = Parts<ReturnType<typeof CudaGraph.capture<"failed", never>>>

it("`capture` keeps its effect's error and needs when it is passed as a function", () => {
  const piped = work.pipe(CudaGraph.capture)
  expectTypeOf<Parts<typeof piped>>().toEqualTypeOf<Direct>()
  const each = Effect.forEach([work], CudaGraph.capture)
  expectTypeOf<Parts<typeof each>["error"]>().toEqualTypeOf<Direct["error"]>()
  expectTypeOf<Parts<typeof each>["needs"]>().toEqualTypeOf<Direct["needs"]>()
})

it("`captureWithResult` gives the result its type", () => {
  const captured = CudaGraph.captureWithResult(work, { parallel: true })
  expectTypeOf<Parts<typeof captured>["success"]["result"]>().toEqualTypeOf<number>()
})

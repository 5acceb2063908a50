import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { callback } from "../../src/resources/internal/adapter/index.js"
import { fork, nextTurn } from "../support/effect.js"

it.live("a fiber that the engine wakes goes on only after the engine's step has ended", () =>
  Effect.gen(function* () {
    const order: Array<string> = []
    let wake: (() => void) | undefined
    const woken = callback<void>((resume) => {
      wake = () => resume(Effect.void)
    })
    const fiber = yield* fork(Effect.map(woken, () => order.push("fiber")))
    while (wake === undefined) yield* nextTurn
    wake()
    order.push("engine")
    yield* Fiber.join(fiber)
    expect(order).toEqual(["engine", "fiber"])
  })
)

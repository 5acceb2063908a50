import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import * as NativeDriver from "../../src/layers/NativeDriver.js"
import { Driver } from "../../src/resources/Driver.js"
import { configLayer, loggerLayer, stringConfig } from "../support/effect.js"
import { describeFake, watchWorkers } from "./fakeDriver.js"

const configured = (values: Record<string, string>) => Effect.provide(configLayer(values))

/** The file that the Layer loads, or the error's message. */
const outcome = <E>(layer: Layer.Layer<Driver, E>) =>
  Effect.flatMap(Driver, ({ backend }) => Effect.promise(() => backend.load().then(({ path }) => path, String))).pipe(
    Effect.provide(layer)
  )

describeFake("NativeDriver", ({ build }) => {
  it.effect("starts nothing until first use, and stops its threads when it closes", () =>
    Effect.gen(function* () {
      const workers = watchWorkers()
      yield* Effect.gen(function* () {
        const { backend } = yield* Driver
        yield* Effect.promise(() => new Promise((resolve) => setImmediate(resolve)))
        expect(workers).toEqual([])
        backend.copier?.warm()
        yield* Effect.promise(() => backend.load())
      }).pipe(Effect.provide(NativeDriver.layer({ library: build(), copyThreads: 1 })))
      expect(workers.map(({ threadId }) => threadId)).toEqual([-1])
    })
  )

  it.effect("takes the option before EFFECT_CUDA_LIBRARY, and an empty name as none", () =>
    Effect.gen(function* () {
      const [option, variable] = [build(), build()]
      const withVariable = configured({ EFFECT_CUDA_LIBRARY: variable })
      expect(yield* withVariable(outcome(NativeDriver.layer({ library: option })))).toBe(option)
      expect(yield* withVariable(outcome(NativeDriver.layer({ library: "" })))).toBe(variable)
      const searched = yield* configured({})(outcome(NativeDriver.layer()))
      expect(searched).toMatch(/cuda/)
      expect(yield* configured({ EFFECT_CUDA_LIBRARY: "" })(outcome(NativeDriver.layer()))).toBe(searched)
    })
  )

  it.effect("reads its options from configuration", () =>
    Effect.gen(function* () {
      const library = build()
      const layer = NativeDriver.layerConfig({ library: stringConfig("DRIVER") })
      expect(yield* configured({ DRIVER: library })(outcome(layer))).toBe(library)
      expect((yield* Effect.flip(configured({})(outcome(layer)))).message).toContain("DRIVER")
    })
  )

  it.effect("builds with bad options, and says what is wrong", () =>
    Effect.gen(function* () {
      const logs: Array<unknown> = []
      const logger = loggerLayer(Logger.make(({ message }) => logs.push(message)))
      const layer = NativeDriver.layer({ library: 42 as never, copyThreads: -1 })
      expect(yield* outcome(Layer.provide(layer, logger))).toMatch(/42 \(not a valid file name\)/)
      expect(logs).toEqual([[expect.stringContaining("copyThreads must be"), -1]])
    })
  )
})

/** A second process for a test to share with: a real one on a GPU, and another Layer on the mock. */
import { fork } from "node:child_process"
import { once } from "node:events"
import { expect } from "@effect/vitest"
import { Context, Effect, Exit, Layer, Scope } from "effect"
import { Cuda, type CudaError } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { expectClean, manualScope } from "../support/conformance.js"
import type { TestDriver } from "../support/drivers.js"
import { inScope } from "../support/effect.js"
import { answer, type Commands, makeCommands, type Reply, type Request } from "./commands.js"

interface Link {
  readonly send: (request: Request) => Effect.Effect<Reply>
  /** Ends the process with nothing released. */
  readonly kill: Effect.Effect<void>
}

/** Only a hang takes this long. */
const TIMEOUT_MS = 90_000

const startProcess = Effect.gen(function* () {
  const options = { execArgv: ["--import", "tsx"], timeout: TIMEOUT_MS, killSignal: "SIGKILL" as const }
  const child = fork(new URL("peerMain.ts", import.meta.url), options)
  const exited = once(child, "exit")
  const kill = Effect.promise(async () => {
    child.kill("SIGKILL")
    await exited
  })
  yield* Effect.addFinalizer(() => kill)
  const nextReply = async (): Promise<Reply> => {
    const [reply] = await Promise.race([once(child, "message"), exited.then(() => [])])
    return reply ?? expect.fail("the other process exited")
  }
  yield* Effect.promise(nextReply)
  const send = (request: Request) => Effect.promise(() => (child.send(request), nextReply()))
  return { send, kill } satisfies Link
})

const asJson = <A>(value: A) => JSON.parse(JSON.stringify(value)) as A

/** The services of another simulated process. Unless it was killed, it must end with no leak and no violation. */
export const mockProcess = Effect.gen(function* () {
  const driverScope = yield* manualScope
  const driver = yield* driverScope.run(Layer.build(MockDriver.layer()))
  const scope = yield* Scope.make()
  let isKilled = false
  yield* Effect.addFinalizer(() =>
    isKilled ? Effect.void : Effect.andThen(Scope.close(scope, Exit.void), Effect.provide(expectClean, driver))
  )
  const context = yield* inScope(Effect.provide(Layer.build(Cuda.layer()), driver), scope)
  const services = Context.merge(driver, context)
  return {
    run: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.provide(inScope(effect, scope), services),
    kill: Effect.andThen(
      Effect.sync(() => (isKilled = true)),
      driverScope.close
    )
  }
})

const startLayer = Effect.gen(function* () {
  const { kill, run } = yield* mockProcess
  const commands = yield* run(makeCommands)
  const send = (request: Request) => Effect.map(run(answer(commands, asJson(request))), asJson)
  return { send, kill } satisfies Link
})

type Result<Name extends keyof Commands> = Effect.Effect.Success<ReturnType<Commands[Name]>>

/** The peer ends when the scope closes: start it before what it exports is imported, and after what it imports is made. */
export const startPeer = (driver: Pick<TestDriver, "name">) =>
  Effect.gen(function* () {
    const start: Effect.Effect<Link, CudaError.CudaError, Scope.Scope> =
      driver.name === "native" ? startProcess : startLayer
    const { kill, send } = yield* start
    const ask = <Name extends keyof Commands>(name: Name, ...args: Parameters<Commands[Name]>) =>
      Effect.flatMap(send({ name, args }), ({ error, value }) =>
        error === undefined ? Effect.succeed(value as Result<Name>) : Effect.fail(error)
      )
    return { ask, kill }
  })

/** Runs each recipe of docs/recipes.md, and checks what the page says of it. The container's needs the packed package. */
import { once } from "node:events"
import { createServer, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, ManagedRuntime, type Scope } from "effect"
import * as Api from "effect-cuda"
import { Cuda, type CudaContext, CudaStream, DeviceBuffer, type Driver, Kernel, Nvrtc } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { onTestFinished, vi } from "vitest"
import { conformance, fails, manualScope, one } from "../support/conformance.js"
import { onBothDrivers } from "../support/drivers.js"
import { forkAll, isEffect3, nextTurn, until } from "../support/effect.js"
import { describeNvrtc } from "../support/nvrtc.js"
import { recipes, recipeWith, untested } from "./recipes.js"

type Scoped<A> = Effect.Effect<A, Api.CudaError.CudaError, CudaContext.CudaContext | Scope.Scope>
type Runtime<R = never> = ManagedRuntime.ManagedRuntime<CudaContext.CudaContext | R, unknown>
type Step = Kernel.Kernel<[DeviceBuffer.DeviceBuffer<"f32">, number]>
type Reloading = (first: string) => Scoped<{ get: Scoped<Step>; reload: (source: string) => Scoped<void> }>
type Handler = (request: { body: unknown }, response: ServerResponse, next: (error: unknown) => void) => Promise<void>
type MakeApi = <R>(driver: Layer.Layer<Driver.Driver | R>) => { handler: Handler; runtime: Runtime<R> }

const { makeApi } = await recipeWith<{ makeApi: MakeApi }>("makeApi")
const { dropsRequests } = await recipeWith<{ dropsRequests: Reloading }>("dropsRequests")
const { reloadable } = await recipeWith<{ reloadable: Reloading }>("reloadable")
const { replays } = await recipeWith<{ replays: Scoped<Array<Float32Array>> }>("replays")
const { right, wrong } = await recipeWith<Record<"right" | "wrong", (runtime: Runtime) => unknown>>("wrong")

const patiently = { timeout: 60_000, interval: 5 }

it("every block of the page is imported here", () => expect([...untested]).toEqual([]))

/** Calls the handler as Express does, with the body read, and answers 500 for what it passes on. */
const serve = async <R>(driver: Layer.Layer<Driver.Driver | R>) => {
  const { handler, runtime } = makeApi<R>(driver)
  const handled: Array<Promise<void>> = []
  const passedOn: Array<unknown> = []
  const server = createServer((request, response) => {
    const next = (error: unknown) => {
      passedOn.push(error)
      response.writeHead(500).end("{}")
    }
    handled.push(json(request).then((body) => handler({ body }, response, next)))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(async () => {
    server.close().closeAllConnections()
    await runtime.dispose()
  })
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  const post = async (values: Array<number>, signal: AbortSignal | null = null) => {
    const response = await fetch(url, { method: "POST", body: JSON.stringify(values), signal })
    return { status: response.status, body: await response.json() }
  }
  return { handled, passedOn, post, runtime }
}

onBothDrivers("the Express handler", ({ layer }) => {
  it("answers each of many requests at once", async () => {
    const { post } = await serve(layer)
    const numbers = Array.from({ length: 16 }, (_, n) => n)
    expect(await Promise.all(numbers.map((n) => post([n, n, 0.5])))).toEqual(
      numbers.map((n) => ({ status: 200, body: { sum: 2 * n + 0.5 } }))
    )
  })
})

describe("the Express handler, when things go wrong", () => {
  it("ends a request whose client has gone while the GPU is busy, and leaves nothing behind", async () => {
    const { handled, passedOn, post, runtime } = await serve(MockDriver.layer())
    await post([1])
    const buffers = Effect.map(MockDriver.leaks, (leaks) => leaks.filter(({ kind }) => kind === "memory"))
    const before = await runtime.runPromise(buffers)
    const launches = Effect.map(MockDriver.calls, (calls) => calls.filter(({ name }) => name.startsWith("cuLaunch")))

    const abandon = Effect.gen(function* () {
      yield* MockDriver.hold()
      yield* MockDriver.clearCalls
      yield* Effect.promise(async () => {
        const client = new AbortController()
        const asking = post([1, 2], client.signal)
        await vi.waitFor(async () => expect(await runtime.runPromise(launches)).not.toEqual([]), patiently)
        client.abort()
        await expect(asking).rejects.toMatchObject({ name: "AbortError" })
        // The GPU is still held, so only the signal can end this.
        await handled[1]
      })
    })
    await runtime.runPromise(Effect.scoped(abandon))

    expect(passedOn).toEqual([])
    expect(await runtime.runPromise(buffers)).toEqual(before)
    expect(await runtime.runPromise(MockDriver.violations)).toEqual([])
    expect(await post([1, 2])).toEqual({ status: 200, body: { sum: 3 } })
  })

  it("answers 503 while the GPU is full", async () => {
    const { post, runtime } = await serve(MockDriver.layer())
    await runtime.runPromise(
      MockDriver.fail({ call: "cuMemAllocFromPoolAsync", code: "OUT_OF_MEMORY", times: Infinity })
    )
    expect(await post([1])).toEqual({ status: 503, body: { error: "The GPU is full" } })
    await runtime.runPromise(MockDriver.clearFailures)
    expect(await post([1])).toEqual({ status: 200, body: { sum: 1 } })
  })

  it("passes on any other error, which has its tag only under Effect 4", async () => {
    const { passedOn, post } = await serve(MockDriver.layer({ devices: [] }))
    expect((await post([1])).status).toBe(500)
    expect(String(passedOn[0])).toContain("DeviceUnavailable")
    expect(Reflect.get(passedOn[0] as object, "_tag")).toBe(isEffect3 ? undefined : "DeviceUnavailable")
  })
})

const version = (number: number) => `extern "C" __global__ void step(float* x, int n) { x[0] = ${number}; }`

const versionOf = (kernel: Step) =>
  Effect.gen(function* () {
    const x = yield* DeviceBuffer.zeros("f32", 1)
    yield* Kernel.launch(kernel, one, x, 1)
    return yield* DeviceBuffer.get(x, 0)
  }).pipe(Effect.scoped)

const request = (get: Scoped<Step>) => Effect.scoped(Effect.flatMap(get, versionOf))

conformance("reloading a kernel", ({ test }) =>
  describeNvrtc("with NVRTC", () => {
    const compiling = Effect.provide(Nvrtc.layer())

    test("through a ScopedRef fails a request that is under way", () =>
      Effect.gen(function* () {
        const { get, reload } = yield* dropsRequests(version(1))
        const old = yield* get
        yield* reload(version(2))
        yield* fails(versionOf(old), "ResourceReleased")
        expect(yield* request(get)).toBe(2)

        yield* fails(reload("__global__ void step("), "CompileFailure")
        if (isEffect3) yield* fails(request(get), "ResourceReleased")
        else expect(yield* request(get)).toBe(2)
      }).pipe(Effect.scoped, compiling))

    test("through an RcMap keeps the old kernel until its last request ends, and no longer", () =>
      Effect.gen(function* () {
        const { get, reload } = yield* reloadable(version(1))
        const underWay = yield* manualScope
        const old = yield* underWay.run(get)
        yield* reload(version(2))
        expect([yield* request(get), yield* versionOf(old)]).toEqual([2, 1])
        yield* underWay.close
        yield* fails(versionOf(old), "ResourceReleased")
      }).pipe(Effect.scoped, compiling))

    test("through an RcMap changes nothing for a bad source or the same one, and can go back", () =>
      Effect.gen(function* () {
        const { get, reload } = yield* reloadable(version(1))
        const first = yield* Effect.scoped(get)
        yield* fails(reload("__global__ void step("), "CompileFailure")
        yield* reload(version(1))
        expect(yield* Effect.scoped(get)).toBe(first)

        const underWay = yield* manualScope
        yield* underWay.run(get)
        yield* reload(version(2))
        yield* reload(version(1))
        yield* underWay.close
        expect(yield* versionOf(first)).toBe(1)
      }).pipe(Effect.scoped, compiling))

    test("through an RcMap fails no request under load, and loads each version once", () =>
      Effect.gen(function* () {
        const { get, reload } = yield* reloadable(version(0))
        const versions = new Map<Step, number>()
        let isOver = false
        const client = Effect.gen(function* () {
          while (!isOver) {
            yield* Effect.gen(function* () {
              const kernel = yield* get
              yield* nextTurn
              versions.set(kernel, yield* versionOf(kernel))
            }).pipe(Effect.scoped, CudaStream.isolated)
          }
        })
        const clients = yield* forkAll(Array.from({ length: 16 }, () => client))
        const served = (number: number) =>
          Effect.raceFirst(
            until(() => [...versions.values()].includes(number)),
            Fiber.join(clients)
          )
        yield* served(0)
        for (const number of [1, 2, 3, 4, 5]) yield* Effect.andThen(reload(version(number)), served(number))
        isOver = true
        yield* Fiber.join(clients)
        expect([...versions.values()]).toEqual([0, 1, 2, 3, 4, 5])
      }).pipe(Effect.scoped, compiling))
  })
)

conformance("a graph whose arguments change", ({ test }) => {
  test("gives what its comments say", () =>
    Effect.map(replays, (results) => {
      const said = Array.from(recipes.matchAll(/yield\* replay \/\/ (.+)/g), ([, list]) => JSON.parse(list!) as unknown)
      expect(said).toHaveLength(3)
      expect(results.map((result) => [...result])).toEqual(said)
    }))
})

const runtimeOver = <R>(driver: Layer.Layer<Driver.Driver | R>) => {
  const runtime = ManagedRuntime.make(Layer.provideMerge(Cuda.layer(), driver))
  onTestFinished(() => runtime.dispose())
  return runtime
}

const expectToThrow = (runtime: Runtime) => {
  const name = isEffect3 ? "AsyncFiberException" : "AsyncFiberError"
  expect(() => wrong(runtime)).toThrow(expect.objectContaining({ name: expect.stringContaining(name) }))
  expect(recipes).toContain(`\`${name}\` under Effect ${isEffect3 ? 3 : 4}`)
}

onBothDrivers("runSync", ({ layer }) => {
  it("throws at start-up, where runPromise gives the result", async () => {
    const runtime = runtimeOver(layer)
    expectToThrow(runtime)
    expect(await right(runtime)).toEqual(new Float32Array(3))
  })
})

it("runSync throws while the GPU is busy, and the work goes on", async () => {
  const runtime = runtimeOver(MockDriver.layer())
  await right(runtime)
  await runtime.runPromise(Effect.andThen(MockDriver.settle, MockDriver.clearCalls))
  const names = async () => (await runtime.runPromise(MockDriver.calls)).map(({ name }) => name)
  const whileHeld = Effect.map(MockDriver.hold(), () => expectToThrow(runtime))
  await runtime.runPromise(Effect.scoped(whileHeld))
  // Only the end of its scope frees its buffer.
  await vi.waitFor(async () => expect(await names()).toContain("cuMemFreeAsync"), patiently)
})

it("the table from CuPy names only functions that exist", () => {
  const rows = recipes.slice(recipes.indexOf("## From CuPy")).match(/^\|.*/gm)!
  const names = rows.flatMap((row) => row.split("|")[2]!.match(/(?<=`)\w+\.\w+/g) ?? [])
  const functions = Object.entries(Api).flatMap(([module, members]) =>
    Object.keys(members).map((member) => `${module}.${member}`)
  )
  expect(names).toContain("Kernel.launch")
  expect(names.filter((name) => !functions.includes(name))).toEqual([])
})

import { spawn } from "node:child_process"
import { once } from "node:events"
import * as Http from "node:http"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import { describe, expect, it } from "@effect/vitest"
import { Array as Arr, Deferred, Duration, Effect, Exit, Fiber, Layer, Schedule, Scope } from "effect"
import { Cuda } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import * as Backend from "../../examples/vector-search/Backend.js"
import * as Batcher from "../../examples/vector-search/Batcher.js"
import { seededRow } from "../../examples/vector-search/Corpus.js"
import * as GpuIndex from "../../examples/vector-search/GpuIndex.js"
import { cosines, mistakes } from "../../examples/vector-search/reference.js"
import * as Server from "../../examples/vector-search/Server.js"
import { type Hits, VectorIndex } from "../../examples/vector-search/VectorIndex.js"
import { onBothDrivers } from "../support/drivers.js"
import {
  adjustClock,
  defectsOf,
  fork,
  inScope,
  INTERRUPTED_STATUS,
  isRunning,
  itScoped,
  withoutLogs
} from "../support/effect.js"

const corpus = { rows: 200, dimensions: 8, seed: 1 }
const rowAt = (row: number) => seededRow(corpus.seed, row, new Float64Array(corpus.dimensions))
const vectorOf = (index: number) => Array.from(seededRow(5, index, new Float64Array(corpus.dimensions)))

interface Reply {
  readonly status: number | undefined
  readonly headers: Http.IncomingHttpHeaders
  readonly body: { readonly hits?: Hits; readonly error?: string }
}

const replyTo = async (request: Http.ClientRequest): Promise<Reply> => {
  const [response] = (await once(request, "response")) as [Http.IncomingMessage]
  return { status: response.statusCode, headers: response.headers, body: JSON.parse(await text(response)) }
}

/** Interrupting it closes the connection. */
const post = (url: string, body: string, options: Http.RequestOptions = {}) =>
  Effect.tryPromise((signal) =>
    replyTo(Http.request(`${url}/search`, { method: "POST", signal, ...options }).end(body))
  )

const expectAnswer = ({ body, status }: Reply, index: number, k: number) => {
  expect(status).toBe(200)
  expect(mistakes(body.hits!, k, cosines({ rows: corpus.rows, rowAt }, [vectorOf(index)])[0]!)).toEqual([])
}

/** Sends the query of this number, with a k of its own, and checks the answer. */
const ask = (url: string, index: number) =>
  Effect.tap(post(url, JSON.stringify({ vector: vectorOf(index), k: index + 1 })), (reply) =>
    Effect.sync(() => expectAnswer(reply, index, index + 1))
  )

const eventually = (condition: Effect.Effect<boolean>) =>
  Effect.repeat(condition, { until: (met) => met, schedule: Schedule.spaced("2 millis") })

/** A server whose batches wait at a gate before they reach the index. */
const gated = Effect.fnUntraced(function* (options: Partial<Server.Options>) {
  const index = yield* VectorIndex
  const opened = yield* Deferred.make<void>()
  const gate = { open: Deferred.succeed(opened, undefined) }
  const seen = { batches: [] as Array<Array<number>>, interrupted: 0 }
  const search: VectorIndex["search"] = (queries) => {
    seen.batches.push(queries.map(({ k }) => k - 1))
    return Effect.onInterrupt(Effect.andThen(Deferred.await(opened), index.search(queries)), () =>
      Effect.sync(() => seen.interrupted++)
    )
  }
  const scope = yield* Effect.acquireRelease(Scope.make(), (own) =>
    Effect.andThen(gate.open, Scope.close(own, Exit.void))
  )
  const server = yield* Server.start(options).pipe(Effect.provideService(VectorIndex, { ...index, search }), (effect) =>
    inScope(effect, scope)
  )
  const until = (key: keyof Batcher.Stats, count: number) =>
    eventually(Effect.map(server.stats, (stats) => stats[key] === count))
  /** Starts a query, and waits until the server's count shows it. */
  const begin = (which: number, key: keyof Batcher.Stats, count: number) =>
    Effect.tap(fork(ask(server.url, which)), until(key, count))
  return { ...server, gate, seen, until, begin, close: Scope.close(scope, Exit.void) }
})

const valid = { vector: vectorOf(0), k: 3 }
const json = (changes: object) => JSON.stringify({ ...valid, ...changes })

const malformed: ReadonlyArray<readonly [body: string, says: string]> = [
  ["", "must be JSON"],
  ['{"vector": [1, 2', "must be JSON"],
  ['{"vector": [NaN, 1, 1, 1, 1, 1, 1, 1]}', "must be JSON"],
  ...["null", "7", "[1]"].map((body) => [body, "send an object"] as const),
  ["[".repeat(30_000) + "]".repeat(30_000), "send an object"],
  ...[undefined, [], [1, 2], Arr.replicate(1, 9), "12345678", { length: 8 }].map(
    (vector) => [json({ vector }), "array of 8 numbers"] as const
  ),
  ...["1e999", "-1e999", "null", '"1"', "[1]", "true"].map(
    (value) => [`{"vector": [1, 1, ${value}, 1, 1, 1, 1, 1]}`, "vector[2] must be a finite number"] as const
  ),
  [json({ vector: Arr.replicate(0, 8) }), "all zero"],
  ...[0, -1, 1.5, 129, "3", null].map((k) => [json({ k }), "k must be an integer from 1 to 128"] as const)
]

const anyServer = (index: Layer.Layer<VectorIndex, unknown>) => {
  const test = (name: string, body: () => Effect.Effect<void, unknown, VectorIndex | Scope.Scope>) =>
    it.live(name, () => Effect.suspend(body).pipe(Effect.scoped, Effect.provide(index), withoutLogs))

  test("answers on loopback, each client with its own hits", () =>
    Effect.gen(function* () {
      const { url } = yield* Server.start()
      expect(new URL(url).hostname).toBe("127.0.0.1")
      yield* Effect.forEach(Arr.range(0, 11), (which) => ask(url, which), { concurrency: "unbounded" })
      for (const scale of [1e-300, 1e308]) {
        expectAnswer(yield* post(url, JSON.stringify({ vector: vectorOf(0).map((value) => value * scale) })), 0, 10)
      }
      const status = yield* post(url, "", { method: "GET", path: "/status" })
      expect(status.body).toMatchObject({ rows: 200, dimensions: 8, answered: 14, waiting: 0, running: 0 })
    }))

  test("starts a batch as soon as it is full", () =>
    Effect.gen(function* () {
      const { begin, gate, seen, url } = yield* gated({ maxBatch: 3, maxDelay: Duration.hours(1) })
      yield* gate.open
      const early = [yield* begin(0, "waiting", 1), yield* begin(1, "waiting", 2)]
      expect(seen.batches).toEqual([])
      yield* ask(url, 2)
      yield* Fiber.joinAll(early)
      expect(seen.batches).toEqual([[0, 1, 2]])
    }))

  test("answers 503 while the queue is full, and recovers", () =>
    Effect.gen(function* () {
      const { begin, gate, seen, url } = yield* gated({ capacity: 2 })
      const accepted = [yield* begin(0, "running", 1), yield* begin(1, "waiting", 1), yield* begin(2, "waiting", 2)]
      expect(yield* post(url, json({}))).toMatchObject({ status: 503, headers: { "retry-after": "1" } })
      yield* gate.open
      yield* Fiber.joinAll(accepted)
      yield* ask(url, 3)
      expect(seen.batches).toEqual([[0], [1, 2], [3]])
    }))

  test("drops a waiting request when its client disconnects, and frees its place", () =>
    Effect.gen(function* () {
      const { begin, gate, seen, until } = yield* gated({ capacity: 1 })
      const first = yield* begin(0, "running", 1)
      yield* Fiber.interrupt(yield* begin(1, "waiting", 1))
      yield* until("cancelled", 1)
      const third = yield* begin(2, "waiting", 1)
      yield* gate.open
      yield* Fiber.joinAll([first, third])
      expect(seen).toEqual({ batches: [[0], [2]], interrupted: 0 })
    }))

  test("interrupts a running batch only when all its clients have disconnected", () =>
    Effect.gen(function* () {
      const { begin, gate, seen, until } = yield* gated({ maxBatch: 2, maxDelay: Duration.hours(1) })
      yield* Fiber.interruptAll([yield* begin(0, "waiting", 1), yield* begin(1, "running", 2)])
      yield* eventually(Effect.sync(() => seen.interrupted === 1))
      const [leaves, stays] = [yield* begin(2, "waiting", 1), yield* begin(3, "running", 2)]
      yield* Fiber.interrupt(leaves)
      yield* until("cancelled", 3)
      yield* gate.open
      yield* Fiber.join(stays)
      expect(seen.interrupted).toBe(1)
    }))

  test("answers a malformed request with a 4xx that says why, and never searches for it", () =>
    Effect.gen(function* () {
      const { stats, url } = yield* Server.start()
      for (const [body, says] of malformed) {
        const reply = yield* post(url, body)
        expect([reply.status, reply.body.error], body.slice(0, 80)).toEqual([400, expect.stringContaining(says)])
      }
      expect((yield* post(url, "", { method: "GET" })).status).toBe(404)
      expect((yield* post(url, json({}), { path: "/other" })).status).toBe(404)
      expect((yield* stats).batches).toBe(0)
      yield* ask(url, 0)
    }))

  test("answers 413 past the body's limit, whether or not its length was declared", () =>
    Effect.gen(function* () {
      const { url } = yield* Server.start()
      const limit = Server.defaults.maxBodyBytes
      for (const headers of [{}, { "transfer-encoding": "chunked" }]) {
        for (const bytes of [limit + 1, 4 * limit]) {
          expect((yield* post(url, json({}).padEnd(bytes), { headers })).status).toBe(413)
        }
        expectAnswer(yield* post(url, json({}).padEnd(limit), { headers }), 0, 3)
      }
    }))

  test("answers what it has accepted before it shuts down, and takes nothing new", () =>
    Effect.gen(function* () {
      const { begin, close, gate, url } = yield* gated({
        maxBatch: 2,
        maxDelay: Duration.hours(1),
        grace: Duration.hours(1)
      })
      const accepted = [yield* begin(0, "waiting", 1), yield* begin(1, "running", 2), yield* begin(2, "waiting", 1)]
      const late = yield* unfinished(url)

      const closing = yield* fork(close)
      const connect = post(url, "", { agent: false })
      yield* eventually(Effect.isFailure(connect))
      const refused = yield* Effect.promise(() => replyTo(late.end(json({}))))
      expect(refused).toMatchObject({ status: 503, body: { error: "the server is shutting down" } })
      expect(isRunning(closing)).toBe(true)

      yield* gate.open
      for (const reply of yield* Effect.forEach(accepted, Fiber.join)) expect(reply.headers.connection).toBe("close")
      yield* Fiber.join(closing)
    }))
}

/** A request whose headers the server has read, and whose body is still to come. */
const unfinished = (url: string) =>
  Effect.promise(async () => {
    const request = Http.request(`${url}/search`, { method: "POST", headers: { expect: "100-continue" } })
    await once(request, "continue")
    return request
  })

onBothDrivers("the server", (driver) =>
  anyServer(GpuIndex.layer(corpus).pipe(Layer.provide(Cuda.layer()), Layer.provide(driver.layer)))
)

describe("the server, with no GPU", () => anyServer(Backend.layer(MockDriver.layer({ libraryMissing: true }), corpus)))

describe("the server, when things go wrong", () => {
  const OnMock = GpuIndex.layer(corpus).pipe(Layer.provide(Cuda.layer()), Layer.provideMerge(MockDriver.layer()))

  it.live("answers 500 after a device fault, and stays up", () =>
    Effect.gen(function* () {
      const { stats, url } = yield* Server.start()
      yield* ask(url, 0)
      yield* MockDriver.injectFault()
      for (const _ of [1, 2]) expect((yield* post(url, json({}))).status).toBe(500)
      expect(yield* stats).toMatchObject({ answered: 1, failed: 2 })
    }).pipe(Effect.scoped, Effect.provide(OnMock), withoutLogs)
  )

  it.live("does not let a stalled client hold up shutdown", () =>
    Effect.gen(function* () {
      const { close, url } = yield* gated({ grace: Duration.millis(10) })
      const failure = once(yield* unfinished(url), "error")
      yield* close
      expect(yield* Effect.promise(() => failure)).toMatchObject([{ code: "ECONNRESET" }])
    }).pipe(Effect.scoped, Effect.provide(OnMock))
  )
})

describe("the batcher", () => {
  const options = { maxBatch: 8, maxDelay: Duration.seconds(10), capacity: 8 } as const

  itScoped("starts a batch at its oldest request's deadline", () =>
    Effect.gen(function* () {
      const { stats, submit } = yield* Batcher.make(
        (inputs: ReadonlyArray<number>) => Effect.succeed(inputs.map((input) => `${input} of ${inputs.length}`)),
        options
      )
      const first = yield* fork(submit(1))
      yield* adjustClock("6 seconds")
      const second = yield* fork(submit(2))
      yield* adjustClock("3 seconds")
      expect(yield* stats).toMatchObject({ waiting: 2, batches: 0 })
      yield* adjustClock("1 second")
      expect([yield* Fiber.join(first), yield* Fiber.join(second)]).toEqual(["1 of 2", "2 of 2"])
    })
  )

  itScoped("goes on after a batch has thrown", () =>
    Effect.gen(function* () {
      const run = (inputs: ReadonlyArray<string>) => Effect.succeed(inputs.map((input) => BigInt(input)))
      const { submit } = yield* Batcher.make(run, { ...options, maxBatch: 1 })
      expect(defectsOf(yield* Effect.flip(Effect.sandbox(submit("one"))))).toEqual([expect.any(SyntaxError)])
      expect(yield* submit("2")).toBe(2n)
    })
  )
})

describe("main.ts", () => {
  it("serves on whatever the machine has, and ends cleanly on SIGTERM", async ({ onTestFinished }) => {
    const child = spawn(process.execPath, ["--import=tsx", "examples/vector-search/main.ts"], {
      env: { ...process.env, PORT: "0", ROWS: "50" },
      stdio: ["ignore", "pipe", "inherit"]
    })
    onTestFinished(() => void child.kill("SIGKILL"))
    let url: string | undefined
    for await (const line of createInterface({ input: child.stdout })) {
      url = /^Searching 50 x 384 on .+ at (http:\/\/127\.0\.0\.1:\d+)$/.exec(line)?.[1]
      if (url !== undefined) break
    }
    expect(url).toBeDefined()
    const vector = Array.from(seededRow(1, 42, new Float64Array(384)))
    const { body } = await Effect.runPromise(post(url!, JSON.stringify({ vector, k: 1 })))
    expect(body.hits).toEqual([{ id: 42, score: expect.closeTo(1, 5) }])
    child.kill("SIGTERM")
    expect(await once(child, "exit")).toEqual([INTERRUPTED_STATUS, null])
  })
})

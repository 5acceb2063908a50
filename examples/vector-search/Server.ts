/** The HTTP front of a `VectorIndex`. It listens on loopback only. */
import * as Http from "node:http"
import type { AddressInfo } from "node:net"
import { HttpMiddleware, HttpRouter, HttpServerRequest, HttpServerResponse } from "@effect/platform"
import { NodeHttpServer, NodeHttpServerRequest } from "@effect/platform-node"
import { Data, Duration, Effect } from "effect"
import * as Batcher from "./Batcher.js"
import { MAX_BATCH } from "./layout.js"
import * as Query from "./Query.js"
import { VectorIndex } from "./VectorIndex.js"

export interface Options extends Batcher.Options {
  /** 0 takes any free port. */
  readonly port: number
  readonly maxBodyBytes: number
  /** How long shutdown waits for slow clients, once every accepted request has its answer. */
  readonly grace: Duration.DurationInput
}

export const defaults: Options = {
  port: 0,
  maxBatch: MAX_BATCH,
  maxDelay: "1 millis",
  capacity: 256,
  maxBodyBytes: 64 * 1024,
  grace: "2 seconds"
}

class BodyTooLarge extends Data.TaggedError("BodyTooLarge")<{ readonly message: string }> {}

/** `request.text` resets the connection at its size limit, so the client would never see the 413. This discards the rest. */
const readBody = (limit: number) =>
  Effect.flatMap(HttpServerRequest.HttpServerRequest, (request) =>
    Effect.async<string, BodyTooLarge>((resume) => {
      const source = NodeHttpServerRequest.toIncomingMessage(request)
      const chunks: Array<Buffer> = []
      let bytes = 0
      const finish = () => resume(Effect.succeed(Buffer.concat(chunks).toString()))
      const collect = (chunk: Buffer) => {
        bytes += chunk.length
        if (bytes <= limit) return void chunks.push(chunk)
        source.off("data", collect).off("end", finish)
        resume(Effect.fail(new BodyTooLarge({ message: `the body must be at most ${limit} bytes` })))
      }
      source.on("data", collect).on("end", finish)
    })
  )

const parseJson = (text: string) =>
  Effect.try({
    try: (): unknown => JSON.parse(text),
    catch: () => new Query.InvalidQuery({ message: "the body must be JSON" })
  })

const refusal = (status: number, error: string, headers: Record<string, string> = {}) =>
  Effect.succeed(HttpServerResponse.unsafeJson({ error }, { status, headers }))

/** Stops listening, lets `drain` finish, and then waits for the connections to end. */
const shutDown = (server: Http.Server, drain: Effect.Effect<void>, grace: Duration.DurationInput) =>
  Effect.gen(function* () {
    const closed = new Promise((resolve) => server.close(resolve))
    yield* drain
    const timer = setTimeout(() => server.closeAllConnections(), Duration.toMillis(grace))
    yield* Effect.promise(() => closed)
    clearTimeout(timer)
  })

/** Serves until the scope closes. Closing answers the requests that were accepted. */
export const start = Effect.fnUntraced(function* (overrides: Partial<Options> = {}) {
  const options = { ...defaults, ...overrides }
  const { device, dimensions, rows, search } = yield* VectorIndex
  const batcher = yield* Batcher.make(
    (queries: ReadonlyArray<Query.Query>) =>
      Effect.tapError(search(queries), ({ cause }) => Effect.logError("A batch failed", cause)),
    options
  )

  const searchRoute = readBody(options.maxBodyBytes).pipe(
    Effect.flatMap(parseJson),
    Effect.flatMap((input) => Query.parse(input, dimensions)),
    Effect.flatMap(batcher.submit),
    Effect.map((hits) => HttpServerResponse.unsafeJson({ hits })),
    Effect.catchTags({
      InvalidQuery: ({ message }) => refusal(400, message),
      BodyTooLarge: ({ message }) => refusal(413, message),
      Unavailable: ({ message }) => refusal(503, message, { "retry-after": "1" }),
      SearchFailed: () => refusal(500, "the search failed. The server's log says why")
    })
  )
  const statusRoute = Effect.map(batcher.stats, (stats) =>
    HttpServerResponse.unsafeJson({ device, rows, dimensions, ...stats })
  )

  const node = Http.createServer({ requestTimeout: 10_000 })
  const app = HttpRouter.empty.pipe(
    HttpRouter.post("/search", searchRoute),
    HttpRouter.get("/status", statusRoute),
    Effect.catchTag("RouteNotFound", () => refusal(404, "use POST /search or GET /status")),
    Effect.map((response) =>
      node.listening ? response : HttpServerResponse.setHeader(response, "connection", "close")
    ),
    // The platform interrupts a request's fiber when its client goes away.
    Effect.interruptible
  )

  const server = yield* NodeHttpServer.make(() => node, { host: "127.0.0.1", port: options.port })
  yield* HttpMiddleware.withTracerDisabledWhenEffect(server.serve(app), () => true)
  // Added last so that it runs first, while the app is still there to refuse latecomers.
  yield* Effect.addFinalizer(() => shutDown(node, batcher.drain, options.grace))

  const { address, port } = node.address() as AddressInfo
  return { url: `http://${address}:${port}`, port, stats: batcher.stats }
})

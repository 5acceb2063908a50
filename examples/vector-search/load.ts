/**
 * A bounded load for the server on this machine: each connection sends its next query when the last is answered.
 * It prints one JSON object for each round.
 *
 *     tsx examples/vector-search/load.ts --port 8080 --connections 64 --seconds 1 --rounds 5
 */
import * as Http from "node:http"
import { text } from "node:stream/consumers"
import { parseArgs } from "node:util"
import { seededRow } from "./Corpus.js"

export interface Round {
  readonly queriesPerSecond: number
  /** In milliseconds, of the requests that were answered with a 200. */
  readonly p50: number
  readonly p99: number
  /** Requests that got any other status. */
  readonly refused: number
}

const option = (usual: string) => ({ type: "string", default: usual }) as const
const { values } = parseArgs({
  options: { port: option("8080"), connections: option("64"), seconds: option("1"), rounds: option("5") }
})
const positive = (name: keyof typeof values): number => {
  const value = Number(values[name])
  if (value > 0 && Number.isFinite(value)) return value
  throw new RangeError(`--${name} must be a positive number`)
}
const [port, connections, seconds] = [positive("port"), positive("connections"), positive("seconds")]

const agent = new Http.Agent({ keepAlive: true })

const send = (method: string, path: string, body?: Buffer) =>
  new Promise<Http.IncomingMessage>((resolve, reject) => {
    Http.request({ host: "127.0.0.1", port, method, path, agent }, resolve).on("error", reject).end(body)
  })

const { dimensions } = JSON.parse(await text(await send("GET", "/status"))) as { dimensions: number }
const bodies = Array.from({ length: 256 }, (_, index) =>
  Buffer.from(JSON.stringify({ vector: Array.from(seededRow(2, index, new Float64Array(dimensions))), k: 10 }))
)

const round = async (): Promise<Round> => {
  const latencies: Array<number> = []
  const start = performance.now()
  let sent = 0
  const connection = async () => {
    do {
      const before = performance.now()
      const response = await send("POST", "/search", bodies[sent++ % bodies.length])
      await new Promise((resolve, reject) => response.on("end", resolve).on("error", reject).resume())
      if (response.statusCode === 200) latencies.push(performance.now() - before)
    } while (performance.now() - start < seconds * 1000)
  }
  await Promise.all(Array.from({ length: Math.ceil(connections) }, connection))
  const queriesPerSecond = (latencies.length * 1000) / (performance.now() - start)
  latencies.sort((a, b) => a - b)
  const percentile = (share: number) => latencies[Math.ceil(share * latencies.length) - 1] ?? NaN
  return { queriesPerSecond, p50: percentile(0.5), p99: percentile(0.99), refused: sent - latencies.length }
}

for (let left = positive("rounds"); left > 0; left--) console.log(JSON.stringify(await round()))
agent.destroy()

/** Ends with work queued on a held stream. The process must exit by itself. */
import { makeMockBackend } from "../../src/mock/index.js"
import { allCalls } from "../support/allCalls.js"

const mock = makeMockBackend()
const api = allCalls(await mock.load())
const event: [number] = [0]
api.cuInit(0)
api.cuCtxCreate_v2([0], 0, 0)
api.cuEventCreate(event, 0)
mock.hold()
api.cuEventRecord(event[0], 0)
await mock.leaks()
process.stdout.write(`${api.cuEventQuery(event[0])}\n`)

/**
 * Runs test/conformance, and fails unless every driver call that the package binds succeeds in a test of both drivers,
 * or is excused below. It reads the mock's log of calls, so it needs no GPU.
 */
import { join } from "node:path"
import { startVitest } from "vitest/node"
import { signatures } from "../src/native/cuda/signatures.js"
import { type Excuses, gaps } from "../test/support/gaps.js"

/** test/mock/native.test.ts makes bare calls on a GPU, and has all of these that one GPU allows. */
const excuses: Excuses = {
  "It needs two GPUs": ["cuCtxEnablePeerAccess", "cuCtxDisablePeerAccess", "cuMemPoolSetAccess"],
  "Only a driver before CUDA 12.5, or a wait that failed with no fault, needs it": ["cuCtxSynchronize"],
  "Only a system that cannot register host memory needs it": ["cuMemHostAlloc", "cuMemFreeHost"]
}

const vitest = await startVitest("test", ["test/conformance"], {
  root: join(import.meta.dirname, ".."),
  watch: false,
  reporters: ["dot"]
})
const tests = vitest.state.getTestModules().flatMap((module) => Array.from(module.children.allTests()))
const made = new Set(tests.flatMap((test) => test.meta().driverCalls ?? []))
const { missing, stale } = gaps(Object.keys(signatures), made, excuses)

for (const name of missing) console.error(`${name} succeeds in no conformance test. Write one, or excuse the call.`)
for (const name of stale) console.error(`${name} needs no excuse. Take it out of scripts/check-driver-calls.ts.`)
if (missing.length + stale.length > 0) process.exitCode = 1
else console.log(`The conformance suite makes ${made.size} driver calls, and the rest are excused.`)

/** An application for process.test.ts. It compiles, says so, and then behaves as its argument asks. */
import { Effect, ManagedRuntime } from "effect"
import { Compiler, Nvrtc } from "effect-cuda"
import { endless, storing } from "./helpers.js"

// The Layer is never closed.
const runtime = ManagedRuntime.make(Nvrtc.layer())
const compile = (source: string) => Compiler.compile(source, { architecture: "sm_80" })

await runtime.runPromise(compile(storing(1)))
if (process.argv[2] !== "finish") runtime.runFork(Effect.orDie(compile(endless)))
setTimeout(() => {
  console.log("ready")
  if (process.argv[2] === "exit") process.exit(3)
}, 200)

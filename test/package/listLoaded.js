/** Imports the module named by the argument, and prints every module, shared library and thread that came with it. */
import { createRequire, register } from "node:module"
import { setImmediate } from "node:timers/promises"

// Newer versions of Node deprecate `register`, but Node 20 has nothing else.
process.noDeprecation = true
register("./loadHook.js", import.meta.url)
// That starts a thread of Node's own, which is announced a moment later.
await setImmediate()
process.on("worker", () => console.log("worker"))
await import(String(process.argv[2]))

const { sharedObjects } = /** @type {{ sharedObjects: Array<string> }} */ (process.report.getReport())
console.log([...Object.keys(createRequire(import.meta.url).cache), ...sharedObjects].join("\n"))

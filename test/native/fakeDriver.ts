import { execFileSync } from "node:child_process"
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import type { Worker } from "node:worker_threads"
import { afterAll, onTestFinished } from "vitest"
import type { Backend, Library } from "../../src/native/Backend.js"
import { makeNativeBackend, type NativeOptions } from "../../src/native/nativeBackend.js"
import { describeWith, findCompiler } from "../support/toolkit.js"

export interface Workshop {
  /** A directory that is removed after the suite. */
  readonly directory: string
  /** Compiles fakeDriver.c, by default to a new file, which has state of its own. */
  readonly build: (options?: { readonly name?: string; readonly flags?: ReadonlyArray<string> }) => string
}

/** A suite that builds stand-ins for libcuda. */
export const describeFake = (name: string, suite: (workshop: Workshop) => void): void =>
  describeWith(name, { cc: findCompiler() }, ({ cc }) => {
    const directory = realpathSync(mkdtempSync(join(tmpdir(), "effect-cuda-")))
    afterAll(() => rmSync(directory, { recursive: true, force: true }))
    let built = 0
    const build: Workshop["build"] = ({ flags = [], name = `libfake${built++}.so` } = {}) => {
      const file = join(directory, name)
      mkdirSync(dirname(file), { recursive: true })
      execFileSync(cc, [
        "-shared",
        "-fPIC",
        "-pthread",
        ...flags,
        "-o",
        file,
        join(import.meta.dirname, "fakeDriver.c")
      ])
      return file
    }
    suite({ directory, build })
  })

/** A backend that is closed after the test. */
export const backendFor = (options: NativeOptions): Backend => {
  const backend = makeNativeBackend(options)
  onTestFinished(() => backend.close())
  return backend
}

/** The arguments of the fake's latest recording call. */
export const lastCall = ({ api }: Library): string => {
  const text = Buffer.alloc(256)
  api.cuDeviceGetName(text, text.length, 0)
  return text.toString("utf8", 0, text.indexOf(0))
}

/** Every worker that starts during the test. One that has stopped has the `threadId` -1. */
export const watchWorkers = (): Array<Worker> => {
  const workers: Array<Worker> = []
  const note = (worker: Worker) => void workers.push(worker)
  process.on("worker", note)
  onTestFinished(() => void process.off("worker", note))
  return workers
}

export const patiently = { timeout: 30_000, interval: 5 }

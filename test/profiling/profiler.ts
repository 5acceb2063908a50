/** The real NVTX, with profiler.c attached to it. */
import { execFileSync } from "node:child_process"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { afterAll, beforeAll, beforeEach, vi } from "vitest"
import { describeWith, findCompiler, findInToolkit } from "../support/toolkit.js"

export interface Profiler {
  /** The file of NVTX. */
  readonly library: string
  /** The profiler's first line, which says which thread NVTX loaded it on. */
  readonly attachment: () => string | undefined
  /** `+name` for each start and `-name` for each end during this test. An end with an unknown id is `-undefined`. */
  readonly ranges: () => Array<string>
}

const interop = findInToolkit("lib/libnvtx3interop.so.1")

export const nvtxHeader = findInToolkit("include/nvtx3/nvToolsExt.h")

const tools = {
  cc: findCompiler(),
  header: nvtxHeader,
  library: interop.path === undefined ? findInToolkit("lib/libnvToolsExt.so.1") : interop
}

const rangesIn = (lines: ReadonlyArray<string>): Array<string> => {
  const names = new Map<string | undefined, string>()
  return lines.flatMap((line) => {
    const [call, id, ...words] = line.split(" ")
    if (call === "attached") return []
    if (call === "end") return `-${names.get(id)}`
    names.set(id, words.join(" "))
    return `+${names.get(id)}`
  })
}

/** NVTX looks for a profiler once in a process, so a file can have one such suite, and must not load NVTX before it. */
export const describeProfiled = (name: string, suite: (profiler: Profiler) => void): void =>
  describeWith(name, tools, ({ cc, header, library }) => {
    const directory = mkdtempSync(join(tmpdir(), "effect-cuda-"))
    const log = join(directory, "log")
    const lines = () => readFileSync(log, "utf8").split("\n").slice(0, -1)
    let earlierLines = 0

    beforeAll(() => {
      const profiler = join(directory, "libprofiler.so")
      const source = join(import.meta.dirname, "profiler.c")
      execFileSync(cc, ["-shared", "-fPIC", "-I", dirname(dirname(header)), "-o", profiler, source])
      writeFileSync(log, "")
      vi.stubEnv("NVTX_INJECTION64_PATH", profiler)
      vi.stubEnv("PROFILER_LOG", log)
    })
    beforeEach(() => void (earlierLines = lines().length))
    afterAll(() => {
      vi.unstubAllEnvs()
      rmSync(directory, { recursive: true, force: true })
    })

    suite({ library, attachment: () => lines()[0], ranges: () => rangesIn(lines().slice(earlierLines)) })
  })

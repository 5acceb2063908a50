/** The contestants, and the other processes that cases start. */
import { execFile } from "node:child_process"
import { existsSync, mkdirSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { type Command, Contestant, Missing } from "./Contestant.js"

export const OURS = "effect-cuda"
/** `baseline` is another build of this package. */
export type Peer = "C" | "CuPy" | "cuda.core" | "baseline"

export interface Settings {
  readonly mock: boolean
  readonly rounds: number
  readonly copyThreads: number | undefined
  /** The dist/ folder of a build to compare with. */
  readonly baseline?: string | undefined
}

export const root = fileURLToPath(new URL("../..", import.meta.url))
const image = join(root, "bench/kernels.ptx")

/** Runs a command to its end, and gives its output. */
export const output = ([file, ...args]: Command, seconds: number, env: NodeJS.ProcessEnv = {}): Promise<string> =>
  new Promise((resolve, reject) => {
    const limits = { timeout: seconds * 1000, killSignal: "SIGKILL", maxBuffer: 2 ** 26 } as const
    execFile(file, args, { ...limits, cwd: root, env: { ...process.env, ...env } }, (error, stdout, stderr) => {
      if (error === null) return resolve(stdout)
      if (error.code === "ENOENT") return reject(new Missing(`${file} was not found`))
      const how = error.killed === true ? `did not end in ${seconds} s` : `ended with ${error.signal ?? error.code}`
      reject(new Error(`${how}. ${(stderr || stdout).trim().slice(-1000)}`))
    })
  })

/** A script of bench/library, in plain Node. */
export const libraryCommand = (script: string, { copyThreads, mock }: Settings): Command => [
  process.execPath,
  "--expose-gc",
  join(root, "bench/library", script),
  ...(mock ? ["--mock"] : []),
  ...(copyThreads === undefined ? [] : [`--copy-threads=${copyThreads}`])
]

const buildC = async (): Promise<Command> => {
  mkdirSync(join(root, ".cache"), { recursive: true })
  const program = join(root, ".cache/bench-driver")
  const args = ["-O2", "-o", program, join(root, "bench/peers/driver.c"), "-ldl"]
  const include = [process.env["CUDA_HOME"], process.env["CUDA_PATH"], "/usr/local/cuda"]
    .flatMap((home) => (home === undefined ? [] : [join(home, "include")]))
    .find((directory) => existsSync(join(directory, "cuda.h")))
  await output(include === undefined ? ["nvcc", "-cudart=none", ...args] : ["cc", "-I", include, ...args], 30)
  return [program, image]
}

const python = (name: Peer): Command => [
  process.env["PYTHON"] ?? "python3",
  join(root, "bench/peers/contestant.py"),
  name,
  image
]

export const makeField = (settings: Settings): Record<typeof OURS | Peer, Contestant> => {
  const peer = (command: () => Command | Promise<Command>) =>
    new Contestant(settings.mock ? () => Promise.reject(new Missing("no peers on the mock")) : command)
  return {
    [OURS]: new Contestant(() => libraryCommand("contestant.js", settings)),
    baseline: new Contestant(() => [...libraryCommand("contestant.js", settings), `--dist=${settings.baseline}`]),
    C: peer(buildC),
    CuPy: peer(() => python("CuPy")),
    "cuda.core": peer(() => python("cuda.core"))
  }
}

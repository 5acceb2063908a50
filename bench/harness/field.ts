/** The contestants, and the other processes that cases start. */
import { execFile } from "node:child_process"
import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { type Command, Contestant, Missing } from "./Contestant.js"

export const OURS = "effect-cuda"
/** The same build under Effect 4. */
export const OURS_4 = "effect-cuda, Effect 4"
/** `baseline` is another build of this package. */
export type Peer = "C" | "CuPy" | "PyTorch" | "cuda.core" | "baseline"
export type Member = typeof OURS | typeof OURS_4 | Peer

export interface Settings {
  readonly mock: boolean
  readonly rounds: number
  readonly copyThreads: number | undefined
  /** The dist/ folder of a build to compare with. */
  readonly baseline?: string | undefined
}

export const root = fileURLToPath(new URL("../..", import.meta.url))
export const EFFECT_4 = ".ci/effect4/node_modules/effect"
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
export const libraryCommand = (script: string, { copyThreads, mock }: Settings, from = root): Command => [
  process.execPath,
  "--expose-gc",
  join(from, "bench/library", script),
  ...(mock ? ["--mock"] : []),
  ...(copyThreads === undefined ? [] : [`--copy-threads=${copyThreads}`])
]

/** Makes a copy of the build and its scripts in which `effect` is Effect 4, and gives its folder. */
const copyUnderEffect4 = (): string => {
  if (!existsSync(join(root, EFFECT_4)))
    throw new Missing("Effect 4 is not installed. Run `npm ci --prefix .ci/effect4`")
  const copy = join(root, ".cache/bench-effect4")
  rmSync(copy, { recursive: true, force: true })
  for (const path of ["dist", "bench"]) cpSync(join(root, path), join(copy, path), { recursive: true })
  mkdirSync(join(copy, "node_modules"))
  symlinkSync(join(root, EFFECT_4), join(copy, "node_modules/effect"), "junction")
  return copy
}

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

export const makeField = (settings: Settings): Record<Member, Contestant> => {
  const peer = (command: () => Command | Promise<Command>) =>
    new Contestant(settings.mock ? () => Promise.reject(new Missing("no peers on the mock")) : command)
  return {
    [OURS]: new Contestant(() => libraryCommand("contestant.js", settings)),
    [OURS_4]: new Contestant(() => libraryCommand("contestant.js", settings, copyUnderEffect4())),
    baseline: new Contestant(() => [...libraryCommand("contestant.js", settings), `--dist=${settings.baseline}`]),
    C: peer(buildC),
    CuPy: peer(() => python("CuPy")),
    PyTorch: peer(() => python("PyTorch")),
    "cuda.core": peer(() => python("cuda.core"))
  }
}

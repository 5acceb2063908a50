import { execFile } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"

export const root = join(import.meta.dirname, "../..")

export const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8")) as {
  readonly exports: Readonly<Record<string, string>>
  readonly bin: Readonly<Record<string, string>>
}

export interface Place {
  readonly cwd?: string
  /** Changes to this process's environment. `undefined` unsets. */
  readonly env?: NodeJS.ProcessEnv
}

export interface Ended {
  /** The exit status, or the signal or error that stands for one. */
  readonly status: number | string
  readonly stdout: string
  readonly stderr: string
}

export const execute = (file: string, args: ReadonlyArray<string>, { cwd = root, env }: Place = {}): Promise<Ended> =>
  new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ...env }, timeout: 600_000, killSignal: "SIGKILL" as const }
    execFile(file, args, options, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? error?.signal ?? 0, stdout, stderr })
    )
  })

/** What a program that must succeed printed. */
export const output = async (file: string, args: ReadonlyArray<string>, place?: Place): Promise<string> => {
  const { status, stderr, stdout } = await execute(file, args, place)
  if (status !== 0) throw new Error(`${file} ${args.join(" ")} ended with ${status}:\n${stdout}\n${stderr}`)
  return stdout.trim()
}

/** Runs a TypeScript file of the checkout, with no build. */
export const fromSource = (file: string, args: ReadonlyArray<string> = [], env: NodeJS.ProcessEnv = {}) =>
  execute(process.execPath, ["--import", "tsx", join(root, file), ...args], { env })

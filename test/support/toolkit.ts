/** Finds the C compiler and the CUDA toolkit, for the tests that need one. */
import { spawnSync } from "node:child_process"
import { existsSync, readdirSync, realpathSync } from "node:fs"
import { delimiter, dirname, join } from "node:path"
import { describe, it } from "vitest"

/** A tool, or why it is absent. */
export type Found = { readonly path: string; readonly reason?: undefined } | { path?: undefined; reason: string }

const { env } = process

const entries = (directory: string): Array<string> => (existsSync(directory) ? readdirSync(directory) : [])

const onPath = (program: string): Array<string> =>
  (env["PATH"] ?? "")
    .split(delimiter)
    .map((directory) => join(directory, program))
    .filter((file) => existsSync(file))

const toolkitRoots = (): Array<string> =>
  [
    env["CUDA_HOME"],
    env["CUDA_PATH"],
    env["CONDA_PREFIX"],
    env["CUBLAS_HEADERS_HOME"],
    env["NVTX_HOME"],
    env["NCCL_HOME"],
    ...onPath("nvcc").map((nvcc) => dirname(dirname(realpathSync(nvcc)))),
    ...entries("/usr/local")
      .filter((name) => name.startsWith("cuda"))
      .map((name) => join("/usr/local", name))
  ]
    .filter((root): root is string => root !== undefined && root !== "")
    .flatMap((root) => [root, ...entries(join(root, "targets")).map((target) => join(root, "targets", target))])

/** A file of the toolkit by its path inside one, such as `include/cuda.h` or `bin/ptxas`. */
export const findInToolkit = (file: string): Found => {
  const path = toolkitRoots()
    .map((root) => join(root, file))
    .find((candidate) => existsSync(candidate))
  return path === undefined ? { reason: `no CUDA toolkit with ${file} was found; set CUDA_HOME` } : { path }
}

/** The system's `cc`, or `CC`, if it compiles the language. */
export const findCompiler = (language: "c" | "c++" = "c"): Found => {
  const path = env["CC"] || "cc"
  const { status } = spawnSync(path, ["-x", language, "-fsyntax-only", "-"], { input: "int x;" })
  return status === 0 ? { path } : { reason: `${path} is missing or does not compile ${language}; set CC` }
}

/**
 * A suite that needs tools, whose paths it is given. Without one it is skipped and says why, or fails if
 * `EFFECT_CUDA_REQUIRE_TOOLKIT=1`.
 */
export const describeWith = <K extends string>(
  name: string,
  tools: Readonly<Record<K, Found>>,
  suite: (paths: Readonly<Record<K, string>>) => void
): void => {
  const found = Object.entries<Found>(tools)
  const reason = found.flatMap(([, tool]) => tool.reason ?? []).join("; ")
  describe(name, () => {
    if (reason === "") {
      suite(Object.fromEntries(found.map(([key, tool]) => [key, tool.path])) as Record<K, string>)
    } else if (env["EFFECT_CUDA_REQUIRE_TOOLKIT"] === "1") {
      it("has the tools that EFFECT_CUDA_REQUIRE_TOOLKIT demands", () => {
        throw new Error(reason)
      })
    } else {
      it(`needs tools: ${reason}`, (context) => context.skip(reason))
    }
  })
}

/** Packs the latest commit once for all the install tests, far from the checkout and with no compiler to be found. */
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import type { TestProject } from "vitest/node"
import { output, root } from "./process.js"

export interface Packed {
  /** A folder that is removed after the tests. */
  readonly directory: string
  readonly clone: string
  readonly tarball: string
  /** The whole PATH of an installation. */
  readonly tools: string
}

declare module "vitest" {
  interface ProvidedContext {
    packed: Packed
  }
}

/** npm passes its settings to scripts as variables, and those that name the checkout must not come along. */
export const bareEnvironment = (tools: string) => ({
  PATH: tools,
  npm_config_local_prefix: undefined,
  npm_config_prefix: undefined,
  CC: undefined
})

export const npm = (tools: string, cwd: string, ...args: Array<string>) =>
  output(join(tools, "npm"), [...args, "--no-audit", "--no-fund", "--prefer-offline"], {
    cwd,
    env: bareEnvironment(tools)
  })

export default async function setup(project: TestProject) {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "effect-cuda-")))
  const clone = join(directory, "clone")
  const tools = join(directory, "tools")
  mkdirSync(tools)
  // git's own scripts need the last three.
  for (const tool of ["node", "npm", "git", "sh", "basename", "sed", "uname"]) {
    symlinkSync(realpathSync(await output("sh", ["-c", `command -v ${tool}`])), join(tools, tool))
  }
  await output("git", ["clone", "--quiet", root, clone])
  await npm(tools, clone, "ci", "--ignore-scripts")
  // The build must remove this.
  mkdirSync(join(clone, "dist"), { recursive: true })
  writeFileSync(join(clone, "dist/stale.js"), "")
  await npm(tools, clone, "pack", "--pack-destination", directory)

  const tarball = readdirSync(directory).find((name) => name.endsWith(".tgz"))!
  project.provide("packed", { directory, clone, tools, tarball: join(directory, tarball) })
  return () => rmSync(directory, { recursive: true, force: true })
}

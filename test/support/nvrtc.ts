/** Finds NVRTC and its headers, for the tests that need them. */
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { describe, it, onTestFinished } from "vitest"
import { probeNvrtc } from "../../src/native/nvrtc/index.js"
import { toolkitFolders } from "../../src/native/nvrtc/toolkitHeaders.js"

export const nvrtc = await probeNvrtc()

const headerFolders = nvrtc === undefined ? [] : await toolkitFolders(process, nvrtc.path)

const describeUnless = (reason: string | undefined) => (name: string, suite: () => void) =>
  describe(name, () => {
    if (reason === undefined) return suite()
    it(`needs NVRTC: ${reason}`, (context) => {
      if (process.env["EFFECT_CUDA_REQUIRE_NVRTC"] === "1") throw new Error(reason)
      context.skip(reason)
    })
  })

const absent = nvrtc === undefined ? "it was not found; set EFFECT_CUDA_NVRTC, or source .ci/toolkit" : undefined

/** A suite that needs NVRTC. Without it, it is skipped and says why, or fails if `EFFECT_CUDA_REQUIRE_NVRTC=1`. */
export const describeNvrtc = describeUnless(absent)

/** The same for a suite that also needs the toolkit's headers. */
export const describeHeaders = describeUnless(
  absent ?? (headerFolders.length === 0 ? "its headers were not found; set CUDA_HOME" : undefined)
)

/** A folder that holds `files` until the test ends. It gives the path of anything in it. */
export const scratch = (files: Readonly<Record<string, string | Uint8Array>> = {}) => {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "effect-cuda-")))
  onTestFinished(() => rmSync(root, { recursive: true, force: true }))
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true })
    writeFileSync(join(root, name), contents)
  }
  return (name = ".") => join(root, name)
}

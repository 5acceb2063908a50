/** Machines with other NVRTCs, drivers and GPUs than this one's: stand-ins for NVRTC, beside the mock driver. */
import { Effect, Layer } from "effect"
import { Driver } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { execFileSync } from "node:child_process"
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll } from "vitest"
import type { Backend } from "../../src/native/Backend.js"
import { probeNvrtc } from "../../src/native/nvrtc/index.js"
import { cubin } from "../image/fixtures.js"
import { describeWith, findCompiler } from "../support/toolkit.js"
import { type Release, releases, versionOf } from "./releases.js"

/** Puts a stand-in for a release in a folder, and gives its path. */
export type Install = (release: Release, folder: string) => string

const macrosOf = (release: Release): Array<string> => {
  const { major, minor } = versionOf(release)
  const { architectures, ptx } = releases[release]
  const macros = { MAJOR: major, MINOR: minor, PTX_VERSION: ptx, ARCHITECTURES: architectures, CUBIN: [...cubin()] }
  return Object.entries(macros).map(([name, value]) => `-D${name}=${String(value)}`)
}

export const describeFakeNvrtc = (name: string, suite: (install: Install) => void): void =>
  describeWith(name, { cc: findCompiler() }, ({ cc }) => {
    const builds = mkdtempSync(join(tmpdir(), "effect-cuda-"))
    afterAll(() => rmSync(builds, { recursive: true, force: true }))
    const source = join(import.meta.dirname, "fakeNvrtc.c")
    suite((release, folder) => {
      const built = join(builds, release)
      if (!existsSync(built)) execFileSync(cc, ["-shared", "-fPIC", ...macrosOf(release), "-o", built, source])
      const file = join(folder, `libnvrtc.so.${versionOf(release).major}`)
      mkdirSync(folder, { recursive: true })
      copyFileSync(built, file)
      return file
    })
  })

const likeNative: Partial<Backend> = {
  preferredCode: "cubin",
  adaptPtx: (ptx) => ptx,
  findOptionalLibraries: async (location) => ({ nvrtc: await probeNvrtc(location), nccl: undefined })
}

/** A mock driver for this CUDA version and these GPUs, which treats NVRTC and its output as the native one does. */
export const machine = (driver: string, ...gpus: Array<string>) => {
  const { major, minor } = versionOf(driver)
  const devices = gpus.map((gpu) => ({ computeCapability: versionOf(gpu) }))
  const adjust = Effect.map(Driver.Driver, ({ backend }) => Object.assign(backend, likeNative))
  return Layer.provideMerge(
    Layer.effectDiscard(adjust),
    MockDriver.layer({ driverVersion: 1000 * major + 10 * minor, devices })
  )
}

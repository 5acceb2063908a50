/** NVRTC, NVIDIA's run-time compiler: finding it, and running it. */
import type { Installation } from "../ffi/Descriptor.js"
import { Toolchain } from "./Toolchain.js"

/** `library` is a file or a folder, and then the only place searched. */
export const makeToolchain = (library: string | undefined): Toolchain =>
  new Toolchain({ library: library || undefined, platform: process.platform, arch: process.arch, env: process.env })

const PROBE_MILLIS = 10_000

/** The NVRTC that a compile would use, if one loads. It never rejects, and loads nothing into this process. */
export const probeNvrtc = async (library = process.env["EFFECT_CUDA_NVRTC"]): Promise<Installation | undefined> => {
  const toolchain = makeToolchain(library)
  const signal = AbortSignal.timeout(PROBE_MILLIS)
  // The search itself can hang, on a dead network mount.
  const late = new Promise<undefined>((resolve) => signal.addEventListener("abort", () => resolve(undefined)))
  const found = await Promise.race([toolchain.open(signal).catch(() => undefined), late])
  void toolchain.close()
  return found
}

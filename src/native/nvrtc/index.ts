/** NVRTC, NVIDIA's run-time compiler: finding it, and running it. */
import type { Installation } from "../ffi/Descriptor.js"
import { searchFor } from "../toolkit/locate.js"
import type { Choice, Unsupported } from "./choose.js"
import type { Need } from "./protocol.js"
import { Toolchain } from "./Toolchain.js"

/** `library` is a file or a folder, and then the only place searched. */
export const makeToolchain = (library: string | undefined): Toolchain => new Toolchain(searchFor(library))

const PROBE_MILLIS = 10_000

/** Asks a toolchain one question. It never rejects, and loads nothing into this process. */
const probe = async <A>(
  library: string | undefined,
  ask: (toolchain: Toolchain, signal: AbortSignal) => Promise<A>
): Promise<A | undefined> => {
  const toolchain = makeToolchain(library)
  const signal = AbortSignal.timeout(PROBE_MILLIS)
  // The search itself can hang, on a dead network mount.
  const late = new Promise<undefined>((resolve) => signal.addEventListener("abort", () => resolve(undefined)))
  const answer = await Promise.race([ask(toolchain, signal).catch(() => undefined), late])
  void toolchain.close()
  return answer
}

/** The first NVRTC that loads, if any does. */
export const probeNvrtc = async (library = process.env["EFFECT_CUDA_NVRTC"]): Promise<Installation | undefined> => {
  const found = await probe(library, (toolchain, signal) => toolchain.first(signal))
  return found && { path: found.path, version: found.version }
}

/** The NVRTC that a compile would use for a need, or those that it would pass over. There is no answer if none loads. */
export const probeNvrtcFor = (need: Need, library: string): Promise<Choice | Unsupported | undefined> =>
  probe(library, (toolchain, signal) => toolchain.select(need, signal))

/** Says why no installed NVRTC suits a machine, and which one to install. Errors and the doctor share the words. */
import type { LoadAttempt } from "../errors/details.js"
import { OLDEST_CUDA, showVersion } from "../native/cuda/version.js"
import { codeFor, newestUsefulMajor } from "../native/nvrtc/choose.js"
import type { Installed, Need } from "../native/nvrtc/protocol.js"

/** NVRTC 12 starts at Maxwell. */
const OLDEST_GPU = 50

const unusualPlace = "If it is somewhere unusual, name it or its folder in EFFECT_CUDA_NVRTC."

/** The last release of a major version has machine code for every GPU that the drivers of that version run. */
export const installAdvice = (need: Need | undefined): string => {
  if (typeof need?.target === "object" && need.target.device < OLDEST_GPU) {
    return `No NVRTC from ${OLDEST_CUDA.major} on compiles for it. Use a GPU of sm_${OLDEST_GPU} or later.`
  }
  const major = need === undefined ? undefined : newestUsefulMajor(need)
  if (major === undefined) {
    return `Install the NVRTC of your driver's major CUDA version, with \`conda install -c conda-forge cuda-nvrtc\`, with \`pip install nvidia-cuda-nvrtc\` (\`nvidia-cuda-nvrtc-cu12\` for CUDA 12) or with the CUDA Toolkit. ${unusualPlace}`
  }
  const wheel = major === 12 ? "nvidia-cuda-nvrtc-cu12" : `"nvidia-cuda-nvrtc==${major}.*"`
  return `Install the latest NVRTC ${major}, with \`conda install -c conda-forge cuda-nvrtc=${major}\`, with \`pip install ${wheel}\` or with CUDA Toolkit ${major}. ${unusualPlace}`
}

const objectionTo = (nvrtc: Installed, { target }: Need): string => {
  const name = `NVRTC ${showVersion(nvrtc.version)}`
  const code = codeFor(nvrtc, target)
  if (code === undefined) {
    const wanted = typeof target === "string" ? target : `sm_${target.device}`
    return `${name} compiles for ${nvrtc.architectures.join(", ")}, not for ${wanted}`
  }
  return code.startsWith("sm")
    ? `${name} makes machine code that needs a driver for CUDA ${nvrtc.version.major}`
    : `${name} has only PTX for this GPU, which needs a driver for CUDA ${showVersion(nvrtc.version)}`
}

/** Why each was passed over. */
export const objectionsTo = (installed: ReadonlyArray<Installed>, need: Need): Array<LoadAttempt> =>
  installed.map((nvrtc) => ({ path: nvrtc.path, reason: objectionTo(nvrtc, need) }))

export const explainUnsupported = (installed: ReadonlyArray<Installed>, need: Need): string => {
  const { driver, target } = need
  const objections = objectionsTo(installed, need).map(({ path, reason }) => `${reason} (${path})`)
  const onDriver = driver === undefined ? "" : ` on a driver for CUDA ${showVersion(driver)}`
  const subject = typeof target === "string" ? target : `an sm_${target.device} GPU${onDriver}`
  return `No NVRTC that was found suits ${subject}: ${objections.join("; ")}.`
}

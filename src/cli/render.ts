/** A diagnosis for the person at the terminal, so with real paths. */
import { installAdvice } from "../engine/blas/failures.js"
import { showVersion } from "../native/cuda/version.js"
import { cublasChoiceOf } from "../resources/capability/cublas.js"
import type { Diagnosis } from "./diagnose.js"
import type { Environment } from "./problems.js"

const row = (label: string, text: string) => `${label.padEnd(10)} ${text}`

const library = (found: Diagnosis["driver"], prefix = "") => {
  if (found === undefined) return "not found"
  return `${found.path} (${found.version === undefined ? "version unknown" : prefix + showVersion(found.version)})`
}

const device = ({ computeCapability, name, ordinal, totalMemory, usable, uuid }: Diagnosis["devices"][number]) => {
  const memory = `${(totalMemory / 2 ** 30).toFixed(1)} GiB`
  return [
    row(`Device ${ordinal}`, `${name}, compute capability ${showVersion(computeCapability)}, ${memory}`),
    row("", uuid),
    row("", `test kernel ${usable ? "passed" : "FAILED"}`)
  ]
}

export const render = (diagnosis: Diagnosis, env: Environment): string => {
  const { brokenDevices, cublas, devices, driver, failure, nccl, nvrtc, problems, reason, usable } = diagnosis
  const cublasAdvice = installAdvice(cublasChoiceOf(diagnosis, env["EFFECT_CUDA_CUBLAS"] ?? ""))
  const ending = [
    ...problems.flatMap(({ cure, message }) => ["", row("Problem", message), row("Cure", cure)]),
    "",
    usable ? "A GPU is usable." : `No GPU is usable: ${reason}.`
  ]
  if (problems.some(({ id }) => id === "packaging")) {
    return ["The driver, NVRTC, cuBLAS and NCCL could not be looked for.", ...ending].join("\n")
  }
  return [
    row("Driver", library(driver, "CUDA ")),
    ...(failure?.tried ?? []).map(({ path, reason }) => row("", `tried ${path}: ${reason}`)),
    ...(devices.length + brokenDevices.length === 0 ? [row("Devices", "none")] : devices.flatMap(device)),
    ...brokenDevices.map(({ ordinal }) => row(`Device ${ordinal}`, "cannot be read")),
    row("NVRTC", library(nvrtc)),
    row("cuBLAS", cublas === undefined ? `not found (only Blas needs it). ${cublasAdvice}` : library(cublas)),
    row("NCCL", nccl === undefined ? "not found (only Communicator needs it)" : library(nccl)),
    ...ending
  ].join("\n")
}
